// Finds out what a toolkit is by asking its programs, never from a folder's name.
#pragma once

#include <vector>

#include "lib/files/files.h"
#include "lib/process/process.h"
#include "warpwatch/v1/inventory.pb.h"

namespace warpwatch {

// PATH and a fixed locale, so that nothing else in a daemon's environment reaches a build.
Environment CleanEnvironment();

v1::Platform ThisPlatform();

// The GCCs on PATH, the default first and then the newest, then those of `toolkit add`.
std::vector<v1::HostCompiler> FindHostCompilers(const fs::path& home);

// The folder of the toolkit's programs, where `nvcc` may be a link or a wrapper that calls the real
// one. A build cannot use a wrapper: its /usr/local/cuda is the shim, which would call it again.
absl::StatusOr<fs::path> ProgramFolderBehind(const fs::path& nvcc);

// Describes the toolkit whose compiler is `nvcc`, with those of the `compilers` that it accepts.
// Acceptance is tried by compiling, and remembered under `home`.
absl::StatusOr<v1::Toolkit> ProbeToolkit(const fs::path& nvcc,
                                         const std::vector<v1::HostCompiler>& compilers,
                                         const fs::path& home);

// "12.6.85", as nvcc or another of a toolkit's programs gives it.
absl::StatusOr<std::string> VersionOfTool(const fs::path& program);

// Where those may be: in $WARPWATCH_TOOLKITS, under `home`, on PATH and in /usr/local/cuda*.
std::vector<fs::path> ToolkitProgramFolders(const fs::path& home);

}  // namespace warpwatch
