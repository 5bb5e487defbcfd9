// Findings about a kernel's spills and stack, which include those of the functions that it calls.
#pragma once

#include "warpwatch/v1/comparison.pb.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// Adds a finding about each figure that both sides of the row have, and that differs. `base` and
// `candidate` give the kernel's callees, and are null if those are unknown.
void CompareLocalMemory(v1::KernelComparison& row, const v1::CompiledKernel* base = nullptr,
                        const v1::CompiledKernel* candidate = nullptr);

}  // namespace warpwatch
