// Causal attention fused into one kernel with an online softmax, and a plain softmax over rows.
//
// The attention kernel holds a query and its output in registers, so it is sensitive to register
// allocation and spills. The softmax kernel is memory bound, with two block-wide reductions.

#include "harness.cuh"

constexpr int kHeads = 32;
constexpr int kTokens = 1024;
constexpr int kDepth = 64;
constexpr float kScale = 0.125f;  // 1 / sqrt(kDepth)
constexpr int kQueriesPerBlock = 128;
constexpr int kKeysPerTile = 16;

constexpr int kRows = 12288;
constexpr int kColumns = 2048;
constexpr int kThreadsPerRow = 256;

constexpr int kLaunches = 30;

// One thread for each query. All arrays are indexed by head, token and depth.
__global__ void __launch_bounds__(kQueriesPerBlock)
    FusedAttention(const float* __restrict__ queries, const float* __restrict__ keys,
                   const float* __restrict__ values, float* __restrict__ out) {
  __shared__ __align__(16) float key_tile[kKeysPerTile * kDepth];
  __shared__ __align__(16) float value_tile[kKeysPerTile * kDepth];
  const int head = blockIdx.y * kTokens * kDepth;
  const int token = blockIdx.x * kQueriesPerBlock + threadIdx.x;
  const int end_key = (blockIdx.x + 1) * kQueriesPerBlock;

  float query[kDepth], weighted[kDepth] = {};
#pragma unroll
  for (int d = 0; d < kDepth; ++d) query[d] = kScale * queries[head + token * kDepth + d];

  // Every query sees key 0, so `peak` is finite from the first tile on.
  float peak = -INFINITY, total = 0;
  for (int first_key = 0; first_key < end_key; first_key += kKeysPerTile) {
    for (int i = threadIdx.x; i < kKeysPerTile * kDepth; i += kQueriesPerBlock) {
      key_tile[i] = keys[head + first_key * kDepth + i];
      value_tile[i] = values[head + first_key * kDepth + i];
    }
    __syncthreads();

    const float old_peak = peak;
    float scores[kKeysPerTile];
#pragma unroll
    for (int key = 0; key < kKeysPerTile; ++key) {
      float score = 0;
#pragma unroll
      for (int d = 0; d < kDepth; ++d) score += query[d] * key_tile[key * kDepth + d];
      scores[key] = first_key + key <= token ? score : -INFINITY;
      peak = fmaxf(peak, scores[key]);
    }

    // The sums so far are relative to the old peak.
    const float correction = expf(old_peak - peak);
    total *= correction;
#pragma unroll
    for (int d = 0; d < kDepth; ++d) weighted[d] *= correction;
#pragma unroll
    for (int key = 0; key < kKeysPerTile; ++key) {
      const float weight = expf(scores[key] - peak);
      total += weight;
#pragma unroll
      for (int d = 0; d < kDepth; ++d) weighted[d] += weight * value_tile[key * kDepth + d];
    }
    __syncthreads();
  }

  const float inverse = 1 / total;
#pragma unroll
  for (int d = 0; d < kDepth; ++d) out[head + token * kDepth + d] = weighted[d] * inverse;
}

// Combines one value from each thread of the block and returns the result to all of them.
template <typename Combine>
__device__ inline float ReduceRow(float value, Combine combine) {
  constexpr int kWarps = kThreadsPerRow / 32;
  __shared__ float partials[kWarps];
  for (int distance = 16; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(0xffffffff, value, distance));
  }
  if (threadIdx.x % 32 == 0) partials[threadIdx.x / 32] = value;
  __syncthreads();
  value = partials[0];
  for (int warp = 1; warp < kWarps; ++warp) value = combine(value, partials[warp]);
  __syncthreads();
  return value;
}

// One block for each row.
__global__ void RowSoftmax(const float* __restrict__ logits, float* __restrict__ out) {
  constexpr int kPerThread = kColumns / kThreadsPerRow;
  const int first = blockIdx.x * kColumns + threadIdx.x;
  float items[kPerThread], peak = -INFINITY, total = 0;
  for (int i = 0; i < kPerThread; ++i) {
    items[i] = logits[first + i * kThreadsPerRow];
    peak = fmaxf(peak, items[i]);
  }
  peak = ReduceRow(peak, [](float a, float b) { return fmaxf(a, b); });
  for (float& item : items) {
    item = expf(item - peak);
    total += item;
  }
  const float inverse = 1 / ReduceRow(total, [](float a, float b) { return a + b; });
  for (int i = 0; i < kPerThread; ++i) out[first + i * kThreadsPerRow] = items[i] * inverse;
}

namespace {

// The terms of a score sum to at most 16 in absolute value, so 64 roundings of 2^-24 move a weight
// by at most 6.2e-5 of itself. Adding up the weights takes 1,088 roundings, or 6.5e-5. Both count
// in the numerator and the denominator, and values lie in [-1, 1]: 2.6e-4, and a little for expf.
constexpr double kAttentionTolerance = 3e-4;

// This tolerance is relative. The logits are within a factor of two, so subtracting the peak is
// exact. Even the fast expf is within 25 ulp down to -20. Twice that error, plus 22 roundings of
// 2^-24, makes 7.3e-6.
constexpr double kSoftmaxTolerance = 1e-5;

// A prime, so that the checked queries fall on every thread of a block.
constexpr int kSampleStride = 61;

std::vector<float> RandomValues(int count, double low, double high, corpus::Random& random) {
  std::vector<float> values(count);
  for (float& value : values) value = random.Uniform(low, high);
  return values;
}

// A double has enough range that the peak need not be subtracted.
std::vector<double> SoftmaxOnCpu(std::vector<double> items) {
  double total = 0;
  for (double& item : items) {
    item = std::exp(item);
    total += item;
  }
  for (double& item : items) item /= total;
  return items;
}

corpus::ResultCheck RunAttention(corpus::Random& random) {
  constexpr int kElements = kHeads * kTokens * kDepth;
  const std::vector<float> queries = RandomValues(kElements, -2, 2, random);
  const std::vector<float> keys = RandomValues(kElements, -1, 1, random);
  const std::vector<float> values = RandomValues(kElements, -1, 1, random);
  const corpus::DeviceBuffer<float> device_queries(queries), device_keys(keys);
  const corpus::DeviceBuffer<float> device_values(values), out(kElements);
  const dim3 grid(kTokens / kQueriesPerBlock, kHeads);
  for (int launch = 0; launch < kLaunches; ++launch) {
    FusedAttention<<<grid, kQueriesPerBlock>>>(device_queries.data(), device_keys.data(),
                                               device_values.data(), out.data());
    corpus::CheckLaunch("FusedAttention");
  }

  const std::vector<float> actual = out.Read();
  corpus::ResultCheck check("attention against the CPU", kAttentionTolerance);
  for (int query = 0; query < kHeads * kTokens; query += kSampleStride) {
    const int head = query / kTokens * kTokens * kDepth, visible = query % kTokens + 1;
    std::vector<double> scores(visible);
    for (int key = 0; key < visible; ++key) {
      for (int d = 0; d < kDepth; ++d) {
        scores[key] += double{kScale} * queries[query * kDepth + d] * keys[head + key * kDepth + d];
      }
    }
    const std::vector<double> weights = SoftmaxOnCpu(scores);
    for (int d = 0; d < kDepth; ++d) {
      double sum = 0;
      for (int key = 0; key < visible; ++key) sum += weights[key] * values[head + key * kDepth + d];
      check.Compare(actual[query * kDepth + d], sum);
    }
  }
  return check;
}

corpus::ResultCheck RunSoftmax(corpus::Random& random) {
  // Large enough that expf overflows unless the peak is subtracted.
  const std::vector<float> logits = RandomValues(kRows * kColumns, 80, 100, random);
  const corpus::DeviceBuffer<float> device_logits(logits), out(logits.size());
  for (int launch = 0; launch < kLaunches; ++launch) {
    RowSoftmax<<<kRows, kThreadsPerRow>>>(device_logits.data(), out.data());
    corpus::CheckLaunch("RowSoftmax");
  }

  corpus::ResultCheck check("row softmax against the CPU", kSoftmaxTolerance);
  for (int row = 0; row < kRows; row += kSampleStride) {
    const std::vector<float> actual = out.Read(row * kColumns, kColumns);
    const float* first = &logits[row * kColumns];
    const std::vector<double> expected = SoftmaxOnCpu({first, first + kColumns});
    for (int i = 0; i < kColumns; ++i) check.Compare(actual[i], expected[i], expected[i]);
  }
  return check;
}

}  // namespace

int main() {
  corpus::Random random(14);
  return corpus::Conclude({RunAttention(random), RunSoftmax(random)});
}
