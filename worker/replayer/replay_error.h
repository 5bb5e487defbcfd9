// How the replay of a launch fails. The tracer cannot link Abseil, so within this folder a failure
// is an exception, which the Replayer catches.
#pragma once

#include <cuda.h>

#include "lib/compare/obstacles.h"
#include "worker/tracer/sticky_errors.h"

namespace warpwatch {

struct ReplayError {
  Obstacle obstacle;
};

inline void Check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  if (FindStickyError(result) != nullptr) throw ReplayError{Obstacle::kFault};
  throw ReplayError{result == CUDA_ERROR_OUT_OF_MEMORY ? Obstacle::kNoRoom : Obstacle::kRejected};
}

}  // namespace warpwatch
