// Finds the programs and libraries that a build made, and adds them to its artifact.
#pragma once

#include "lib/blobs/tree.h"
#include "lib/text/text.h"
#include "warpwatch/v1/task.pb.h"
#include "worker/build/toolkit_libraries.h"

namespace warpwatch {

// A binary that an earlier build left in the user's folder would keep make from compiling. This
// dates it before any source, so that it is rebuilt if there is a rule for it and used otherwise.
absl::Status OutdateIfBinary(const fs::path& path);

// The outputs of a project's own build in `source`, with any of the project's shared libraries
// that they need. Returns INVALID_ARGUMENT if a declared output was not made.
absl::StatusOr<FileMap> FindOutputs(const v1::Build& build, const fs::path& source);

// Adds the outputs, and the toolkit's libraries that they load, to the artifact, and records the
// glibc version that they need. With `drop_other_kernels`, kernels that are in no output are
// removed from the result. Returns FindEscape's message if an output used another toolkit, or else
// "".
absl::StatusOr<std::string> AddOutputs(const FileMap& outputs, const Toolkits& toolkits,
                                       bool drop_other_kernels, v1::BuildResult& result,
                                       FileMap& artifact);

}  // namespace warpwatch
