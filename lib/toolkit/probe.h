// Identifies toolkits and host compilers by running their programs, never by a folder's name.
#pragma once

#include <vector>

#include "lib/files/files.h"
#include "lib/process/process.h"
#include "warpwatch/v1/inventory.pb.h"

namespace warpwatch {

// NVIDIA's packages put each release of Nsight Compute here. A toolkit's ncu starts the newest.
inline constexpr char kProfilerReleases[] = "/opt/nvidia/nsight-compute";

// PATH and a fixed locale, so that nothing else in a daemon's environment reaches a build.
Environment CleanEnvironment();

v1::Platform ThisPlatform();

// The GCCs on PATH, with the default first and the rest newest first, followed by the GCCs that
// `warpwatch toolkit add` installed.
std::vector<v1::HostCompiler> FindHostCompilers(const fs::path& home);

// The folder of the toolkit's programs, where `nvcc` may be a link or a wrapper that calls the real
// one. A build cannot use a wrapper, because in a build /usr/local/cuda leads to the shim, which
// would call the wrapper again.
absl::StatusOr<fs::path> ProgramFolderBehind(const fs::path& nvcc);

// Describes the toolkit whose compiler is `nvcc`, with those of the `compilers` that it accepts.
// Each compiler is tested by compiling a small file, and a success is cached under `home`.
absl::StatusOr<v1::Toolkit> ProbeToolkit(const fs::path& nvcc,
                                         const std::vector<v1::HostCompiler>& compilers,
                                         const fs::path& home);

// The version that nvcc or another of a toolkit's programs prints, such as "12.6.85".
absl::StatusOr<std::string> VersionOfTool(const fs::path& program);

// The folders that may hold a toolkit's programs: in $WARPWATCH_TOOLKITS, under `home`, on PATH and
// in /usr/local/cuda*.
std::vector<fs::path> ToolkitProgramFolders(const fs::path& home);

}  // namespace warpwatch
