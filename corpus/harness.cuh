// What every corpus program needs: CUDA error checks, device memory, repeatable inputs and a
// verdict on the result. There is no timing code, because warpwatch times kernels from outside.
//
// A program prints one line, starting with "PASS:" or "FAIL:", and exits with 0 only if it passed.
// Heavy standard headers are left out, since the corpus is compiled once per toolkit.

#ifndef WARPWATCH_CORPUS_HARNESS_CUH_
#define WARPWATCH_CORPUS_HARNESS_CUH_

#include <cuda_runtime.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <vector>

namespace corpus {

// Ends the program with a FAIL line naming `action` unless `status` is success.
inline void CheckCuda(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  std::printf("FAIL: %s: %s (%s)\n", action, cudaGetErrorString(status), cudaGetErrorName(status));
  std::exit(EXIT_FAILURE);
}

// Call this after every launch. A launch that needs too many registers otherwise fails silently.
inline void CheckLaunch(const char* kernel) { CheckCuda(cudaGetLastError(), kernel); }

// The number of blocks of `block_size` threads that covers `items`.
constexpr int BlocksFor(int items, int block_size) { return (items + block_size - 1) / block_size; }

// An array in device memory.
template <typename T>
class DeviceBuffer {
 public:
  // Sets every bit, which reads as NaN or -1, so an element that no kernel wrote fails its check.
  explicit DeviceBuffer(size_t size) : size_(size) {
    CheckCuda(cudaMalloc(&data_, size * sizeof(T)), "allocating device memory");
    CheckCuda(cudaMemset(data_, 0xff, size * sizeof(T)), "filling device memory");
  }

  explicit DeviceBuffer(const std::vector<T>& host) : DeviceBuffer(host.size()) {
    CheckCuda(cudaMemcpy(data_, host.data(), size_ * sizeof(T), cudaMemcpyHostToDevice),
              "copying to the device");
  }

  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;
  ~DeviceBuffer() { cudaFree(data_); }

  T* data() const { return data_; }

  // Waits for the kernels launched so far and returns `count` elements, starting at `first`.
  std::vector<T> Read(size_t first, size_t count) const {
    CheckCuda(cudaDeviceSynchronize(), "running kernels");
    std::vector<T> host(count);
    CheckCuda(cudaMemcpy(host.data(), data_ + first, count * sizeof(T), cudaMemcpyDeviceToHost),
              "copying from the device");
    return host;
  }

  std::vector<T> Read() const { return Read(0, size_); }

 private:
  T* data_ = nullptr;
  size_t size_;
};

// A 64-bit linear congruential generator with Knuth's MMIX constants. Unlike the distributions of
// <random>, it gives the same inputs with every standard library.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  // Returns `count` random bits, 1 to 32, from the top of the state: the low bits repeat quickly.
  uint32_t Bits(int count) {
    state_ = state_ * 6364136223846793005u + 1442695040888963407u;
    return static_cast<uint32_t>(state_ >> (64 - count));
  }

  double Uniform(double low, double high) { return low + (high - low) * 0x1p-32 * Bits(32); }

 private:
  uint64_t state_;
};

// The largest error among some results. Fails if that exceeds the tolerance, if any error was NaN,
// or if nothing was compared.
class ResultCheck {
 public:
  ResultCheck(const char* what, double tolerance) : what_(what), tolerance_(tolerance) {}

  // Records the difference between a result and its reference, in units of `scale`.
  void Compare(double actual, double expected, double scale = 1) {
    const double error = std::fabs(actual - expected) / scale;
    // Nothing compares greater than NaN, so once stored it stays.
    if (std::isnan(error) || error > largest_error_) largest_error_ = error;
    ++count_;
  }

  bool passed() const { return count_ > 0 && largest_error_ <= tolerance_; }

  void Print() const {
    std::printf("%s, largest error %.2e (%zu compared, tolerance %g)", what_, largest_error_,
                count_, tolerance_);
  }

 private:
  const char* what_;
  double tolerance_;
  double largest_error_ = 0;
  size_t count_ = 0;
};

// Prints the verdict and returns the exit status. All checks share one line, so the output of a
// program that failed any of them never contains "PASS".
inline int Conclude(std::initializer_list<ResultCheck> checks) {
  bool passed = true;
  for (const ResultCheck& check : checks) passed = passed && check.passed();
  const char* prefix = passed ? "PASS: " : "FAIL: ";
  for (const ResultCheck& check : checks) {
    std::printf("%s", prefix);
    check.Print();
    prefix = "; ";
  }
  std::printf("\n");
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace corpus

#endif  // WARPWATCH_CORPUS_HARNESS_CUH_
