// The values of --format.
#pragma once

#include <string>
#include <vector>

#include "lib/status/status.h"

namespace warpwatch {

enum class Format { kText, kJson, kMarkdown, kJunit, kCsv, kHtml };
using Formats = std::vector<Format>;

inline const Formats kPlainFormats = {Format::kText, Format::kJson};
inline const Formats kTableFormats = {Format::kText, Format::kJson, Format::kCsv};
inline const Formats kReportFormats = {Format::kText,  Format::kJson, Format::kMarkdown,
                                       Format::kJunit, Format::kCsv,  Format::kHtml};

// "text, json or csv".
std::string ListFormats(const Formats& formats);

absl::StatusOr<Format> ParseFormat(const std::string& name, const Formats& allowed);

}  // namespace warpwatch
