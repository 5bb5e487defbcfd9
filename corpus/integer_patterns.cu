// Small integer kernels, each built around a pattern that is easy to optimise wrongly, and each
// compared exactly with the CPU. The FAIL line names only the kernels that failed.
//
// A pattern's Compute gives the result for one case from a table of random words. The reference is
// the same function built by the host compiler or, where Compute needs intrinsics, Expected.

#include "harness.cuh"

constexpr int kCases = 1 << 14;
constexpr int kWordsPerCase = 40;
constexpr int kWords = kCases * kWordsPerCase;
constexpr int kThreads = 256 * kCases;  // Cases repeat, to make the kernels long enough to time.
constexpr int kLaunches = 15;

__host__ __device__ inline uint32_t Input(const uint32_t* words, int id, int i) {
  return words[i * kCases + id];
}

// The multiplier is odd, so one wrong value always changes the final hash.
__host__ __device__ inline uint32_t Fold(uint32_t hash, uint32_t value) {
  return hash * 0x9e3779b1 + value;
}

// Biased 4-bit weights times signed bytes, four at a time, with a signed scale for each group.
// Merging the masks, shifts and byte permutations can pick the wrong byte or drop a sign.
struct QuantisedDot {
  __device__ static uint32_t Compute(const uint32_t* words, int id) {
    int sum = 0;
    for (int i = 0; i < kWordsPerCase; i += 4) {
      const uint32_t packed = Input(words, id, i);
      const uint32_t even = __vsub4(packed & 0x0f0f0f0f, 0x08080808);
      const uint32_t odd = __vsub4(packed >> 4 & 0x0f0f0f0f, 0x08080808);
      const int weights[] = {static_cast<int>(__byte_perm(even, odd, 0x5140)),
                             static_cast<int>(__byte_perm(even, odd, 0x7362))};
      int dot = 0;
      for (int j = 0; j < 2; ++j) {
        dot = __dp4a(weights[j], static_cast<int>(Input(words, id, i + 1 + j)), dot);
      }
      sum += dot * static_cast<int8_t>(Input(words, id, i + 3) >> 16);
    }
    return sum;
  }

  static uint32_t Expected(const uint32_t* words, int id) {
    int sum = 0;
    for (int i = 0; i < kWordsPerCase; i += 4) {
      for (int j = 0; j < 8; ++j) {
        const int weight = static_cast<int>(Input(words, id, i) >> (4 * j) & 15) - 8;
        const int8_t activation = Input(words, id, i + 1 + j / 4) >> (8 * (j % 4));
        sum += weight * activation * static_cast<int8_t>(Input(words, id, i + 3) >> 16);
      }
    }
    return sum;
  }
};

// Bytes and bit fields of a word in a register. Narrowing an operation can leave the neighbouring
// bits in, or extend with the wrong sign.
struct BitFields {
  __host__ __device__ static uint32_t Compute(const uint32_t* words, int id) {
    uint32_t hash = 0;
    for (int i = 0; i < kWordsPerCase; ++i) {
      const uint32_t word = Input(words, id, i);
      const uint8_t* bytes = reinterpret_cast<const uint8_t*>(&word);
      hash = Fold(hash, words[bytes[1] | (bytes[3] << 2 & 0x100)]);
      hash = Fold(hash, static_cast<int8_t>(bytes[2]) * (bytes[0] >> 2));
      hash = Fold(hash, static_cast<int16_t>(word >> 5) >> 3);
      hash = Fold(hash, static_cast<int32_t>(word << (bytes[0] % 27)) >> 26);
    }
    return hash;
  }
};

// A bitonic sort of signed keys across a warp. An inverted predicate, or a shuffle moved into a
// divergent branch, loses or repeats a key.
struct WarpSort {
  static constexpr int kSorts = 4;

  __device__ static uint32_t Compute(const uint32_t* words, int id) {
    uint32_t hash = 0;
    for (int i = 0; i < kSorts; ++i) {
      int key = Input(words, id, i);
      for (int run = 2; run <= 32; run *= 2) {
        for (int distance = run / 2; distance > 0; distance /= 2) {
          const int other = __shfl_xor_sync(0xffffffff, key, distance);
          const bool keeps_smaller = ((id % 32 & run) == 0) == ((id & distance) == 0);
          if (keeps_smaller ? other < key : other > key) key = other;
        }
      }
      hash = Fold(hash, key);
    }
    return hash;
  }

  static uint32_t Expected(const uint32_t* words, int id) {
    uint32_t hash = 0;
    for (int i = 0; i < kSorts; ++i) {
      int sorted[32];
      for (int lane = 0; lane < 32; ++lane) {
        const int key = Input(words, id / 32 * 32 + lane, i);
        int slot = lane;
        for (; slot > 0 && sorted[slot - 1] > key; --slot) sorted[slot] = sorted[slot - 1];
        sorted[slot] = key;
      }
      hash = Fold(hash, sorted[id % 32]);
    }
    return hash;
  }
};

// Forty live words in a block of 1,024 threads, deliberately without launch bounds. The launch is
// rejected once the compiler takes more than 64 registers.
struct FullBlock {
  __host__ __device__ static uint32_t Compute(const uint32_t* words, int id) {
    uint32_t state[kWordsPerCase];
    for (int i = 0; i < kWordsPerCase; ++i) state[i] = Input(words, id, i);
    for (int round = 4 + words[0] % 2; round > 0; --round) {
      for (int i = 0; i < kWordsPerCase; ++i) {
        const uint32_t sum = state[i] + state[(i + 1) % kWordsPerCase];
        state[i] = (sum << 7 | sum >> 25) ^ state[(i + 17) % kWordsPerCase];
      }
    }
    uint32_t hash = 0;
    for (const uint32_t word : state) hash = Fold(hash, word);
    return hash;
  }
};

// Offsets into an imagined array of far more than 2^32 elements. Strength reduction can do a step
// in 32 bits, lose a carry into the upper half, or extend a negative step with zeros.
struct WideIndex {
  __host__ __device__ static uint32_t Compute(const uint32_t* words, int id) {
    const int64_t pitch = Input(words, id, 0);
    const int first_row = (1 << 20) + id;
    uint32_t hash = 0;
    for (int i = 1; i < kWordsPerCase; ++i) {
      const int32_t step = Input(words, id, i);
      const int64_t offset = (first_row - 3 * i) * pitch + step + (int64_t{1} << 31);
      hash = Fold(Fold(hash, offset >> 29), words[offset % 251]);
    }
    return hash;
  }
};

// A small array indexed by data, which has to live in local memory. Forwarding a store to the
// wrong load, or reordering two that alias, returns a stale element.
struct LocalArray {
  __host__ __device__ static uint32_t Compute(const uint32_t* words, int id) {
    constexpr int kSlots = 24;
    uint32_t slots[kSlots], hash = 0;
    for (int i = 0; i < kSlots; ++i) slots[i] = Input(words, id, i);
    for (int i = kSlots; i < kWordsPerCase; ++i) {
      const uint32_t word = Input(words, id, i);
      slots[word % kSlots] ^= word;
      hash = Fold(hash, slots[(word >> 16) % kSlots]++);
    }
    return hash;
  }
};

template <typename Pattern>
__global__ void Apply(const uint32_t* __restrict__ words, uint32_t* __restrict__ results) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  results[thread] = Pattern::Compute(words, thread % kCases);
}

namespace {

// Runs the patterns and writes the verdict line. A CUDA error ends the run, under the pattern's
// name.
class Runner {
 public:
  explicit Runner(const std::vector<uint32_t>& words) : words_(words), device_words_(words) {}

  template <typename Pattern>
  void Run(const char* name, uint32_t (*reference)(const uint32_t*, int), int block_size = 256) {
    const corpus::DeviceBuffer<uint32_t> results(kThreads);
    for (int launch = 0; launch < kLaunches; ++launch) {
      Apply<Pattern><<<kThreads / block_size, block_size>>>(device_words_.data(), results.data());
      corpus::CheckLaunch(name);
    }
    corpus::CheckCuda(cudaDeviceSynchronize(), name);

    std::vector<uint32_t> expected(kCases);
    for (int id = 0; id < kCases; ++id) expected[id] = reference(words_.data(), id);
    const std::vector<uint32_t> actual = results.Read();
    int wrong = 0;
    for (int thread = 0; thread < kThreads; ++thread) {
      const bool differs = actual[thread] != expected[thread % kCases];
      check_.Compare(differs, 0);
      wrong += differs;
    }
    if (wrong == 0) return;
    std::printf("%s%s, %d of %d results wrong", failed_ ? "; " : "FAIL: ", name, wrong, kThreads);
    failed_ = true;
  }

  int Conclude() const {
    if (!failed_) return corpus::Conclude({check_});
    std::printf("\n");
    return EXIT_FAILURE;
  }

 private:
  const std::vector<uint32_t> words_;
  const corpus::DeviceBuffer<uint32_t> device_words_;
  corpus::ResultCheck check_{"every pattern against the CPU", 0};
  bool failed_ = false;
};

}  // namespace

int main() {
  corpus::Random random(17);
  std::vector<uint32_t> words(kWords);
  for (uint32_t& word : words) word = random.Bits(32);

  Runner runner(words);
  runner.Run<QuantisedDot>("QuantisedDot", QuantisedDot::Expected);
  runner.Run<BitFields>("BitFields", BitFields::Compute);
  runner.Run<WarpSort>("WarpSort", WarpSort::Expected);
  runner.Run<WideIndex>("WideIndex", WideIndex::Compute);
  runner.Run<LocalArray>("LocalArray", LocalArray::Compute);
  // This pattern runs last, because a rejected launch would end the run and hide the others.
  runner.Run<FullBlock>("FullBlock", FullBlock::Compute, 1024);
  return runner.Conclude();
}
