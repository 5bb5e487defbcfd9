// The PTX files of a build, which have figures only once ptxas has assembled them.
#pragma once

#include <set>
#include <string>

#include "worker/build/calls.h"

namespace warpwatch {

// The PTX files with kernels that the build made and did not assemble, as paths relative to the
// snapshot. They are the outputs of `nvcc -ptx`, and any other PTX among `outputs`.
absl::StatusOr<Strings> FindUnassembledPtx(const RecordedCalls& calls, const FileMap& outputs);

// The mangled names of the kernels in the calls' PTX and LTO IR.
absl::StatusOr<std::set<std::string>> KernelsInPtxOrIr(const RecordedCalls& calls);

}  // namespace warpwatch
