// CUDA's sticky errors. One comes from a fault in an earlier kernel, and every later call returns
// it, so the call that reports it is not the cause.
#pragma once

#include <cuda.h>

namespace warpwatch {

struct StickyError {
  int code;
  // Completes the phrase "a kernel was stopped by …".
  const char* cause;
};

// The errors that CUDA 12.0's header lacks are given by number.
inline constexpr StickyError kStickyErrors[] = {
    {226 /*CUDA_ERROR_CONTAINED*/,
     "an invalid access to another GPU's memory, or a hardware error"},
    {CUDA_ERROR_ILLEGAL_ADDRESS, "an illegal memory access"},
    {CUDA_ERROR_LAUNCH_TIMEOUT, "the driver's time limit"},
    {CUDA_ERROR_ASSERT, "a failed assertion"},
    {CUDA_ERROR_HARDWARE_STACK_ERROR, "a stack overflow or corruption"},
    {CUDA_ERROR_ILLEGAL_INSTRUCTION, "an illegal instruction"},
    {CUDA_ERROR_MISALIGNED_ADDRESS, "a misaligned address"},
    {CUDA_ERROR_INVALID_ADDRESS_SPACE, "a wrong address space"},
    {CUDA_ERROR_INVALID_PC, "an invalid program counter"},
    {CUDA_ERROR_LAUNCH_FAILED, "a fault"},
    {721 /*CUDA_ERROR_TENSOR_MEMORY_LEAK*/, "tensor memory that it had not freed when it exited"},
    {CUDA_ERROR_EXTERNAL_DEVICE, "an error in an external device"}};

// Returns null if the error is not sticky.
inline const StickyError* FindStickyError(int code) {
  for (const StickyError& error : kStickyErrors) {
    if (error.code == code) return &error;
  }
  return nullptr;
}

}  // namespace warpwatch
