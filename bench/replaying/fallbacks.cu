// Kernels that replay cannot time, or may not. Each must fall back to whole runs without harm to
// the others.
#include <thrust/execution_policy.h>
#include <thrust/sort.h>

#include "common.cuh"

__global__ void InGraph(unsigned* data) { data[ThreadIndex()] += 1; }

__global__ void WaitsForHost(volatile int* flag, unsigned* out) {
  while (*flag == 0) {
  }
  *out += 1;
}

__global__ void WaitsForKernel(volatile int* flag, unsigned* out) {
  while (*flag == 0) {
  }
  *out += 1;
}

__global__ void Releases(volatile int* flag) { *flag = 1; }

__device__ __noinline__ unsigned Twice(unsigned value) { return 2 * value + 1; }
__device__ __noinline__ unsigned Thrice(unsigned value) { return 3 * value + 1; }
__device__ unsigned (*operations[2])(unsigned) = {Twice, Thrice};

__global__ void CallsPointer(unsigned* data, int which) {
  data[ThreadIndex()] = operations[which](data[ThreadIndex()]);
}

__global__ void Shuffled(unsigned* data) { data[ThreadIndex()] = Scramble(ThreadIndex()); }

int main() {
  cudaStream_t streams[2];
  for (cudaStream_t& stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  unsigned* data = Zeroed<unsigned>(kCount);
  int* flag = Zeroed<int>(1);
  // With lazy loading, a kernel's first launch would wait for the kernel that it is to release.
  cudaFuncAttributes attributes;
  cudaFuncGetAttributes(&attributes, Releases);
  cudaDeviceSynchronize();

  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal);
  InGraph<<<kBlocks, kThreads, 0, streams[0]>>>(data);
  cudaStreamEndCapture(streams[0], &graph);
  cudaGraphInstantiate(&executable, graph, 0);
  for (int step = 0; step < kSteps; ++step) cudaGraphLaunch(executable, streams[0]);
  CHECK(Read(data) == kSteps);

  int* host_flag = nullptr;
  cudaMallocHost(&host_flag, sizeof(int));
  *host_flag = 0;
  WaitsForHost<<<1, 1>>>(host_flag, data);
  *host_flag = 1;
  CHECK(Read(data) == kSteps + 1);

  WaitsForKernel<<<1, 1, 0, streams[0]>>>(flag, data);
  Releases<<<1, 1, 0, streams[1]>>>(flag);
  CHECK(Read(data) == kSteps + 2);

  CallsPointer<<<kBlocks, kThreads>>>(data, 1);
  CHECK(Read(data + 1) == 3 * kSteps + 1);

  Shuffled<<<kBlocks, kThreads>>>(data);
  thrust::sort(thrust::device, data, data + kCount);
  CHECK(Read(data + 5) <= Read(data + 6));
  return Finish();
}
