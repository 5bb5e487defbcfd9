// A program that runs for a minute, with an NVTX range and a profiler range early on.
#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>

#include <chrono>

#include "common.cuh"

template <int kPhase>
__global__ void Churn(unsigned* data, int rounds) {
  data[ThreadIndex()] = Scramble(data[ThreadIndex()], rounds);
}

template <int kPhase>
void RunSteps(unsigned* data) {
  for (int step = 0; step < kSteps; ++step) Churn<kPhase><<<kBlocks, kThreads>>>(data, 4000);
}

int main() {
  const auto end = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  nvtxRangePushA("all");
  unsigned* data = Zeroed<unsigned>(kCount);
  RunSteps<0>(data);
  nvtxRangePushA("second phase");
  nvtxRangePushA("inner");
  nvtxRangePop();
  RunSteps<1>(data);
  nvtxRangePop();
  cudaProfilerStart();
  RunSteps<2>(data);
  cudaProfilerStop();
  while (std::chrono::steady_clock::now() < end) {
    RunSteps<3>(data);
    RunSteps<4>(data);
    Read(data);
  }
  nvtxRangePop();
  return Finish();
}
