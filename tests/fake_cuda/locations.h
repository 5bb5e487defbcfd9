// Where cmake/fake_cuda.cmake puts the fakes. No search path includes these folders, so a process
// loads a fake only if its test names the folder.
#pragma once

#include "lib/files/locations.h"

namespace warpwatch::fake_cuda {

inline fs::path DriverLibrary() { return InstallRoot() / "tests/fake_cuda/cuda/libcuda.so.1"; }
inline fs::path CuptiLibrary() { return InstallRoot() / "tests/fake_cuda/cupti/libcupti.so.13"; }
inline fs::path NvmlLibrary() {
  return InstallRoot() / "tests/fake_cuda/nvidia-ml/libnvidia-ml.so.1";
}

inline fs::path CudaProgram() { return InstallRoot() / "tests/fake-cuda-program"; }
inline fs::path GpuQueryProgram() { return InstallRoot() / "tests/gpu-query"; }

}  // namespace warpwatch::fake_cuda
