#include "worker/replayer/reach.h"

#include "worker/replayer/replay_error.h"
#include "worker/tracer/driver_api.h"

namespace warpwatch {

Reach::Reach(const CapturedLaunch& launch, const KernelPlan& kernel, std::vector<Region> allocated,
             const std::vector<Region>& globals)
    : regions_(std::move(allocated)) {
  for (std::size_t i = 0; i < globals.size(); ++i) {
    if (!kernel.globals[i].constant) regions_.push_back(globals[i]);
  }
  for (std::uint32_t i = 0; i < kernel.parameters.size(); ++i) {
    const ParameterPlan& parameter = kernel.parameters[i];
    const std::string_view bytes = launch.Argument(i, parameter);
    for (std::size_t at = 0; at + sizeof(CUdeviceptr) <= bytes.size(); at += sizeof(CUdeviceptr)) {
      CUdeviceptr address = 0;
      std::memcpy(&address, &bytes[at], sizeof address);
      if (address == 0) continue;
      // The last test accepts a pointer to the end of an array.
      const bool known =
          Find(address) != nullptr || AddUntracked(address) || Find(address - 1) != nullptr;
      const Region* region = Find(address);
      // A build would see such a global twice: its own copy by name, and the program's by address.
      const bool is_alias = region != nullptr && region->kind == Region::Kind::kGlobal;
      if (is_alias || (!known && parameter.is_pointer)) throw ReplayError{Obstacle::kUnknownMemory};
      if (region == nullptr) continue;
      pointers_.push_back(
          {i + 1, address, FindElementType(parameter.element_type), parameter.points_to_const});
    }
  }
  std::ranges::sort(regions_, {}, &Region::address);
}

const Region* Reach::Find(CUdeviceptr address) const {
  const auto found = std::ranges::find_if(regions_, [&](const Region& region) {
    return region.address <= address && address < region.end();
  });
  return found == regions_.end() ? nullptr : &*found;
}

// The driver also knows pinned host memory, imported memory and the globals of other modules.
bool Reach::AddUntracked(CUdeviceptr address) {
  Region region;
  unsigned type = 0;
  unsigned managed = 0;
  const auto get = [&](void* value, CUpointer_attribute attribute) {
    return Cuda().get_pointer_attribute(value, attribute, address) == CUDA_SUCCESS;
  };
  if (!get(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE) ||
      !get(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED) ||
      !get(&region.address, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) ||
      !get(&region.bytes, CU_POINTER_ATTRIBUTE_RANGE_SIZE))
    return false;
  const auto overlaps = [&](const Region& other) {
    return other.address < region.end() && region.address < other.end();
  };
  if (std::ranges::any_of(regions_, overlaps)) return false;
  if (type == CU_MEMORYTYPE_HOST) region.kind = Region::Kind::kHost;
  if (managed != 0) region.kind = Region::Kind::kManaged;
  regions_.push_back(region);
  return true;
}

const Pointer* Reach::OwnerOf(CUdeviceptr address, const Region& region) const {
  const auto rank = [](const Pointer& pointer) {
    return std::pair(!pointer.to_const, pointer.address);
  };
  const Pointer* owner = nullptr;
  for (const Pointer& pointer : pointers_) {
    if (pointer.address < region.address || pointer.address > address) continue;
    if (owner == nullptr || rank(pointer) >= rank(*owner)) owner = &pointer;
  }
  return owner;
}

bool Reach::HasAlias() const {
  return std::ranges::any_of(pointers_, [&](const Pointer& written) {
    return !written.to_const &&
           std::ranges::count(pointers_, written.address, &Pointer::address) > 1;
  });
}

CUdeviceptr Reach::NextPointer(CUdeviceptr address, CUdeviceptr limit) const {
  for (const Pointer& pointer : pointers_) {
    if (pointer.address > address) limit = std::min(limit, pointer.address);
  }
  return limit;
}

}  // namespace warpwatch
