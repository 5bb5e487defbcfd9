// The memory that a launch can reach, and the arguments that lead to it.
#pragma once

#include "lib/formats/element_types.h"
#include "worker/replayer/allocations.h"
#include "worker/replayer/captured_launch.h"

namespace warpwatch {

// An address in an argument, which may be a struct that holds several.
struct Pointer {
  // Counted from 1.
  std::uint32_t argument = 0;
  CUdeviceptr address = 0;
  // Null if unknown.
  const ElementType* type = nullptr;
  bool to_const = false;
};

class Reach {
 public:
  // A kernel can follow pointers in memory, so it is taken to reach all of `allocated`, besides the
  // host memory that its arguments point to. `globals` are the control's own. Throws ReplayError if
  // an argument points anywhere else.
  Reach(const CapturedLaunch& launch, const KernelPlan& kernel, std::vector<Region> allocated,
        const std::vector<Region>& globals);

  // In order of address.
  const std::vector<Region>& regions() const { return regions_; }
  bool Has(Region::Kind kind) const {
    return std::ranges::count(regions_, kind, &Region::kind) > 0;
  }

  // The pointer through which an address in the region was most likely written: the nearest one
  // at or below it, preferring those that are not const. Null if there is none.
  const Pointer* OwnerOf(CUdeviceptr address, const Region& region) const;

  // Whether two arguments point to the same place, which __restrict__ may have ruled out.
  bool HasAlias() const;

  // The lowest pointer above `address`, or `limit` if that is lower.
  CUdeviceptr NextPointer(CUdeviceptr address, CUdeviceptr limit) const;

 private:
  const Region* Find(CUdeviceptr address) const;
  bool AddUntracked(CUdeviceptr address);

  std::vector<Region> regions_;
  std::vector<Pointer> pointers_;
};

}  // namespace warpwatch
