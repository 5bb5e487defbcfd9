// Each program here checks its own results, and only then launches AllWell. Replay reaches that
// kernel only if it has left all earlier results as they should be.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(condition)                                        \
  do {                                                          \
    if (!(condition)) {                                         \
      std::printf("FAIL: %s, line %d\n", #condition, __LINE__); \
      std::exit(1);                                             \
    }                                                           \
  } while (false)

constexpr int kThreads = 256;
constexpr int kCount = 1 << 22;
constexpr int kBlocks = kCount / kThreads;
constexpr int kSteps = 10;

__device__ inline int ThreadIndex() { return blockIdx.x * blockDim.x + threadIdx.x; }

__host__ __device__ inline unsigned Scramble(unsigned value, int rounds = 1) {
  for (int i = 0; i < rounds; ++i) value = (value ^ value >> 15) * 2246822519u + 1;
  return value;
}

template <class T>
T* Zeroed(size_t count) {
  T* data = nullptr;
  CHECK(cudaMalloc(&data, count * sizeof(T)) == cudaSuccess);
  cudaMemset(data, 0, count * sizeof(T));
  return data;
}

template <class T>
T Read(const T* element) {
  T value;
  CHECK(cudaDeviceSynchronize() == cudaSuccess);
  CHECK(cudaMemcpy(&value, element, sizeof value, cudaMemcpyDefault) == cudaSuccess);
  return value;
}

static __global__ void AllWell(int* flag) { *flag = 1; }

inline int Finish() {
  int* flag = Zeroed<int>(1);
  AllWell<<<1, 1>>>(flag);
  CHECK(Read(flag) == 1);
  std::puts("PASS");
  return 0;
}
