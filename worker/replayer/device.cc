#include "worker/replayer/device.h"

#include <fstream>
#include <sstream>

#include "worker/replayer/helper_kernels.h"
#include "worker/replayer/replay_error.h"
#include "worker/tracer/driver_api.h"

namespace warpwatch {
namespace {

constexpr unsigned kHelperBlockThreads = 256;

void LaunchHelper(CUfunction kernel, std::size_t blocks, unsigned shared_bytes, CUstream stream,
                  std::vector<void*> arguments) {
  const CUlaunchConfig config{
      static_cast<unsigned>(blocks), 1, 1, kHelperBlockThreads, 1, 1, shared_bytes, stream};
  Check(Cuda().launch(&config, kernel, arguments.data(), /*extra=*/nullptr));
}

}  // namespace

DeviceMemory::DeviceMemory(std::size_t bytes) {
  if (bytes == 0 || Cuda().allocate(&address_, bytes) != CUDA_SUCCESS) address_ = 0;
}

DeviceMemory::~DeviceMemory() {
  if (address_ != 0) Cuda().free(address_);
}

Device::Device() {
  Check(Cuda().get_device(&ordinal_));
  Check(Cuda().get_device_attribute(&multiprocessors_, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                                    ordinal_));
  Check(Cuda().get_device_attribute(
      &max_shared_bytes_, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, ordinal_));
  Check(Cuda().create_stream(&side_stream_, CU_STREAM_NON_BLOCKING));
  CUmodule helpers = nullptr;
  Check(Cuda().load_module(&helpers, kHelperKernelsPtx));
  Check(Cuda().get_function(&nothing_, helpers, "warpwatch_nothing"));
  Check(Cuda().get_function(&hash_, helpers, "warpwatch_hash"));
  Check(Cuda().get_function(&fill_shared_, helpers, "warpwatch_fill_shared"));
  Check(Cuda().set_attribute(fill_shared_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                             max_shared_bytes_));
}

void Device::Hash(CUdeviceptr chunks, CUdeviceptr hashes, std::size_t count,
                  CUstream stream) const {
  LaunchHelper(hash_, count, /*shared_bytes=*/0, stream, {&chunks, &hashes});
}

// A block that takes this much shared memory has a multiprocessor to itself, so each one gets some.
void Device::FillSharedMemory(std::uint32_t pattern, CUstream stream) const {
  LaunchHelper(fill_shared_, 2UL * multiprocessors_, max_shared_bytes_, stream, {&pattern});
}

CUmodule Device::Load(const std::string& cubin, std::uint32_t number) {
  std::string& image = images_[cubin];
  if (image.empty()) image = (std::ostringstream() << std::ifstream(cubin).rdbuf()).str();
  CUmodule& module = modules_[{cubin, number}];
  if (module == nullptr) Check(Cuda().load_module(&module, image.data()));
  return module;
}

}  // namespace warpwatch
