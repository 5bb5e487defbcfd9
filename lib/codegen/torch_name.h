// Shortens the names of PyTorch's generic kernels.
#pragma once

#include <string>

namespace warpwatch {

// PyTorch has a few kernel templates for hundreds of operations, and names the operation deep in
// the template's arguments. This puts it first: "sin_kernel_cuda<float> in
// vectorized_elementwise_kernel<4>". `name` has no return type or parameters. Any other kernel's
// name is returned unchanged.
std::string WithTorchOperationFirst(const std::string& name);

}  // namespace warpwatch
