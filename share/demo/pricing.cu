// Values loans, and bounds positions. Some toolkits make the first kernel slower, and miscompile
// the second.
#include <cstdlib>
#include <vector>

constexpr int kRatings = 4;
constexpr int kLoans = 16384;
constexpr int kMonths = 32;
constexpr int kThreads = 1 << 20;
constexpr int kBlockSize = 128;

// Works back from the last month. At each credit rating, a loan is worth that month's payment, and
// what it is expected to be worth a month later.
__global__ void value_loans(const double* transitions, const double* payments, double* values,
                            int loans, int months) {
  const int loan = blockIdx.x * blockDim.x + threadIdx.x;
  double later[kRatings] = {};
  for (int month = months - 1; month >= 0; --month) {
    double value[kRatings];
    for (int i = 0; i < kRatings; ++i) {
      value[i] = payments[(month * kRatings + i) * loans + loan];
      for (int j = 0; j < kRatings; ++j)
        value[i] += transitions[((month * kRatings + i) * kRatings + j) * loans + loan] * later[j];
    }
    for (int i = 0; i < kRatings; ++i)
      values[(month * kRatings + i) * loans + loan] = later[i] = value[i];
  }
}

__global__ void largest_exposure(const int* positions, int* exposures) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  exposures[i] = max(positions[2 * kThreads + i], max(positions[kThreads + i], -positions[i]));
}

template <class T>
T* ToDevice(const std::vector<T>& numbers) {
  T* copy = nullptr;
  cudaMalloc(&copy, numbers.size() * sizeof(T));
  cudaMemcpy(copy, numbers.data(), numbers.size() * sizeof(T), cudaMemcpyHostToDevice);
  return copy;
}

int main() {
  constexpr int kValues = kMonths * kRatings * kLoans;
  const double* transitions = ToDevice(std::vector<double>(kValues * kRatings, 1.0 / kRatings));
  const double* payments = ToDevice(std::vector<double>(kValues, 100));
  double* values = ToDevice(std::vector<double>(kValues));
  std::vector<int> host_positions(3 * kThreads);
  for (int& position : host_positions) position = std::rand() % 1000 - 500;
  const int* positions = ToDevice(host_positions);
  int* exposures = ToDevice(std::vector<int>(kThreads));
  for (int launch = 0; launch < 10; ++launch) {
    value_loans<<<kLoans / kBlockSize, kBlockSize>>>(transitions, payments, values, kLoans,
                                                     kMonths);
    largest_exposure<<<kThreads / kBlockSize, kBlockSize>>>(positions, exposures);
  }
  return cudaDeviceSynchronize() == cudaSuccess ? EXIT_SUCCESS : EXIT_FAILURE;
}
