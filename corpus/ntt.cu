// Batches of number-theoretic transforms over two prime fields used in proof systems.
//
// Each block transforms one polynomial in shared memory. The work is all integer, so it is
// sensitive to wide multiplies, carries and conditional subtractions. The check is exact.

#include "harness.cuh"

constexpr int kLogSize = 12;
constexpr int kSize = 1 << kLogSize;
constexpr int kPolynomials = 2048;
constexpr int kBlockSize = 512;
constexpr int kLaunches = 30;

// In each field, Multiply(a, b) is a b / kTwiddleScale, and all operands lie below kModulus.

// The integers modulo 15 * 2^27 + 1, with Montgomery reduction.
struct BabyBear {
  using Word = uint32_t;
  static constexpr Word kModulus = 0x78000001;
  static constexpr Word kGenerator = 31;
  static constexpr Word kTwiddleScale = (uint64_t{1} << 32) % kModulus;

  __device__ static Word Multiply(Word a, Word b) {
    constexpr Word kNegatedInverse = 0x77ffffff;
    static_assert(Word{kModulus * kNegatedInverse} == 0xffffffff);
    const uint64_t product = uint64_t{a} * b;
    const Word multiple = static_cast<Word>(product) * kNegatedInverse;
    const Word reduced = (product + uint64_t{multiple} * kModulus) >> 32;
    return reduced >= kModulus ? reduced - kModulus : reduced;
  }
};

// The integers modulo 2^64 - 2^32 + 1, where 2^64 is 2^32 - 1 and 2^96 is -1.
struct Goldilocks {
  using Word = uint64_t;
  static constexpr Word kModulus = 0xffffffff00000001;
  static constexpr Word kGenerator = 7;
  static constexpr Word kTwiddleScale = 1;

  __device__ static Word Multiply(Word a, Word b) {
    constexpr Word kWrap = 0xffffffff;  // The value of a carry out of 64 bits.
    const Word low = a * b, high = __umul64hi(a, b);
    const Word top = high >> 32, middle = (high & 0xffffffff) * kWrap;
    Word sum = low - top - (low < top ? kWrap : 0) + middle;
    if (sum < middle) sum += kWrap;
    return sum >= kModulus ? sum - kModulus : sum;
  }
};

template <typename Field, typename Word>
__device__ inline Word Subtract(Word a, Word b) {
  return a >= b ? a - b : a + (Field::kModulus - b);
}

// Radix-2 decimation in frequency. `twiddles` holds the first kSize / 2 powers of the root of
// unity, each times kTwiddleScale.
template <typename Field>
__global__ void Transform(const typename Field::Word* __restrict__ in,
                          const typename Field::Word* __restrict__ twiddles,
                          typename Field::Word* __restrict__ out) {
  using Word = typename Field::Word;
  __shared__ Word items[kSize];
  const int first = blockIdx.x * kSize;
  for (int i = threadIdx.x; i < kSize; i += kBlockSize) items[i] = in[first + i];
  __syncthreads();
#pragma unroll
  for (int stage = 0; stage < kLogSize; ++stage) {
    const int half = kSize / 2 >> stage;
    for (int pair = threadIdx.x; pair < kSize / 2; pair += kBlockSize) {
      const int offset = pair & (half - 1), lower = 2 * pair - offset;
      const Word a = items[lower], b = items[lower + half];
      items[lower] = Subtract<Field>(a, Field::kModulus - b);  // a + b, which might overflow.
      items[lower + half] = Field::Multiply(Subtract<Field>(a, b), twiddles[offset << stage]);
    }
    __syncthreads();
  }
  for (int i = threadIdx.x; i < kSize; i += kBlockSize) {
    out[first + i] = items[__brev(i) >> (32 - kLogSize)];
  }
}

namespace {

// Every element of every kSampleStride-th polynomial is checked, the first and last among them.
constexpr int kSampleStride = 89;
static_assert((kPolynomials - 1) % kSampleStride == 0);

// a b + c, by plain division: the reference shares no arithmetic with the kernel.
uint64_t MultiplyAdd(uint64_t a, uint64_t b, uint64_t c, uint64_t modulus) {
  return (static_cast<unsigned __int128>(a) * b + c) % modulus;
}

uint64_t Power(uint64_t base, uint64_t exponent, uint64_t modulus) {
  if (exponent == 0) return 1;
  const uint64_t rest = Power(MultiplyAdd(base, base, 0, modulus), exponent / 2, modulus);
  return exponent % 2 == 0 ? rest : MultiplyAdd(rest, base, 0, modulus);
}

// Evaluates a polynomial at each power of `root`, from its even and its odd coefficients.
template <typename Word>
std::vector<Word> TransformOnCpu(const Word* coefficients, int size, uint64_t root,
                                 uint64_t modulus) {
  if (size == 1) return {*coefficients};
  const int half = size / 2, stride = kSize / size;
  const uint64_t square = MultiplyAdd(root, root, 0, modulus);
  const std::vector<Word> even = TransformOnCpu(coefficients, half, square, modulus);
  const std::vector<Word> odd = TransformOnCpu(coefficients + stride, half, square, modulus);
  std::vector<Word> values(size);
  uint64_t point = 1;
  for (int i = 0; i < size; ++i) {
    values[i] = MultiplyAdd(point, odd[i % half], even[i % half], modulus);
    point = MultiplyAdd(point, root, 0, modulus);
  }
  return values;
}

template <typename Field>
corpus::ResultCheck RunAndCompare(const char* what, corpus::Random& random) {
  using Word = typename Field::Word;
  constexpr uint64_t kModulus = Field::kModulus;
  const uint64_t root = Power(Field::kGenerator, (kModulus - 1) / kSize, kModulus);
  std::vector<Word> twiddles(kSize / 2, Word{Field::kTwiddleScale});
  for (int i = 1; i < kSize / 2; ++i) twiddles[i] = MultiplyAdd(twiddles[i - 1], root, 0, kModulus);
  std::vector<Word> coefficients(kPolynomials * kSize);
  for (Word& coefficient : coefficients) {
    const uint64_t high = random.Bits(32);
    coefficient = (high << 32 | random.Bits(32)) % kModulus;
  }

  const corpus::DeviceBuffer<Word> in(coefficients), device_twiddles(twiddles);
  const corpus::DeviceBuffer<Word> out(coefficients.size());
  for (int launch = 0; launch < kLaunches; ++launch) {
    Transform<Field><<<kPolynomials, kBlockSize>>>(in.data(), device_twiddles.data(), out.data());
    corpus::CheckLaunch("Transform");
  }

  corpus::ResultCheck check(what, 0);
  for (int first = 0; first < kPolynomials * kSize; first += kSampleStride * kSize) {
    const std::vector<Word> actual = out.Read(first, kSize);
    const std::vector<Word> expected = TransformOnCpu(&coefficients[first], kSize, root, kModulus);
    // The values are compared as integers, since a double would drop their low bits.
    for (int i = 0; i < kSize; ++i) check.Compare(actual[i] != expected[i], 0);
  }
  return check;
}

}  // namespace

int main() {
  corpus::Random random(16);
  return corpus::Conclude({RunAndCompare<BabyBear>("31-bit transforms against the CPU", random),
                           RunAndCompare<Goldilocks>("64-bit transforms against the CPU", random)});
}
