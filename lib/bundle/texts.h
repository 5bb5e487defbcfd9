// The files of a bundle that are generated rather than copied.
#pragma once

#include <string>

#include "lib/bundle/subject.h"
#include "lib/text/text.h"

namespace warpwatch {

// REPORT.md. `files` are the paths in the bundle.
std::string BundleReport(const BundleSubject& subject, const Strings& files);

// How each side was built and run, as a Markdown table.
std::string EnvironmentTable(const BundleSubject& subject);

// settings.sh, which share/bundle/reproduce.sh reads.
std::string BundleSettings(const BundleSubject& subject);

// A short list of the files, in which the source is one entry: "source/ (12 files)".
Strings Contents(const Strings& files);

}  // namespace warpwatch
