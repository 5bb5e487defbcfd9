// Theoretical occupancy from NVIDIA's calculator, cuda_occupancy.h, which needs no GPU.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

struct Occupancy {
  // Resident warps as a fraction of a multiprocessor's maximum; 0 if the block cannot be launched.
  double fraction = 0;
  int blocks_per_multiprocessor = 0;
  // The limiting factor, for display: "registers", "shared memory", "barriers" or "the block size".
  std::string limit;
};

// Both functions return nullopt if the arch or the register count is unknown.
std::optional<Occupancy> OccupancyOf(const v1::Resources& resources, std::string_view arch,
                                     std::uint32_t block_threads,
                                     std::uint32_t dynamic_shared_bytes = 0);
std::optional<std::uint32_t> LargestBlock(const v1::Resources& resources, std::string_view arch);

}  // namespace warpwatch
