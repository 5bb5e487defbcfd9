#include "lib/codegen/occupancy.h"

#include <cuda_occupancy.h>

#include <algorithm>
#include <map>

#include "lib/codegen/arch.h"

namespace warpwatch {
namespace {

constexpr std::uint32_t kWarpSize = 32;
constexpr std::uint32_t kMaxBlockThreads = 1024;
// Sanity limits, well above those of any GPU.
constexpr std::uint32_t kMaxRegisters = 1024;
constexpr std::uint32_t kMaxBarriers = 1024;
constexpr std::uint32_t kMaxSharedBytes = 1 << 24;

struct MultiprocessorLimits {
  int threads;
  std::size_t shared_kib;
  // The most shared memory that one block can opt in to.
  std::size_t block_shared_kib;
};

// The table has NVIDIA's figures by compute capability: 86 stands for 8.6.
std::optional<cudaOccDeviceProp> DeviceProperties(std::string_view name) {
  static const std::map<int, MultiprocessorLimits> kLimits = {
      {35, {2048, 48, 48}},    {50, {2048, 64, 48}},    {52, {2048, 96, 48}},
      {60, {2048, 64, 48}},    {61, {2048, 96, 48}},    {70, {2048, 96, 96}},
      {75, {1024, 64, 64}},    {80, {2048, 164, 163}},  {86, {1536, 100, 99}},
      {87, {1536, 164, 163}},  {88, {1536, 100, 99}},   {89, {1536, 100, 99}},
      {90, {2048, 228, 227}},  {100, {2048, 228, 227}}, {101, {1536, 228, 227}},
      {103, {2048, 228, 227}}, {110, {1536, 228, 227}}, {120, {1536, 100, 99}},
      {121, {1536, 100, 99}}};
  const std::optional<Arch> arch = Arch::Parse(name);
  const auto limits = arch ? kLimits.find(arch->major * 10 + arch->minor) : kLimits.end();
  if (limits == kLimits.end()) return std::nullopt;
  cudaOccDeviceProp device;
  device.computeMajor = arch->major;
  device.computeMinor = arch->minor;
  device.maxThreadsPerBlock = kMaxBlockThreads;
  device.maxThreadsPerMultiprocessor = limits->second.threads;
  device.regsPerBlock = 65536;
  device.regsPerMultiprocessor = 65536;
  device.warpSize = kWarpSize;
  device.sharedMemPerBlock = 48 << 10;
  device.sharedMemPerMultiprocessor = limits->second.shared_kib << 10;
  device.sharedMemPerBlockOptin = limits->second.block_shared_kib << 10;
  device.reservedSharedMemPerBlock = arch->major >= 8 ? 1024 : 0;
  device.numSms = 1;
  return device;
}

const char* LimitingFactor(const cudaOccResult& result) {
  // The calculator leaves the flags of these two set even if barriers then lower the limit.
  if (result.blockLimitRegs == result.activeBlocksPerMultiprocessor) return "registers";
  if (result.blockLimitSharedMem == result.activeBlocksPerMultiprocessor) return "shared memory";
  if ((result.limitingFactors & OCC_LIMIT_BARRIERS) != 0) return "barriers";
  return "the block size";
}

}  // namespace

std::optional<Occupancy> OccupancyOf(const v1::Resources& resources, std::string_view arch,
                                     std::uint32_t block_threads,
                                     std::uint32_t dynamic_shared_bytes) {
  const std::optional<cudaOccDeviceProp> device = DeviceProperties(arch);
  // The calculator multiplies these as ints, which the figures in a damaged log could overflow.
  if (!device || !resources.has_registers() || resources.registers() > kMaxRegisters ||
      block_threads > kMaxBlockThreads || resources.barriers() > kMaxBarriers ||
      std::max(resources.shared_bytes(), dynamic_shared_bytes) > kMaxSharedBytes)
    return std::nullopt;
  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = kMaxBlockThreads;
  kernel.numRegs = static_cast<int>(resources.registers());
  kernel.sharedSizeBytes = resources.shared_bytes();
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  kernel.maxDynamicSharedSizeBytes = dynamic_shared_bytes;
  // A single barrier never limits the number of blocks, so an unknown count can be left at zero.
  kernel.numBlockBarriers = static_cast<int>(resources.barriers());
  const cudaOccDeviceState state;
  cudaOccResult result{};
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &*device, &kernel, &state,
                                              static_cast<int>(block_threads),
                                              dynamic_shared_bytes) != CUDA_OCC_SUCCESS) {
    return std::nullopt;
  }
  const std::uint32_t block_warps = (block_threads + kWarpSize - 1) / kWarpSize;
  const int blocks = result.activeBlocksPerMultiprocessor;
  const double resident_threads = static_cast<double>(blocks) * block_warps * kWarpSize;
  return Occupancy{.fraction = resident_threads / device->maxThreadsPerMultiprocessor,
                   .blocks_per_multiprocessor = blocks,
                   .limit = LimitingFactor(result)};
}

std::optional<std::uint32_t> LargestBlock(const v1::Resources& resources, std::string_view arch) {
  const std::uint32_t bound =
      resources.has_launch_bound_threads() ? resources.launch_bound_threads() : kMaxBlockThreads;
  for (std::uint32_t threads = kMaxBlockThreads; threads > 0; threads -= kWarpSize) {
    const std::optional<Occupancy> occupancy = OccupancyOf(resources, arch, threads);
    if (!occupancy) return std::nullopt;
    if (occupancy->blocks_per_multiprocessor > 0) return std::min(threads, bound);
  }
  return 0;
}

}  // namespace warpwatch
