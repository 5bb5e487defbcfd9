// Kernels that released toolkits are known to miscompile on sm_90, each compared exactly with the
// CPU. The argument names the canary to run, so that one fault does not hide another.
//
// A canary's Compute gives one result from three small random integers, and Expected gives the
// right one. The faults depend on the exact instructions, so check on a GPU after any edit that the
// canary still fails with the toolkits that its comment names.

#include <algorithm>
#include <cstring>

#include "harness.cuh"

constexpr int kResults = 1 << 22;
constexpr int kBlockSize = 256;
constexpr int kLaunches = 15;
// The inputs are from -kInputRange / 2 up to kInputRange / 2.
constexpr int kInputRange = 256;

// Wrong with 12.4.131, and right with 12.6.85. JAX's users met a lost abs in plain min and max with
// 12.5.0 to 12.6.2.
struct ClampedAbs {
  static constexpr char kFault[] = "ptxas drops the abs of a clamped index";
  static constexpr int kLast = 100;

#if CUDART_VERSION >= 12000
  __device__ static int Compute(int a, int, int) { return __vimin_s32_relu(abs(a), kLast); }
#else
  __device__ static int Compute(int a, int, int) { return max(min(abs(a), kLast), 0); }
#endif
  static int Expected(int a, int, int) { return std::clamp(std::abs(a), 0, int{kLast}); }
};

// Right with 12.4.131, and wrong with 12.6.85 and 13.0.88. Reported by PyTorch's users.
struct NegatedMax {
  static constexpr char kFault[] = "ptxas drops a negation when it fuses two maxima";

  __device__ static int Compute(int a, int b, int c) { return max(c, max(b, -a)); }
  static int Expected(int a, int b, int c) { return std::max({-a, b, c}); }
};

// Wrong with 12.4.131, 12.6.85 and 13.0.88. Reported by Triton's users.
struct PackedAdd {
  static constexpr char kFault[] = "ptxas drops the constant of a packed 16-bit sum";

  __device__ static int Compute(int a, int, int) {
    const uint32_t sums = __vadd2(a, 0x00050005);
    // The fault needs the sums unpacked by a move. A mask or a cast does not show it.
    uint16_t low = 0;
    asm("mov.b32 {%0, _}, %1;" : "=h"(low) : "r"(sums));
    return low;
  }
  static int Expected(int a, int, int) { return static_cast<uint16_t>(a + 5); }
};

template <typename Pattern>
__global__ void Canary(const int* inputs, int* results) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  results[i] = Pattern::Compute(inputs[i], inputs[kResults + i], inputs[2 * kResults + i]);
}

template <typename Pattern>
int Run(const char* name) {
  corpus::Random random(17);
  std::vector<int> inputs(3 * kResults);
  for (int& input : inputs)
    input = static_cast<int>(random.Bits(16) % kInputRange) - kInputRange / 2;
  const corpus::DeviceBuffer<int> device_inputs(inputs);
  const corpus::DeviceBuffer<int> device_results(kResults);
  for (int launch = 0; launch < kLaunches; ++launch) {
    Canary<Pattern>
        <<<kResults / kBlockSize, kBlockSize>>>(device_inputs.data(), device_results.data());
    corpus::CheckLaunch(name);
  }

  const std::vector<int> results = device_results.Read();
  int wrong = 0;
  for (int i = 0; i < kResults; ++i)
    wrong +=
        results[i] != Pattern::Expected(inputs[i], inputs[kResults + i], inputs[2 * kResults + i]);
  if (wrong == 0) {
    std::printf("PASS: %s, %d results equal to the CPU's\n", name, kResults);
    return EXIT_SUCCESS;
  }
  std::printf("FAIL: %s, %d of %d results wrong; known fault: %s\n", name, wrong, kResults,
              Pattern::kFault);
  return EXIT_FAILURE;
}

int main(int argc, char** argv) {
  const char* name = argc == 2 ? argv[1] : "";
  if (std::strcmp(name, "ClampedAbs") == 0) return Run<ClampedAbs>(name);
  if (std::strcmp(name, "NegatedMax") == 0) return Run<NegatedMax>(name);
  if (std::strcmp(name, "PackedAdd") == 0) return Run<PackedAdd>(name);
  std::printf("FAIL: the argument must be ClampedAbs, NegatedMax or PackedAdd\n");
  return EXIT_FAILURE;
}
