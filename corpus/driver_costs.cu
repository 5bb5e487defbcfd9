// What a driver changes although no kernel does: the cost of a launch, of a copy, and of compiling
// PTX. The argument names one of the three. Each is timed on the host, and printed as metrics.

#include <cuda.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <string>

#include "harness.cuh"

using corpus::CheckCuda;

// The median ignores the first calls, which set things up, and any that the host interrupted.
template <typename Action>
double MedianSeconds(int repetitions, const Action& action) {
  std::vector<double> seconds(repetitions);
  for (double& each : seconds) {
    const auto start = std::chrono::steady_clock::now();
    action();
    each = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(seconds.begin(), seconds.end());
  return seconds[repetitions / 2];
}

void WaitFor(cudaStream_t stream) { CheckCuda(cudaStreamSynchronize(stream), "running kernels"); }

void CheckDriver(CUresult status, const char* action) {
  if (status == CUDA_SUCCESS) return;
  const char* name = "unknown error";
  cuGetErrorName(status, &name);
  std::printf("FAIL: %s: %s\n", action, name);
  std::exit(EXIT_FAILURE);
}

// The kernels are written in PTX here, so that they are the same with every toolkit. Each takes the
// address of one word, which `steps` changes as %word.
std::string PtxOf(const std::string& steps) {
  return ".version 7.0\n.target sm_50\n.address_size 64\n"
         ".visible .entry Change(.param .u64 place) {\n"
         ".reg .u64 %address;\n.reg .b32 %word, %high;\n"
         "ld.param.u64 %address, [place];\nld.u32 %word, [%address];\n" +
         steps + "st.u32 [%address], %word;\nret;\n}\n";
}

CUfunction Compile(const std::string& ptx) {
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  CheckDriver(cuModuleLoadData(&module, ptx.c_str()), "compiling PTX");
  CheckDriver(cuModuleGetFunction(&kernel, module, "Change"), "loading a kernel");
  return kernel;
}

void Launch(CUfunction kernel, uint32_t* word, cudaStream_t stream) {
  void* arguments[] = {&word};
  CheckDriver(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr), "launching");
}

int TimeLaunches() {
  constexpr int kSingles = 5001;
  constexpr int kBatches = 201;
  constexpr int kBatchSize = 100;
  const corpus::DeviceBuffer<uint32_t> launches(std::vector<uint32_t>{0});
  const CUfunction count_launch = Compile(PtxOf("add.u32 %word, %word, 1;\n"));
  cudaStream_t stream = nullptr;
  CheckCuda(cudaStreamCreate(&stream), "creating a stream");
  const auto launch = [&](int count) {
    for (int i = 0; i < count; ++i) Launch(count_launch, launches.data(), stream);
  };

  const double single = MedianSeconds(kSingles, [&] {
    launch(1);
    WaitFor(stream);
  });
  const double batch = MedianSeconds(kBatches, [&] {
    launch(kBatchSize);
    WaitFor(stream);
  });

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
  CheckCuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "capturing a graph");
  launch(kBatchSize);
  CheckCuda(cudaStreamEndCapture(stream, &graph), "capturing a graph");
  CheckCuda(cudaGraphInstantiateWithFlags(&instance, graph, 0), "instantiating a graph");
  const double in_graph = MedianSeconds(kBatches, [&] {
    CheckCuda(cudaGraphLaunch(instance, stream), "launching a graph");
    WaitFor(stream);
  });

  std::printf("launch and wait: %.4f us\n", single * 1e6);
  std::printf("launch in a stream: %.4f us\n", batch / kBatchSize * 1e6);
  std::printf("launch in a graph: %.4f us\n", in_graph / kBatchSize * 1e6);
  corpus::ResultCheck check("launches that ran", 0);
  check.Compare(launches.Read()[0], kSingles + 2 * kBatches * kBatchSize);
  return corpus::Conclude({check});
}

// Copies `bytes` at `host` to the device and back, and checks that they arrive.
void TimeCopies(const char* name, char* host, size_t bytes, int repetitions,
                corpus::ResultCheck& check) {
  const corpus::DeviceBuffer<char> device(bytes);
  const auto time = [&](char* to, const char* from, cudaMemcpyKind kind) {
    return MedianSeconds(repetitions, [&] {
      CheckCuda(cudaMemcpy(to, from, bytes, kind), "copying");
      // A copy from pageable memory returns once it is staged.
      WaitFor(nullptr);
    });
  };
  constexpr char kPattern = 0x5a;
  std::memset(host, kPattern, bytes);
  const double to_device = time(device.data(), host, cudaMemcpyHostToDevice);
  std::memset(host, 0, bytes);
  const double to_host = time(host, device.data(), cudaMemcpyDeviceToHost);
  check.Compare(std::count(host, host + bytes, kPattern), bytes);
  std::printf("%s to device: %.3f us\n", name, to_device * 1e6);
  std::printf("%s to host: %.3f us\n", name, to_host * 1e6);
}

// A large copy from pageable memory is left out: its time can double from one process to the next.
int TimeCopies() {
  constexpr size_t kSmall = 4 << 10;
  constexpr size_t kLarge = 32 << 20;
  std::vector<char> pageable(kSmall);
  char* pinned = nullptr;
  CheckCuda(cudaMallocHost(&pinned, kLarge), "allocating pinned memory");
  corpus::ResultCheck check("bytes that came back", 0);
  TimeCopies("4 KiB pageable", pageable.data(), kSmall, 2001, check);
  TimeCopies("32 MiB pinned", pinned, kLarge, 31, check);
  return corpus::Conclude({check});
}

struct HashKernel {
  static constexpr int kSteps = 1000;
  static uint32_t Factor(int step) { return 2654435761u * (2 * step + 1); }

  static std::string Ptx() {
    std::string steps;
    for (int step = 0; step < kSteps; ++step) {
      steps += "shr.u32 %high, %word, 15;\nxor.b32 %word, %word, %high;\n";
      steps += "mul.lo.u32 %word, %word, " + std::to_string(Factor(step)) + ";\n";
    }
    return PtxOf(steps);
  }

  static uint32_t Expected(uint32_t hash) {
    for (int step = 0; step < kSteps; ++step) hash = (hash ^ (hash >> 15)) * Factor(step);
    return hash;
  }
};

// The manifest turns off the driver's cache, which would otherwise answer all but the first load.
int TimeJit() {
  constexpr uint32_t kSeed = 17;
  const corpus::DeviceBuffer<uint32_t> hash(std::vector<uint32_t>{kSeed});
  const std::string ptx = HashKernel::Ptx();
  CUfunction kernel = nullptr;
  const double seconds = MedianSeconds(7, [&] { kernel = Compile(ptx); });
  Launch(kernel, hash.data(), nullptr);

  std::printf("compile PTX: %.3f ms\n", seconds * 1e3);
  corpus::ResultCheck check("the compiled kernel's hash", 0);
  check.Compare(hash.Read()[0], HashKernel::Expected(kSeed));
  return corpus::Conclude({check});
}

int main(int argc, char** argv) {
  const char* name = argc == 2 ? argv[1] : "";
  if (std::strcmp(name, "launches") == 0) return TimeLaunches();
  if (std::strcmp(name, "copies") == 0) return TimeCopies();
  if (std::strcmp(name, "jit") == 0) return TimeJit();
  std::printf("FAIL: the argument must be launches, copies or jit\n");
  return EXIT_FAILURE;
}
