// Findings about a kernel's resources and launches. docs/findings.md describes each kind.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "lib/codegen/occupancy.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/local_memory_findings.h"
#include "lib/compare/timing.h"
#include "warpwatch/v1/comparison.pb.h"

namespace warpwatch {

std::uint32_t BlockThreads(const v1::LaunchShape& shape);

// For example, "grid 4096, block 16×16".
std::string DescribeShape(const v1::LaunchShape& shape);

// The occupancy in blocks of the launch's shape. If `shape` is null, the block size is the kernel's
// launch bound, or else 256 threads. There is no value if the arch or the registers are unknown.
std::optional<Occupancy> OccupancyAt(const v1::LaunchShape* shape, const v1::Resources& resources,
                                     const std::string& arch);

// One side of a kernel. Either pointer may be null.
struct KernelSide {
  const v1::CompiledKernel* compiled = nullptr;
  // The launch shape in which the kernel spent the most time.
  const v1::LaunchShape* shape = nullptr;
};

// Fills in the row's occupancy and largest block, and adds findings about its resources.
// `multiprocessors` is the GPU's number of SMs, or 0 if the kernel was not run.
void CompareResources(const KernelSide& base, const KernelSide& candidate,
                      std::uint32_t multiprocessors, v1::KernelComparison& row);

// Adds findings about launch shapes and counts.
void CompareLaunches(const KernelTiming& kernel, v1::KernelComparison& row);

// Says why CUDA rejected the launch, from the error code and any known resources of the kernel.
std::string DescribeRejection(const v1::RejectedLaunch& launch, const v1::Resources& resources);

}  // namespace warpwatch
