// Matrix multiplication on tensor cores through WMMA, with half inputs and float accumulators.
// A and C are stored by rows and B by columns, as in a linear layer of a neural network.
//
// The arithmetic is so fast that loading its operands dominates. The kernel is sensitive to how
// fragment loads are lowered, and to whether the accumulators stay in place between iterations.

#include <cuda_fp16.h>
#include <mma.h>

#include "harness.cuh"

namespace wmma = nvcuda::wmma;

constexpr int kM = 2048;
constexpr int kN = 3072;
constexpr int kK = 2048;
constexpr int kLaunches = 40;

constexpr int kFragment = 16;  // The side of the matrices that one WMMA operation multiplies.
constexpr int kTile = 128;     // The side of a block's part of C.
constexpr int kSlice = 32;     // The extent along k of what is staged at once.
constexpr int kWarpsDown = 2;
constexpr int kWarpsAcross = 4;
constexpr int kThreads = 32 * kWarpsDown * kWarpsAcross;
constexpr int kFragmentsDown = kTile / kWarpsDown / kFragment;
constexpr int kFragmentsAcross = kTile / kWarpsAcross / kFragment;
constexpr int kHalvesPerLoad = sizeof(uint4) / sizeof(__half);
constexpr int kPitch = kSlice + kHalvesPerLoad;  // Padded against bank conflicts.
static_assert(kM % kTile == 0 && kN % kTile == 0 && kK % kSlice == 0);

// Copies the first kSlice elements of kTile lines, which lie `k` apart, into shared memory.
__device__ inline void StageSlice(const __half* lines, int k, __half (*slice)[kPitch]) {
  constexpr int kLoadsPerLine = kSlice / kHalvesPerLoad;
#pragma unroll
  for (int pass = 0; pass < kTile * kLoadsPerLine / kThreads; ++pass) {
    const int load = pass * kThreads + threadIdx.x;
    const int line = load / kLoadsPerLine, offset = load % kLoadsPerLine * kHalvesPerLoad;
    *reinterpret_cast<uint4*>(&slice[line][offset]) =
        *reinterpret_cast<const uint4*>(lines + line * k + offset);
  }
}

__global__ void __launch_bounds__(kThreads)
    TensorGemm(const __half* __restrict__ a, const __half* __restrict__ b, int n, int k,
               float* __restrict__ c) {
  __shared__ __align__(32) __half a_slice[kTile][kPitch];
  __shared__ __align__(32) __half b_slice[kTile][kPitch];
  const int first_row = blockIdx.y * kTile, first_column = blockIdx.x * kTile;
  const int warp = threadIdx.x / 32;
  const int warp_row = warp / kWarpsAcross * kFragmentsDown * kFragment;
  const int warp_column = warp % kWarpsAcross * kFragmentsAcross * kFragment;

  using Sum = wmma::fragment<wmma::accumulator, kFragment, kFragment, kFragment, float>;
  Sum sums[kFragmentsDown][kFragmentsAcross];
#pragma unroll
  for (int i = 0; i < kFragmentsDown; ++i) {
#pragma unroll
    for (int j = 0; j < kFragmentsAcross; ++j) wmma::fill_fragment(sums[i][j], 0.0f);
  }

  for (int first_k = 0; first_k < k; first_k += kSlice) {
    StageSlice(a + first_row * k + first_k, k, a_slice);
    StageSlice(b + first_column * k + first_k, k, b_slice);
    __syncthreads();
#pragma unroll
    for (int step = 0; step < kSlice; step += kFragment) {
      wmma::fragment<wmma::matrix_a, kFragment, kFragment, kFragment, __half, wmma::row_major> left;
      wmma::fragment<wmma::matrix_b, kFragment, kFragment, kFragment, __half, wmma::col_major>
          right[kFragmentsAcross];
#pragma unroll
      for (int j = 0; j < kFragmentsAcross; ++j) {
        wmma::load_matrix_sync(right[j], &b_slice[warp_column + j * kFragment][step], kPitch);
      }
#pragma unroll
      for (int i = 0; i < kFragmentsDown; ++i) {
        wmma::load_matrix_sync(left, &a_slice[warp_row + i * kFragment][step], kPitch);
#pragma unroll
        for (int j = 0; j < kFragmentsAcross; ++j) {
          wmma::mma_sync(sums[i][j], left, right[j], sums[i][j]);
        }
      }
    }
    __syncthreads();
  }

  float* corner = c + (first_row + warp_row) * n + first_column + warp_column;
#pragma unroll
  for (int i = 0; i < kFragmentsDown; ++i) {
#pragma unroll
    for (int j = 0; j < kFragmentsAcross; ++j) {
      wmma::store_matrix_sync(corner + (i * n + j) * kFragment, sums[i][j], n, wmma::mem_row_major);
    }
  }
}

namespace {

// Inputs are multiples of 2^-6 in [-1, 1), so every partial sum is a multiple of 2^-12 of at most
// 2^11. A float holds that exactly, however the tensor cores order and round; a half would not.
constexpr double kTolerance = 0;

// A prime, so that the checked elements fall on every position within a fragment.
constexpr int kSampleStride = 509;

std::vector<float> RandomMatrix(int elements, corpus::Random& random) {
  std::vector<float> matrix(elements);
  for (float& value : matrix) value = random.Bits(7) / 64.0f - 1;
  return matrix;
}

std::vector<__half> ToHalves(const std::vector<float>& values) {
  return std::vector<__half>(values.begin(), values.end());
}

}  // namespace

int main() {
  corpus::Random random(12);
  const std::vector<float> a = RandomMatrix(kM * kK, random);
  const std::vector<float> b = RandomMatrix(kN * kK, random);
  const corpus::DeviceBuffer<__half> device_a(ToHalves(a)), device_b(ToHalves(b));
  const corpus::DeviceBuffer<float> device_c(kM * kN);

  const dim3 grid(kN / kTile, kM / kTile);
  for (int launch = 0; launch < kLaunches; ++launch) {
    TensorGemm<<<grid, kThreads>>>(device_a.data(), device_b.data(), kN, kK, device_c.data());
    corpus::CheckLaunch("TensorGemm");
  }

  const std::vector<float> actual = device_c.Read();
  corpus::ResultCheck check("matrix product against the CPU", kTolerance);
  for (int element = 0; element < kM * kN; element += kSampleStride) {
    const int row = element / kN, column = element % kN;
    double sum = 0;
    for (int i = 0; i < kK; ++i) sum += static_cast<double>(a[row * kK + i]) * b[column * kK + i];
    check.Compare(actual[element], sum);
  }
  return corpus::Conclude({check});
}
