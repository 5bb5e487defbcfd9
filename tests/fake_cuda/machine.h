// The machine that the fake driver and the fake NVML describe. Tests vary its behaviour through
// FAKE_* environment variables, which each library lists in its first comment.
#pragma once

#include <array>
#include <cstdlib>
#include <optional>

namespace warpwatch::fake_cuda {

inline constexpr char kKernelModuleVersion[] = "580.178.04";

struct Device {
  const char* name;
  const char* uuid;
  int capability_major;
  int capability_minor;
  int multiprocessors;
  // N of /dev/nvidiaN, which need not be the CUDA ordinal.
  unsigned minor_number;
};

inline constexpr std::array<Device, 2> kDevices = {{
    {"NVIDIA H200", "GPU-00112233-4455-6677-8899-aabbccddeeff", 9, 0, 132, 3},
    {"NVIDIA GeForce RTX 5090", "GPU-f0e1d2c3-b4a5-9687-7869-5a4b3c2d1e0f", 12, 0, 170, 0},
}};

inline std::optional<int> IntegerVariable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) return std::nullopt;
  return std::atoi(value);
}

}  // namespace warpwatch::fake_cuda
