#include "worker/replayer/allocations.h"

#include <algorithm>
#include <span>

namespace warpwatch {
namespace {

// The parameters of the allocating calls all begin alike.
Region AllocatedBy(const ApiCall& call, Region::Kind kind = Region::Kind::kDevice) {
  const auto& allocated = call.parameters<cuMemAlloc_v2_params>();
  return {*allocated.dptr, allocated.bytesize, kind};
}

bool AllowsWriting(const CUmemAccessDesc& access) {
  return access.location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
         access.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
}

}  // namespace

void Allocations::Update(const ApiCall& call) {
  switch (call.id) {
    case CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2:
      Add(AllocatedBy(call), call.context);
      break;
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged:
      Add(AllocatedBy(call, Region::Kind::kManaged), call.context);
      break;
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync:
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync_ptsz:
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync:
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync_ptsz:
      Add(AllocatedBy(call), /*context=*/nullptr);
      break;
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocPitch_v2: {
      const auto& pitched = call.parameters<cuMemAllocPitch_v2_params>();
      Add({*pitched.dptr, *pitched.pPitch * pitched.Height}, call.context);
      break;
    }
    // Mapped memory can be used only once it has been given access rights.
    case CUPTI_DRIVER_TRACE_CBID_cuMemSetAccess: {
      const auto& mapped = call.parameters<cuMemSetAccess_params>();
      Remove(mapped.ptr, mapped.size);
      if (std::ranges::any_of(std::span(mapped.desc, mapped.count), AllowsWriting))
        Add({mapped.ptr, mapped.size}, /*context=*/nullptr);
      break;
    }
    case CUPTI_DRIVER_TRACE_CBID_cuMemUnmap: {
      const auto& unmapped = call.parameters<cuMemUnmap_params>();
      Remove(unmapped.ptr, unmapped.size);
      break;
    }
    case CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2:
    case CUPTI_DRIVER_TRACE_CBID_cuMemFreeAsync:
    case CUPTI_DRIVER_TRACE_CBID_cuMemFreeAsync_ptsz:
      by_address_.erase(call.parameters<cuMemFree_v2_params>().dptr);
      break;
    default:
      break;
  }
}

void Allocations::Add(const Region& region, CUcontext context) {
  Remove(region.address, region.bytes);
  if (region.bytes > 0) by_address_[region.address] = {region, context};
}

// The parts of a region that lie outside the range stay.
void Allocations::Remove(CUdeviceptr address, std::size_t bytes) {
  const CUdeviceptr end = address + bytes;
  auto entry = by_address_.lower_bound(address);
  if (entry != by_address_.begin() && std::prev(entry)->second.region.end() > address) --entry;
  while (entry != by_address_.end() && entry->first < end) {
    const auto [region, context] = entry->second;
    entry = by_address_.erase(entry);
    if (region.address < address)
      by_address_[region.address] = {{region.address, address - region.address, region.kind},
                                     context};
    if (region.end() > end) by_address_[end] = {{end, region.end() - end, region.kind}, context};
  }
}

std::vector<Region> Allocations::RegionsOf(CUcontext context) const {
  std::vector<Region> regions;
  for (const auto& [address, allocation] : by_address_) {
    if (allocation.context == nullptr || allocation.context == context)
      regions.push_back(allocation.region);
  }
  return regions;
}

}  // namespace warpwatch
