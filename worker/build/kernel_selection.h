// Decides which of a build's kernels are compared, and accounts for the others.
#pragma once

#include "worker/build/calls.h"

namespace warpwatch {

// Puts each kernel that the calls compiled into either `result.kernels` or `result.left_out`. A
// project's own build may compile more than its `outputs` hold, such as its tests.
absl::Status SelectKernels(const RecordedCalls& calls, const v1::BuildSpec& spec,
                           const FileMap& outputs, v1::BuildResult& result);

}  // namespace warpwatch
