// Measures the spread of a signal in a sliding window, as the sum of the distances between all
// pairs of samples (Gini's mean difference, as a sum). Each thread sorts its window in registers
// with a bitonic network, after which the sum takes one pass.
//
// The narrow window leaves registers to spare, while the wide one nearly fills what the launch
// bounds allow. So the program is sensitive to register allocation, to spilling, and to unrolling:
// one loop left rolled moves the whole window to local memory.

#include "harness.cuh"

constexpr int kNarrow = 32;
constexpr int kWide = 64;
constexpr int kWindows = 1 << 23;
constexpr int kBlockSize = 128;
constexpr int kBlocksPerMultiprocessor = 7;  // Leaves each thread 72 of the 65,536 registers.
constexpr int kLaunches = 30;

// Samples are whole numbers. No sum exceeds (kWide / 2)^2 times the largest, so with 14 bits all
// arithmetic is exact in a float. Sorting ints instead takes nvcc's front end four times as long.
constexpr int kSampleBits = 14;

// Merges sorted runs of kRun / 2 keys into runs of kRun, then doubles kRun until all is sorted.
template <int kRun = 2, int kSize>
__device__ inline void BitonicSort(float (&keys)[kSize]) {
  static_assert((kSize & (kSize - 1)) == 0, "a bitonic network needs a power of two");
#pragma unroll
  for (int distance = kRun / 2; distance > 0; distance /= 2) {
#pragma unroll
    for (int pair = 0; pair < kSize / 2; ++pair) {
      const int low = pair / distance * 2 * distance + pair % distance;
      // The first pass pairs mirror images, so that every run can be sorted in ascending order.
      const int high = distance == kRun / 2 ? low ^ (kRun - 1) : low + distance;
      const float smaller = fminf(keys[low], keys[high]);
      keys[high] = fmaxf(keys[low], keys[high]);
      keys[low] = smaller;
    }
  }
  if constexpr (kRun < kSize) BitonicSort<2 * kRun>(keys);
}

// Needs one thread per window, and kSize - 1 more samples than windows.
template <int kSize>
__global__ void __launch_bounds__(kBlockSize, kBlocksPerMultiprocessor)
    SortWindows(const float* samples, float* spreads) {
  const int window = blockIdx.x * blockDim.x + threadIdx.x;
  float keys[kSize];
#pragma unroll
  for (int i = 0; i < kSize; ++i) keys[i] = samples[window + i];
  BitonicSort(keys);

  // The key of rank i is the larger in i pairs and the smaller in kSize - 1 - i. These weights rise
  // with i, so keys in any wrong order give too small a sum.
  float spread = 0;
#pragma unroll
  for (int i = 0; i < kSize; ++i) spread += (2 * i - (kSize - 1)) * keys[i];
  spreads[window] = spread;
}

namespace {

// A prime, so that the checked windows fall on different threads of their blocks.
constexpr int kSampleStride = 509;

// Follows the definition, and so needs no sort.
double SpreadOnCpu(const float* window, int size) {
  double spread = 0;
  for (int i = 0; i < size; ++i) {
    for (int j = 0; j < i; ++j) spread += std::fabs(window[i] - window[j]);
  }
  return spread;
}

template <int kSize>
void RunAndCompare(const std::vector<float>& samples,
                   const corpus::DeviceBuffer<float>& device_samples, corpus::ResultCheck& check) {
  const corpus::DeviceBuffer<float> spreads(kWindows);
  for (int launch = 0; launch < kLaunches; ++launch) {
    SortWindows<kSize>
        <<<kWindows / kBlockSize, kBlockSize>>>(device_samples.data(), spreads.data());
    corpus::CheckLaunch("SortWindows");
  }
  const std::vector<float> actual = spreads.Read();
  for (int window = 0; window < kWindows; window += kSampleStride) {
    check.Compare(actual[window], SpreadOnCpu(&samples[window], kSize));
  }
}

}  // namespace

int main() {
  corpus::Random random(6);
  std::vector<float> samples(kWindows + kWide - 1);
  for (float& sample : samples) sample = random.Bits(kSampleBits);
  const corpus::DeviceBuffer<float> device_samples(samples);

  corpus::ResultCheck check("window spreads against the CPU", /*tolerance=*/0);
  RunAndCompare<kNarrow>(samples, device_samples, check);
  RunAndCompare<kWide>(samples, device_samples, check);
  return corpus::Conclude({check});
}
