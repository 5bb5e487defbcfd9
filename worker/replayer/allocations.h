// Follows the program's allocations of device and managed memory.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "worker/tracer/collector.h"

namespace warpwatch {

// Memory that a kernel might write.
struct Region {
  enum class Kind { kDevice, kManaged, kHost, kGlobal };

  CUdeviceptr address = 0;
  std::size_t bytes = 0;
  Kind kind = Kind::kDevice;
  // The mangled name of a global.
  std::string global;

  CUdeviceptr end() const { return address + bytes; }
};

class Allocations {
 public:
  // Takes any driver call that has succeeded.
  void Update(const ApiCall& call);
  void Clear() { by_address_.clear(); }

  // The context's regions, in order of address.
  std::vector<Region> RegionsOf(CUcontext context) const;

 private:
  struct Allocation {
    Region region;
    // Null for memory that every context can reach.
    CUcontext context = nullptr;
  };

  void Add(const Region& region, CUcontext context);
  void Remove(CUdeviceptr address, std::size_t bytes);

  std::map<CUdeviceptr, Allocation> by_address_;
};

}  // namespace warpwatch
