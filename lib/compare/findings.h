// What changed in a kernel, in plain words.
#pragma once

#include <cstdint>
#include <string>

#include "lib/compare/finding_kinds.h"
#include "lib/compare/timing.h"
#include "warpwatch/v1/comparison.pb.h"

namespace warpwatch {

std::uint32_t BlockThreads(const v1::LaunchShape& shape);

// "grid 4096, block 16×16".
std::string DescribeShape(const v1::LaunchShape& shape);

// One side of a kernel. Either pointer may be null.
struct KernelSide {
  const v1::CompiledKernel* compiled = nullptr;
  // Its main launch.
  const v1::LaunchShape* shape = nullptr;
};

// Adds findings about spills and the stack frame, where both sides have the figures.
void CompareLocalMemory(v1::KernelComparison& row);

// Fills in the row's occupancy and largest block, and adds findings about its resources.
// `multiprocessors` is the GPU's count, or 0 if there is none.
void CompareResources(const KernelSide& base, const KernelSide& candidate,
                      std::uint32_t multiprocessors, v1::KernelComparison& row);

// Adds findings about launch shapes and counts.
void CompareLaunches(const KernelTiming& kernel, v1::KernelComparison& row);

// Why the launch was refused, from the error and the kernel's resources, if they are known.
std::string DescribeRejection(const v1::RejectedLaunch& launch, const v1::Resources& resources);

}  // namespace warpwatch
