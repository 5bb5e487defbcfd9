// Compares two listings of a kernel.
#pragma once

#include <vector>

#include "warpwatch/v1/code.pb.h"

namespace warpwatch {

// Returns a diff for each language that both listings have, SASS first. Instructions count as equal
// if they differ only in registers, labels and stack offsets.
std::vector<v1::CodeDiff> DiffCode(const v1::KernelListing& base,
                                   const v1::KernelListing& candidate);

}  // namespace warpwatch
