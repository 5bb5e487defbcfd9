// Findings about a kernel's instructions, and about the time that it takes to compile them.
#pragma once

#include "warpwatch/v1/comparison.pb.h"

namespace warpwatch {

// Adds findings about the instruction mix, code size and ptxas time. The row must have both sides.
void CompareCode(v1::KernelComparison& row);

// Adds a finding for each of nvcc's stages that takes much longer for the candidate.
void CompareStages(v1::Comparison& comparison);

}  // namespace warpwatch
