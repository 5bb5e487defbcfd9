// Advances an ensemble of periodic 1D fields under the complex Ginzburg-Landau equation
//
//   dA/dt = A + (1 + ib) d2A/dx2 - (1 + ic) |A|^2 A
//
// by split steps in double precision: the cubic term exactly in real space, then the linear terms
// exactly in Fourier space.
//
// The transforms are cuFFT's kernels, so a change in the library shows separately from a change in
// the compiler. The program's own kernels are sensitive to the code for log1p, rsqrt and sincos.

#include <cufft.h>

#include "harness.cuh"

using Complex = cufftDoubleComplex;

constexpr int kPoints = 2048;
constexpr int kFields = 6144;
constexpr int kValues = kPoints * kFields;
constexpr int kSteps = 20;
constexpr int kBlockSize = 256;
constexpr double kTimeStep = 0.05;
constexpr double kLength = 1024;
constexpr double kLinearDispersion = 2;      // b
constexpr double kNonlinearDispersion = -1;  // c

// Both kernels need one thread per value.
__global__ void NonlinearStep(Complex* fields) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  const Complex a = fields[index];
  const double saturation = 2 * kTimeStep * (a.x * a.x + a.y * a.y);
  const double gain = rsqrt(1 + saturation);
  double sine, cosine;
  sincos(-0.5 * kNonlinearDispersion * log1p(saturation), &sine, &cosine);
  fields[index] = cuCmul(a, {gain * cosine, gain * sine});
}

__global__ void LinearStep(const Complex* propagator, Complex* spectra) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  spectra[index] = cuCmul(spectra[index], propagator[index % kPoints]);
}

namespace {

constexpr double kPi = 3.14159265358979323846;

// Values are of order 1, and each of the 40 transforms adds up to log2(kPoints) roundings of 2^-53:
// 5e-14 in all. The run lasts one unit of time, in which differences grow less than tenfold.
constexpr double kTolerance = 1e-12;

// Seven fields are checked, spread over the whole ensemble.
constexpr int kSampleStride = (kFields - 1) / 6;

void CheckCufft(cufftResult status, const char* action) {
  if (status == CUFFT_SUCCESS) return;
  std::printf("FAIL: %s: cuFFT error %d\n", action, static_cast<int>(status));
  std::exit(EXIT_FAILURE);
}

// Transforms all fields in place.
class FftPlan {
 public:
  FftPlan() { CheckCufft(cufftPlan1d(&plan_, kPoints, CUFFT_Z2Z, kFields), "planning the FFT"); }
  FftPlan(const FftPlan&) = delete;
  FftPlan& operator=(const FftPlan&) = delete;
  ~FftPlan() { cufftDestroy(plan_); }

  void Run(Complex* fields, int direction) const {
    CheckCufft(cufftExecZ2Z(plan_, fields, fields, direction), "running the FFT");
  }

 private:
  cufftHandle plan_;
};

Complex Polar(double radius, double angle) {
  return {radius * std::cos(angle), radius * std::sin(angle)};
}

// Each mode's factor for one linear step, including the 1/n that the inverse transform leaves out.
std::vector<Complex> MakePropagator() {
  std::vector<Complex> propagator(kPoints);
  for (int mode = 0; mode < kPoints; ++mode) {
    const double k = 2 * kPi / kLength * (mode < kPoints / 2 ? mode : mode - kPoints);
    propagator[mode] =
        Polar(std::exp(kTimeStep * (1 - k * k)) / kPoints, -kTimeStep * kLinearDispersion * k * k);
  }
  return propagator;
}

// Unnormalised radix-2 transform of `count` values, a power of two, that lie `stride` apart.
// `direction` is the sign of the exponent, as CUFFT_FORWARD and CUFFT_INVERSE are.
void FftOnCpu(const Complex* in, int count, int stride, int direction, Complex* out) {
  if (count == 1) {
    *out = *in;
    return;
  }
  const int half = count / 2;
  FftOnCpu(in, half, 2 * stride, direction, out);
  FftOnCpu(in + stride, half, 2 * stride, direction, out + half);
  for (int i = 0; i < half; ++i) {
    const Complex even = out[i];
    const Complex odd = cuCmul(out[half + i], Polar(1, direction * kPi * i / half));
    out[i] = cuCadd(even, odd);
    out[half + i] = cuCsub(even, odd);
  }
}

std::vector<Complex> EvolveOnCpu(const Complex* initial, const std::vector<Complex>& propagator) {
  std::vector<Complex> field(initial, initial + kPoints);
  std::vector<Complex> spectrum(kPoints);
  for (int step = 0; step < kSteps; ++step) {
    for (Complex& a : field) {
      const double log_gain = -0.5 * std::log(1 + 2 * kTimeStep * (a.x * a.x + a.y * a.y));
      a = cuCmul(a, Polar(std::exp(log_gain), kNonlinearDispersion * log_gain));
    }
    FftOnCpu(field.data(), kPoints, 1, CUFFT_FORWARD, spectrum.data());
    for (int i = 0; i < kPoints; ++i) spectrum[i] = cuCmul(spectrum[i], propagator[i]);
    FftOnCpu(spectrum.data(), kPoints, 1, CUFFT_INVERSE, field.data());
  }
  return field;
}

}  // namespace

int main() {
  corpus::Random random(4);
  std::vector<Complex> initial(kValues);
  for (Complex& a : initial) a = {random.Uniform(-1, 1), random.Uniform(-1, 1)};
  const std::vector<Complex> propagator = MakePropagator();

  const corpus::DeviceBuffer<Complex> fields(initial);
  const corpus::DeviceBuffer<Complex> device_propagator(propagator);
  const FftPlan fft;

  constexpr int kBlocks = kValues / kBlockSize;
  for (int step = 0; step < kSteps; ++step) {
    NonlinearStep<<<kBlocks, kBlockSize>>>(fields.data());
    corpus::CheckLaunch("NonlinearStep");
    fft.Run(fields.data(), CUFFT_FORWARD);
    LinearStep<<<kBlocks, kBlockSize>>>(device_propagator.data(), fields.data());
    corpus::CheckLaunch("LinearStep");
    fft.Run(fields.data(), CUFFT_INVERSE);
  }

  corpus::ResultCheck check("final fields against the CPU", kTolerance);
  for (int field = 0; field < kFields; field += kSampleStride) {
    const std::vector<Complex> actual = fields.Read(field * kPoints, kPoints);
    const std::vector<Complex> expected = EvolveOnCpu(&initial[field * kPoints], propagator);
    for (int i = 0; i < kPoints; ++i) {
      check.Compare(actual[i].x, expected[i].x);
      check.Compare(actual[i].y, expected[i].y);
    }
  }
  return corpus::Conclude({check});
}
