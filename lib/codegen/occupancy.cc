#include "lib/codegen/occupancy.h"

#include <cuda_occupancy.h>

#include <algorithm>
#include <map>

#include "lib/codegen/arch.h"

namespace warpwatch {
namespace {

constexpr std::uint32_t kWarp = 32;
constexpr std::uint32_t kMostBlockThreads = 1024;
// Beyond any GPU.
constexpr std::uint32_t kMostRegisters = 1024;
constexpr std::uint32_t kMostSharedBytes = 1 << 24;

struct Limits {
  int threads;
  std::size_t shared_kib;
  std::size_t block_shared_kib;
};

// Per multiprocessor, by compute capability; the figures are NVIDIA's.
std::optional<cudaOccDeviceProp> DeviceOf(std::string_view name) {
  static const std::map<int, Limits> kLimits = {
      {35, {2048, 48, 48}},    {50, {2048, 64, 48}},    {52, {2048, 96, 48}},
      {60, {2048, 64, 48}},    {61, {2048, 96, 48}},    {70, {2048, 96, 96}},
      {75, {1024, 64, 64}},    {80, {2048, 164, 163}},  {86, {1536, 100, 99}},
      {87, {1536, 164, 163}},  {89, {1536, 100, 99}},   {90, {2048, 228, 227}},
      {100, {2048, 228, 227}}, {103, {2048, 228, 227}}, {110, {1536, 228, 227}},
      {120, {1536, 100, 99}},  {121, {1536, 100, 99}}};
  const std::optional<Arch> arch = Arch::Parse(name);
  const auto limits = arch ? kLimits.find(arch->major * 10 + arch->minor) : kLimits.end();
  if (limits == kLimits.end()) return std::nullopt;
  cudaOccDeviceProp device;
  device.computeMajor = arch->major;
  device.computeMinor = arch->minor;
  device.maxThreadsPerBlock = kMostBlockThreads;
  device.maxThreadsPerMultiprocessor = limits->second.threads;
  device.regsPerBlock = device.regsPerMultiprocessor = 65536;
  device.warpSize = kWarp;
  device.sharedMemPerBlock = 48 << 10;
  device.sharedMemPerMultiprocessor = limits->second.shared_kib << 10;
  device.sharedMemPerBlockOptin = limits->second.block_shared_kib << 10;
  device.reservedSharedMemPerBlock = arch->major >= 8 ? 1024 : 0;
  device.numSms = 1;
  return device;
}

}  // namespace

std::optional<Occupancy> OccupancyOf(const v1::Resources& resources, std::string_view arch,
                                     std::uint32_t block_threads,
                                     std::uint32_t dynamic_shared_bytes) {
  const std::optional<cudaOccDeviceProp> device = DeviceOf(arch);
  // The calculator multiplies these as ints, and a damaged log or trace may give any figure.
  if (!device || !resources.has_registers() || resources.registers() > kMostRegisters ||
      block_threads > kMostBlockThreads ||
      std::max(resources.shared_bytes(), dynamic_shared_bytes) > kMostSharedBytes)
    return std::nullopt;
  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = kMostBlockThreads;
  kernel.numRegs = static_cast<int>(resources.registers());
  kernel.sharedSizeBytes = resources.shared_bytes();
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  kernel.maxDynamicSharedSizeBytes = dynamic_shared_bytes;
  kernel.numBlockBarriers = 1;
  const cudaOccDeviceState state;
  cudaOccResult result{};
  if (cudaOccMaxActiveBlocksPerMultiprocessor(&result, &*device, &kernel, &state,
                                              static_cast<int>(block_threads),
                                              dynamic_shared_bytes) != CUDA_OCC_SUCCESS) {
    return std::nullopt;
  }
  const std::uint32_t whole_warps = (block_threads + kWarp - 1) / kWarp * kWarp;
  return Occupancy{1.0 * result.activeBlocksPerMultiprocessor * whole_warps /
                       device->maxThreadsPerMultiprocessor,
                   result.activeBlocksPerMultiprocessor,
                   (result.limitingFactors & OCC_LIMIT_REGISTERS) != 0       ? "registers"
                   : (result.limitingFactors & OCC_LIMIT_SHARED_MEMORY) != 0 ? "shared memory"
                                                                             : "the block size"};
}

std::optional<std::uint32_t> LargestBlock(const v1::Resources& resources, std::string_view arch) {
  const std::uint32_t bound =
      resources.has_launch_bound_threads() ? resources.launch_bound_threads() : kMostBlockThreads;
  for (std::uint32_t threads = kMostBlockThreads; threads > 0; threads -= kWarp) {
    const std::optional<Occupancy> occupancy = OccupancyOf(resources, arch, threads);
    if (!occupancy) return std::nullopt;
    if (occupancy->blocks_per_multiprocessor > 0) return std::min(threads, bound);
  }
  return 0;
}

}  // namespace warpwatch
