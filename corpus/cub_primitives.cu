// CUB's device-wide reduction, prefix sum and radix sort.
//
// CUB ships with the toolkit as headers, so a new toolkit changes the source of these kernels and
// their tuning as well as the compiler. All data are integers, and every check is exact.

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

#include "harness.cuh"

namespace {

constexpr int kItems = 30'000'001;  // Both counts are odd, so the last tile is a partial one.
constexpr int kPairs = 5'000'001;
constexpr int kLaunches = 20;

// Calls `algorithm(scratch, bytes)` once to learn how much scratch memory it needs, then runs it.
template <typename Algorithm>
void RunRepeatedly(const char* name, Algorithm algorithm) {
  size_t bytes = 0;
  corpus::CheckCuda(algorithm(nullptr, bytes), name);
  const corpus::DeviceBuffer<char> scratch(bytes);
  for (int launch = 0; launch < kLaunches; ++launch) {
    corpus::CheckCuda(algorithm(scratch.data(), bytes), name);
  }
  corpus::CheckCuda(cudaDeviceSynchronize(), name);
}

// The sum has 64 bits and does not overflow.
corpus::ResultCheck Reduce(const std::vector<uint32_t>& items, const uint32_t* device_items) {
  const corpus::DeviceBuffer<uint64_t> sum(1);
  RunRepeatedly("DeviceReduce::Sum", [&](void* scratch, size_t& bytes) {
    return cub::DeviceReduce::Sum(scratch, bytes, device_items, sum.data(), kItems);
  });
  uint64_t expected = 0;
  for (const uint32_t item : items) expected += item;
  corpus::ResultCheck check("sum against the CPU", 0);
  // The sums are subtracted as integers, since a double would drop their low bits.
  check.Compare(static_cast<int64_t>(sum.Read()[0] - expected), 0);
  return check;
}

// The sums have 32 bits and wrap around.
corpus::ResultCheck Scan(const std::vector<uint32_t>& items, const uint32_t* device_items) {
  const corpus::DeviceBuffer<uint32_t> sums(kItems);
  RunRepeatedly("DeviceScan::ExclusiveSum", [&](void* scratch, size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(scratch, bytes, device_items, sums.data(), kItems);
  });
  const std::vector<uint32_t> actual = sums.Read();
  corpus::ResultCheck check("prefix sums against the CPU", 0);
  uint32_t expected = 0;
  for (int i = 0; i < kItems; ++i) {
    check.Compare(actual[i], expected);
    expected += items[i];
  }
  return check;
}

struct Pair {
  uint32_t key;
  uint32_t position;
};

// Four stable counting sorts, from the lowest byte of the keys to the highest.
std::vector<Pair> SortOnCpu(const std::vector<uint32_t>& keys) {
  std::vector<Pair> pairs(kPairs), sorted(kPairs);
  for (uint32_t i = 0; i < kPairs; ++i) pairs[i] = {keys[i], i};
  for (int shift = 0; shift < 32; shift += 8) {
    int next[257] = {};
    for (const Pair& pair : pairs) ++next[(pair.key >> shift & 0xff) + 1];
    for (int digit = 0; digit < 256; ++digit) next[digit + 1] += next[digit];
    for (const Pair& pair : pairs) sorted[next[pair.key >> shift & 0xff]++] = pair;
    pairs.swap(sorted);
  }
  return pairs;
}

// Sorts the first kPairs keys with their positions. Duplicate keys test stability.
corpus::ResultCheck Sort(const std::vector<uint32_t>& keys, const uint32_t* device_keys) {
  std::vector<uint32_t> order(kPairs);
  for (int i = 0; i < kPairs; ++i) order[i] = i;
  const corpus::DeviceBuffer<uint32_t> positions(order);
  const corpus::DeviceBuffer<uint32_t> sorted_keys(kPairs), sorted_positions(kPairs);
  RunRepeatedly("DeviceRadixSort::SortPairs", [&](void* scratch, size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, device_keys, sorted_keys.data(),
                                           positions.data(), sorted_positions.data(), kPairs);
  });
  const std::vector<Pair> expected = SortOnCpu(keys);
  const std::vector<uint32_t> actual_keys = sorted_keys.Read();
  const std::vector<uint32_t> actual_positions = sorted_positions.Read();
  corpus::ResultCheck check("sorted pairs against the CPU", 0);
  for (int i = 0; i < kPairs; ++i) {
    check.Compare(actual_keys[i], expected[i].key);
    check.Compare(actual_positions[i], expected[i].position);
  }
  return check;
}

}  // namespace

int main() {
  corpus::Random random(13);
  std::vector<uint32_t> items(kItems);
  for (uint32_t& item : items) item = random.Bits(32);
  const corpus::DeviceBuffer<uint32_t> device_items(items);
  return corpus::Conclude({Reduce(items, device_items.data()), Scan(items, device_items.data()),
                           Sort(items, device_items.data())});
}
