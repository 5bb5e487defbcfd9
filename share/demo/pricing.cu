// A Monte Carlo walk, and a bound on positions. Some toolkits make the first slower, and
// miscompile the second.
#include <cstdlib>

constexpr int kThreads = 1 << 20;
constexpr int kBlockSize = 256;

__global__ void random_walk(float* prices, int steps) {
  unsigned state = blockIdx.x * blockDim.x + threadIdx.x + 1;
  state *= 2654435761u;
  float price = 1;
  for (int step = 0; step < steps; step++) {
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    const float draw = state * 2.3283064e-10f - 0.5f;
    price *= expf(0.01f * draw);
  }
  prices[blockIdx.x * blockDim.x + threadIdx.x] = price;
}

__global__ void largest_exposure(const int* positions, int* exposures) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  exposures[i] = max(positions[2 * kThreads + i], max(positions[kThreads + i], -positions[i]));
}

int main() {
  static int positions[3 * kThreads];
  for (int& position : positions) position = std::rand() % 1000 - 500;
  float* prices = nullptr;
  int* device_positions = nullptr;
  int* exposures = nullptr;
  cudaMalloc(&prices, kThreads * sizeof(float));
  cudaMalloc(&exposures, kThreads * sizeof(int));
  cudaMalloc(&device_positions, sizeof(positions));
  cudaMemcpy(device_positions, positions, sizeof(positions), cudaMemcpyHostToDevice);
  for (int launch = 0; launch < 10; ++launch) {
    random_walk<<<kThreads / kBlockSize, kBlockSize>>>(prices, 500);
    largest_exposure<<<kThreads / kBlockSize, kBlockSize>>>(device_positions, exposures);
  }
  return cudaDeviceSynchronize() == cudaSuccess ? EXIT_SUCCESS : EXIT_FAILURE;
}
