// What the replayer keeps in one of the program's contexts: its own kernels, and the builds'
// modules. Everything here needs that context to be current, and throws ReplayError.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace warpwatch {

// Owns an allocation.
class DeviceMemory {
 public:
  DeviceMemory() = default;
  // The address is 0 if there is no room.
  explicit DeviceMemory(std::size_t bytes);
  DeviceMemory(DeviceMemory&& other) noexcept : address_(std::exchange(other.address_, 0)) {}
  DeviceMemory& operator=(DeviceMemory other) noexcept {
    std::swap(address_, other.address_);
    return *this;
  }
  ~DeviceMemory();

  CUdeviceptr address() const { return address_; }

 private:
  CUdeviceptr address_ = 0;
};

class Device {
 public:
  Device();

  CUdevice ordinal() const { return ordinal_; }
  CUfunction nothing() const { return nothing_; }
  // A stream whose work may overlap that of any other.
  CUstream side_stream() const { return side_stream_; }

  // These two start the kernels of those names in helper_kernels.h.
  void Hash(CUdeviceptr chunks, CUdeviceptr hashes, std::size_t count, CUstream stream) const;
  void FillSharedMemory(std::uint32_t pattern, CUstream stream) const;

  // Each number gives a separate load of the cubin, which stays loaded.
  CUmodule Load(const std::string& cubin, std::uint32_t number);

 private:
  CUdevice ordinal_ = 0;
  int multiprocessors_ = 0;
  int max_shared_bytes_ = 0;
  CUstream side_stream_ = nullptr;
  CUfunction nothing_ = nullptr;
  CUfunction hash_ = nullptr;
  CUfunction fill_shared_ = nullptr;
  // By path. The driver may read a module's image again when it loads a function lazily.
  std::map<std::string, std::string> images_;
  std::map<std::pair<std::string, std::uint32_t>, CUmodule> modules_;
};

}  // namespace warpwatch
