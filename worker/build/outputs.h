// Finds the programs, libraries and device code that a build made, and adds them to its artifact.
#pragma once

#include "lib/blobs/tree.h"
#include "lib/text/text.h"
#include "warpwatch/v1/task.pb.h"
#include "worker/build/toolkit_libraries.h"

namespace warpwatch {

bool IsProgramOrLibrary(const fs::path& path);

// Whether the file is a program, a library, an object, or a PTX, cubin or fatbin file.
bool IsBinary(const fs::path& path);

// The outputs of a project's own build in `source`, with any of the project's shared libraries
// that they need. Returns INVALID_ARGUMENT if a declared output was not made.
absl::StatusOr<FileMap> FindOutputs(const v1::Build& build, const fs::path& source);

// The static libraries that a build made in `source`. No run needs them, but their kernels are the
// project's own.
FileMap FindStaticLibraries(const fs::path& source);

// Adds the outputs, and the toolkit's libraries that they load, to the artifact, and records the
// glibc version that they need. Returns FindEscape's message if an output used another toolkit, or
// else "". `shim_compiled` says whether the build called the shim.
absl::StatusOr<std::string> AddOutputs(const FileMap& outputs, const Toolkits& toolkits,
                                       bool shim_compiled, v1::BuildResult& result,
                                       FileMap& artifact);

}  // namespace warpwatch
