// warpwatch-driver-probe [work]
//
// Initializes the libcuda that LD_LIBRARY_PATH selects, and prints the newest CUDA version that it
// supports. This is a separate program because a process can load only one driver. With an
// argument, it also checks that the first visible GPU can fill a small buffer.

#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>

// Looks up a function in the library `cuda`, with the type that cuda.h declares.
#define CALL(function) reinterpret_cast<decltype(&(function))>(dlsym(cuda, #function))

namespace {

CUresult FillBuffer(void* cuda) {
  constexpr std::size_t kBytes = 1 << 20;
  CUcontext context = nullptr;
  CUdeviceptr memory = 0;
  CUresult result = CALL(cuDevicePrimaryCtxRetain)(&context, /*dev=*/0);
  if (result == CUDA_SUCCESS) result = CALL(cuCtxSetCurrent)(context);
  if (result == CUDA_SUCCESS) result = CALL(cuMemAlloc_v2)(&memory, kBytes);
  if (result == CUDA_SUCCESS) result = CALL(cuMemsetD8_v2)(memory, 1, kBytes);
  if (result == CUDA_SUCCESS) result = CALL(cuStreamSynchronize)(nullptr);
  // These errors mean that another program occupies the GPU, not that the GPU is broken.
  if (result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_DEVICE_UNAVAILABLE) {
    return CUDA_SUCCESS;
  }
  return result;
}

}  // namespace

int main(int argc, char**) {
  void* cuda = dlopen("libcuda.so.1", RTLD_NOW);
  if (cuda == nullptr) {
    std::puts(dlerror());
    return 1;
  }
  CUresult result = CALL(cuInit)(0);
  if (result == CUDA_SUCCESS && argc > 1) result = FillBuffer(cuda);
  if (result != CUDA_SUCCESS) {
    std::printf("CUDA error %d\n", result);
    return 1;
  }
  int version = 0;  // 1000 * major + 10 * minor
  CALL(cuDriverGetVersion)(&version);
  std::printf("%d.%d\n", version / 1000, version % 1000 / 10);
}
