// Prices a European and an arithmetic Asian call option by quasi-Monte Carlo in single precision.
// A path is a year of geometric Brownian motion in monthly steps, driven by one Sobol point.
//
// The kernels hardly touch memory. They are sensitive to the device code for expf and normcdfinvf,
// to how its branches are laid out, and to float arithmetic being promoted to double.

#include "harness.cuh"

constexpr int kMonths = 12;  // Also the dimension of the Sobol sequence.
constexpr int kBits = 32;
constexpr int kThreads = 1 << 19;
constexpr int kPathsPerThread = 64;
constexpr int kBlockSize = 256;
constexpr int kLaunches = 30;

// Prices are in units of today's share price, and rates are per year.
constexpr float kStrike = 1.05f;
constexpr float kRate = 0.03f;
constexpr float kVolatility = 0.2f;
constexpr float kMonthlyDrift = (kRate - 0.5f * kVolatility * kVolatility) / kMonths;
constexpr float kMonthlyVolatility = kVolatility * 0.28867513f;  // sqrt(1 / kMonths)

enum class Option { kEuropean, kAsian };

struct DirectionNumbers {
  uint32_t at[kMonths][kBits];
};

__constant__ DirectionNumbers device_directions;

// One coordinate of the Sobol point numbered `index` in Gray-code order.
__host__ __device__ inline uint32_t SobolCoordinate(const uint32_t* directions, uint32_t index) {
  uint32_t coordinate = 0;
  for (uint32_t gray = index ^ (index >> 1); gray != 0; gray >>= 1, ++directions) {
    if (gray & 1) coordinate ^= *directions;
  }
  return coordinate;
}

// The middle of the coordinate's 23-bit cell, which is exact as a float and never 0 or 1.
__host__ __device__ inline float ToProbability(uint32_t coordinate) {
  return ((coordinate >> 9) + 0.5f) * 0x1p-23f;
}

// The mean undiscounted payoff of the paths that belong to `thread`.
template <Option kOption>
__device__ float MeanPayoff(int thread) {
  const uint32_t first = thread * kPathsPerThread;
  uint32_t point[kMonths];
#pragma unroll
  for (int month = 0; month < kMonths; ++month) {
    point[month] = SobolCoordinate(device_directions.at[month], first);
  }

  float total = 0;
  for (uint32_t path = first; path < first + kPathsPerThread; ++path) {
    // Successive Gray codes differ in one bit, so the next point costs one XOR per coordinate.
    const int changed_bit = __ffs(path + 1) - 1;
    float log_price = 0;
    float price_sum = 0;
#pragma unroll
    for (int month = 0; month < kMonths; ++month) {
      log_price += kMonthlyDrift + kMonthlyVolatility * normcdfinvf(ToProbability(point[month]));
      if constexpr (kOption == Option::kAsian) price_sum += expf(log_price);
      point[month] ^= device_directions.at[month][changed_bit];
    }
    const float settlement = kOption == Option::kAsian ? price_sum / kMonths : expf(log_price);
    total += fmaxf(settlement - kStrike, 0);
  }
  return total / kPathsPerThread;
}

__global__ void PriceEuropean(float* payoffs) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  payoffs[thread] = MeanPayoff<Option::kEuropean>(thread);
}

__global__ void PriceAsian(float* payoffs) {
  const int thread = blockIdx.x * blockDim.x + threadIdx.x;
  payoffs[thread] = MeanPayoff<Option::kAsian>(thread);
}

namespace {

// Share prices are near 1, and each of a path's 12 steps may be off by a few units of 2^-24.
constexpr double kPathTolerance = 2e-6;

// Sobol points must beat the standard error of pseudo-random paths, which is 0.12 / sqrt(2^25).
constexpr double kPriceTolerance = 2e-5;

// A prime, so that the checked threads fall on different places in their blocks.
constexpr int kSampleStride = 8191;

// A polynomial over GF(2) is a bit mask, with the coefficient of x^i in bit i.
int Degree(uint32_t polynomial) {
  int degree = 0;
  while (polynomial >>= 1) ++degree;
  return degree;
}

// Whether the powers of x run through every non-zero remainder. The constant term must be 1.
bool IsPrimitive(uint32_t polynomial) {
  const uint32_t leading_term = 1u << Degree(polynomial);
  uint32_t power = 1;
  uint32_t order = 0;
  do {
    power <<= 1;
    if (power & leading_term) power ^= polynomial;
    ++order;
  } while (power != 1);
  return order == leading_term - 1;
}

// The first dimension is the van der Corput sequence, and each further one follows the recurrence
// of the next primitive polynomial. Any odd m[k] < 2^(k+1) may start a recurrence; these are drawn
// from a fixed seed, not taken from a tuned table.
DirectionNumbers MakeDirectionNumbers() {
  DirectionNumbers directions;
  for (int k = 0; k < kBits; ++k) directions.at[0][k] = 1u << (kBits - 1 - k);

  corpus::Random random(5);
  uint32_t polynomial = 1;
  for (int dimension = 1; dimension < kMonths; ++dimension) {
    do {
      polynomial += 2;
    } while (!IsPrimitive(polynomial));
    const int degree = Degree(polynomial);
    uint32_t* v = directions.at[dimension];
    for (int k = 0; k < degree; ++k) v[k] = (random.Bits(k + 1) | 1) << (kBits - 1 - k);
    for (int k = degree; k < kBits; ++k) {
      v[k] = v[k - degree] >> degree;
      for (int back = 1; back <= degree; ++back) {
        if ((polynomial >> (degree - back)) & 1) v[k] ^= v[k - back];
      }
    }
  }
  return directions;
}

double NormalCdf(double x) { return 0.5 * std::erfc(-x / std::sqrt(2.0)); }

// Newton's method, which converges monotonically from the inflection point at 0.
double InverseNormalCdf(double probability) {
  constexpr double kSqrtTwoPi = 2.5066282746310002;
  double x = 0;
  double step;
  do {
    step = (probability - NormalCdf(x)) * kSqrtTwoPi * std::exp(0.5 * x * x);
    x += step;
  } while (std::fabs(step) > 1e-7);
  return x;
}

struct Payoffs {
  double european = 0;
  double asian = 0;
};

// The same paths as MeanPayoff, in double precision and with each point computed from its index.
Payoffs MeanPayoffsOnCpu(const DirectionNumbers& directions, int thread) {
  Payoffs mean;
  for (int path = thread * kPathsPerThread; path < (thread + 1) * kPathsPerThread; ++path) {
    double price = 1;
    double price_sum = 0;
    for (int month = 0; month < kMonths; ++month) {
      const double probability = ToProbability(SobolCoordinate(directions.at[month], path));
      price *= std::exp(kMonthlyDrift + kMonthlyVolatility * InverseNormalCdf(probability));
      price_sum += price;
    }
    mean.european += std::fmax(price - kStrike, 0.0) / kPathsPerThread;
    mean.asian += std::fmax(price_sum / kMonths - kStrike, 0.0) / kPathsPerThread;
  }
  return mean;
}

double Discount(double amount) { return amount * std::exp(-double{kRate}); }

double BlackScholesCall() {
  const double d1 = (kRate - std::log(double{kStrike})) / kVolatility + 0.5 * kVolatility;
  return NormalCdf(d1) - Discount(kStrike) * NormalCdf(d1 - kVolatility);
}

}  // namespace

int main() {
  const DirectionNumbers directions = MakeDirectionNumbers();
  corpus::CheckCuda(cudaMemcpyToSymbol(device_directions, &directions, sizeof(directions)),
                    "copying the direction numbers");
  const corpus::DeviceBuffer<float> device_european(kThreads);
  const corpus::DeviceBuffer<float> device_asian(kThreads);

  for (int launch = 0; launch < kLaunches; ++launch) {
    PriceEuropean<<<kThreads / kBlockSize, kBlockSize>>>(device_european.data());
    corpus::CheckLaunch("PriceEuropean");
    PriceAsian<<<kThreads / kBlockSize, kBlockSize>>>(device_asian.data());
    corpus::CheckLaunch("PriceAsian");
  }

  const std::vector<float> european = device_european.Read();
  const std::vector<float> asian = device_asian.Read();
  corpus::ResultCheck paths("payoffs against the CPU", kPathTolerance);
  for (int thread = 0; thread < kThreads; thread += kSampleStride) {
    const Payoffs expected = MeanPayoffsOnCpu(directions, thread);
    paths.Compare(european[thread], expected.european);
    paths.Compare(asian[thread], expected.asian);
  }

  // The arithmetic Asian option has no closed form.
  double total = 0;
  for (const float payoff : european) total += payoff;
  corpus::ResultCheck price("European price against Black-Scholes", kPriceTolerance);
  price.Compare(Discount(total / kThreads), BlackScholesCall());
  return corpus::Conclude({paths, price});
}
