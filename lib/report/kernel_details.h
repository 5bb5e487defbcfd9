// Renders the detailed view of a kernel, which --kernel selects.
#pragma once

#include <string>

#include "warpwatch/v1/comparison.pb.h"

namespace warpwatch {

// Every figure of each kernel: resources side by side, each launch shape, findings, and any code.
std::string RenderKernelDetails(
    const google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons, bool coloured);

}  // namespace warpwatch
