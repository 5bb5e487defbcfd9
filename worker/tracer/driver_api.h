// The driver functions that the tracer calls, from the driver that the program has loaded.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

namespace warpwatch {

// A function that the driver lacks returns CUDA_ERROR_NOT_FOUND.
template <class Function>
class DriverFunction;

template <class... Parameters>
class DriverFunction<CUresult(Parameters...)> {
 public:
  explicit DriverFunction(const char* name)
      : address_(dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), name)) {}

  CUresult operator()(Parameters... arguments) const {
    if (address_ == nullptr) return CUDA_ERROR_NOT_FOUND;
    return reinterpret_cast<CUresult (*)(Parameters...)>(address_)(arguments...);
  }

 private:
  void* address_;
};

// Each name is that of a version that CUDA 11.8's driver has, where it has any.
struct DriverApi {
  DriverFunction<decltype(cuCtxGetDevice)> get_device{"cuCtxGetDevice"};
  DriverFunction<decltype(cuCtxSetCurrent)> set_context{"cuCtxSetCurrent"};
  DriverFunction<decltype(cuCtxSynchronize)> synchronize{"cuCtxSynchronize"};
  DriverFunction<decltype(cuDeviceGetAttribute)> get_device_attribute{"cuDeviceGetAttribute"};
  DriverFunction<decltype(cuFuncGetAttribute)> get_attribute{"cuFuncGetAttribute"};
  DriverFunction<decltype(cuFuncGetModule)> get_module{"cuFuncGetModule"};
  DriverFunction<decltype(cuFuncSetAttribute)> set_attribute{"cuFuncSetAttribute"};
  DriverFunction<decltype(cuFuncSetCacheConfig)> set_cache_config{"cuFuncSetCacheConfig"};
  DriverFunction<decltype(cuKernelGetFunction)> function_of_kernel{"cuKernelGetFunction"};
  DriverFunction<decltype(cuLaunchKernelEx)> launch{"cuLaunchKernelEx"};
  DriverFunction<decltype(cuMemAlloc_v2)> allocate{"cuMemAlloc_v2"};
  DriverFunction<decltype(cuMemFree_v2)> free{"cuMemFree_v2"};
  DriverFunction<decltype(cuMemGetInfo_v2)> get_memory_info{"cuMemGetInfo_v2"};
  DriverFunction<CUresult(CUdeviceptr, size_t, CUdevice, CUstream)> prefetch{"cuMemPrefetchAsync"};
  DriverFunction<decltype(cuMemcpyAsync)> copy{"cuMemcpyAsync"};
  DriverFunction<decltype(cuMemcpyDtoH_v2)> copy_to_host{"cuMemcpyDtoH_v2"};
  DriverFunction<decltype(cuMemcpyHtoD_v2)> copy_to_device{"cuMemcpyHtoD_v2"};
  DriverFunction<decltype(cuModuleGetFunction)> get_function{"cuModuleGetFunction"};
  DriverFunction<decltype(cuModuleGetGlobal_v2)> get_global{"cuModuleGetGlobal_v2"};
  DriverFunction<decltype(cuModuleLoadData)> load_module{"cuModuleLoadData"};
  DriverFunction<decltype(cuPointerGetAttribute)> get_pointer_attribute{"cuPointerGetAttribute"};
  DriverFunction<decltype(cuStreamCreate)> create_stream{"cuStreamCreate"};
};

inline const DriverApi& Cuda() {
  static const DriverApi api;
  return api;
}

}  // namespace warpwatch
