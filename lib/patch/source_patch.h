// Writes kernels' settings into their source. docs/tuning.md shows the result.
#pragma once

#include <map>
#include <string>

#include "lib/status/status.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// The contents of files, by their paths in the snapshot.
using SourceFiles = std::map<std::string, std::string>;

struct SourcePatch {
  // Only those that change.
  SourceFiles files;
  std::string diff;
  // For each kernel that has no safe patch, the reason.
  std::map<std::string, std::string> unpatched;
};

// The settings apply only to the build's arch, and never to an older toolkit. `files` must have
// every file that mentions one of the kernels. It is an error if none can be patched.
absl::StatusOr<SourcePatch> PatchSource(const v1::BuildSpec& spec, const SourceFiles& files);

// The source that gives a kernel the setting, for a person to put in place.
std::string WhatToWrite(const v1::KernelSetting& setting);

}  // namespace warpwatch
