// The fake driver's memory, which is the host's own. It obeys these variables:
//
//   FAKE_CUDA_ALLOC_ERROR    the result of cuMemAlloc
//   FAKE_CUDA_MEMORY_BYTES   the size of the GPU's memory; the default is 1 GiB

#include <sys/mman.h>

#include <cstring>
#include <vector>

#include "tests/fake_cuda/driver.h"
#include "tests/fake_cuda/machine.h"

namespace warpwatch::fake_cuda {
namespace {

struct Allocation {
  std::vector<char> bytes;
  CUmemorytype type = CU_MEMORYTYPE_DEVICE;
};

std::map<CUdeviceptr, Allocation> allocations;

// NOLINTNEXTLINE(performance-no-int-to-ptr): a device address is a host address here.
void* OnHost(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

std::size_t TotalBytes() { return IntegerVariable("FAKE_CUDA_MEMORY_BYTES").value_or(1 << 30); }

std::size_t FreeBytes() {
  std::size_t free = TotalBytes();
  for (const auto& [address, allocation] : allocations) {
    if (allocation.type == CU_MEMORYTYPE_DEVICE) free -= allocation.bytes.size();
  }
  return free;
}

CUresult Allocate(CUdeviceptr* address, std::size_t bytes, CUmemorytype type) {
  if (type == CU_MEMORYTYPE_DEVICE && bytes > FreeBytes()) return CUDA_ERROR_OUT_OF_MEMORY;
  Allocation allocation{std::vector<char>(bytes), type};
  *address = reinterpret_cast<CUdeviceptr>(allocation.bytes.data());
  allocations[*address] = std::move(allocation);
  return CUDA_SUCCESS;
}

// The parameters of all allocating calls begin alike.
CUresult AllocateOnDevice(CUpti_CallbackId id, CUdeviceptr* address, std::size_t bytes) {
  const cuMemAlloc_v2_params parameters{address, bytes};
  return CallDriver(id, &parameters, nullptr,
                    [&] { return Allocate(address, bytes, CU_MEMORYTYPE_DEVICE); });
}

}  // namespace

extern "C" {

CUresult cuMemAlloc_v2(CUdeviceptr* address, std::size_t bytes) {
  CUdevice device = 0;
  if (const CUresult error = cuCtxGetDevice(&device)) return error;
  if (const auto error = IntegerVariable("FAKE_CUDA_ALLOC_ERROR"))
    return static_cast<CUresult>(*error);
  return AllocateOnDevice(CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2, address, bytes);
}

CUresult cuMemAllocManaged(CUdeviceptr* address, std::size_t bytes, unsigned) {
  return AllocateOnDevice(CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged, address, bytes);
}

CUresult cuMemAllocAsync(CUdeviceptr* address, std::size_t bytes, CUstream) {
  return AllocateOnDevice(CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync, address, bytes);
}

CUresult cuMemAllocHost_v2(void** address, std::size_t bytes) {
  return Allocate(reinterpret_cast<CUdeviceptr*>(address), bytes, CU_MEMORYTYPE_HOST);
}

CUresult cuMemFree_v2(CUdeviceptr address) {
  const cuMemFree_v2_params parameters{address};
  return CallDriver(CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2, &parameters, nullptr, [&] {
    allocations.erase(address);
    return CUDA_SUCCESS;
  });
}

// The range can be used at once, so the next three have nothing to do.
CUresult cuMemAddressReserve(CUdeviceptr* address, std::size_t bytes, std::size_t, CUdeviceptr hint,
                             unsigned long long) {
  *address = reinterpret_cast<CUdeviceptr>(
      mmap(OnHost(hint), bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle*, std::size_t, const CUmemAllocationProp*,
                     unsigned long long) {
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr, std::size_t, std::size_t, CUmemGenericAllocationHandle,
                  unsigned long long) {
  return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr, std::size_t, const CUmemAccessDesc*, std::size_t) {
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  *free = FreeBytes();
  *total = TotalBytes();
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  const auto next = allocations.upper_bound(address);
  if (next == allocations.begin()) return CUDA_ERROR_INVALID_VALUE;
  const auto& [start, allocation] = *std::prev(next);
  if (address >= start + allocation.bytes.size()) return CUDA_ERROR_INVALID_VALUE;
  if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
    *static_cast<unsigned*>(value) = allocation.type;
  if (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) *static_cast<CUdeviceptr*>(value) = start;
  if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
    *static_cast<std::size_t*>(value) = allocation.bytes.size();
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8_v2(CUdeviceptr address, unsigned char value, std::size_t bytes) {
  return CallDriver(CUPTI_DRIVER_TRACE_CBID_cuMemsetD8_v2, nullptr, nullptr, [&] {
    if (address == 0) return CUDA_ERROR_INVALID_VALUE;
    std::memset(OnHost(address), value, bytes);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream) {
  std::memcpy(OnHost(to), OnHost(from), bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, std::size_t bytes) {
  std::memcpy(OnHost(to), from, bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, std::size_t bytes) {
  const cuMemcpyDtoH_v2_params parameters{to, from, bytes};
  return CallDriver(CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoH_v2, &parameters, nullptr, [&] {
    if (Hooks().on_memcpy != nullptr) Hooks().on_memcpy();
    if (bytes > 0) std::memcpy(to, OnHost(from), bytes);
    return CUDA_SUCCESS;
  });
}

}  // extern "C"
}  // namespace warpwatch::fake_cuda
