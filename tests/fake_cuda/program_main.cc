// fake-cuda-program STEP...
//
// A CUDA program for the fake driver. Each argument is one step:
//
//   init                   cuInit, which loads the injection library
//   launch NAME [KEY=VALUE]...
//   create-context, synchronize, memcpy, free, begin-capture, end-capture, launch-graph
//   load FILE              dlopen
//   subscribe FILE         cuptiSubscribe, in the copy of CUPTI in FILE
//   record-memcpy FILE     enables activity records for copies, in the copy of CUPTI in FILE
//   fork                   starts a child that calls exit at once, and waits for it
//   _exit                  ends without running exit handlers
//
// The keys of `launch` are grid=X,Y,Z, block=X,Y,Z, dynamic-shared, static-shared, registers, ns,
// count, record (a RecordFate), fault (a CUresult), api (see Launch) and runtime-error.
//
// It prints each error and still exits with status 0, as many benchmarks do.

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <sstream>
#include <stdexcept>

#include "tests/fake_cuda/driver.h"

namespace warpwatch::fake_cuda {
namespace {

using LaunchOptions = std::map<std::string, std::string>;

LaunchOptions ReadLaunchOptions(std::istream& words) {
  LaunchOptions options = {{"grid", "1,1,1"},      {"block", "32,1,1"},   {"dynamic-shared", "0"},
                           {"static-shared", "0"}, {"registers", "16"},   {"ns", "1000"},
                           {"count", "1"},         {"record", "timed"},   {"fault", "0"},
                           {"api", "runtime"},     {"runtime-error", "0"}};
  for (std::string word; words >> word;) {
    const std::size_t equals = word.find('=');
    options.at(word.substr(0, equals)) = word.substr(equals + 1);
  }
  return options;
}

CUresult Launch(const std::string& api, Kernel& kernel, const CUlaunchConfig& config,
                CUresult runtime_error) {
  CUfunction function = HandleOf(kernel);
  if (api == "runtime") {
    // cudaLaunchKernel calls cuLaunchKernel, unless it fails first, as when PTX does not compile.
    return CallApi(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000,
                   nullptr, &kernel, [&] {
                     if (runtime_error != CUDA_SUCCESS) return runtime_error;
                     return Launch("driver", kernel, config, CUDA_SUCCESS);
                   });
  }
  if (api == "driver") {
    return cuLaunchKernel(function, config.gridDimX, config.gridDimY, config.gridDimZ,
                          config.blockDimX, config.blockDimY, config.blockDimZ,
                          config.sharedMemBytes, nullptr, nullptr, nullptr);
  }
  if (api == "cooperative") {
    return cuLaunchCooperativeKernel(function, config.gridDimX, config.gridDimY, config.gridDimZ,
                                     config.blockDimX, config.blockDimY, config.blockDimZ,
                                     config.sharedMemBytes, nullptr, nullptr);
  }
  if (api == "ex") return cuLaunchKernelEx(&config, function, nullptr, nullptr);
  if (api == "ex-without-config") return cuLaunchKernelEx(nullptr, function, nullptr, nullptr);
  throw std::invalid_argument("unknown API: " + api);
}

CUresult RunLaunchStep(const std::string& name, const LaunchOptions& options) {
  static const std::map<std::string, RecordFate> kFates = {{"timed", RecordFate::kTimed},
                                                           {"untimed", RecordFate::kUntimed},
                                                           {"incomplete", RecordFate::kIncomplete},
                                                           {"dropped", RecordFate::kDropped},
                                                           {"lost", RecordFate::kLost}};
  const auto number = [&](const char* key) {
    return static_cast<unsigned>(std::stoul(options.at(key)));
  };
  Kernel kernel{.name = name,
                .registers = number("registers"),
                .static_shared_bytes = number("static-shared"),
                .duration_ns = std::stoull(options.at("ns")),
                .record = kFates.at(options.at("record")),
                .fault = static_cast<CUresult>(number("fault"))};
  CUlaunchConfig config{.sharedMemBytes = number("dynamic-shared")};
  std::sscanf(options.at("grid").c_str(), "%u,%u,%u", &config.gridDimX, &config.gridDimY,
              &config.gridDimZ);
  std::sscanf(options.at("block").c_str(), "%u,%u,%u", &config.blockDimX, &config.blockDimY,
              &config.blockDimZ);
  const auto runtime_error = static_cast<CUresult>(number("runtime-error"));
  CUresult result = CUDA_SUCCESS;
  for (unsigned left = number("count"); left > 0; --left) {
    result = Launch(options.at("api"), kernel, config, runtime_error);
  }
  return result;
}

void* LoadLibrary(const std::string& file) {
  void* library = dlopen(file.c_str(), RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  return library;
}

// Returns a CUresult or a CUptiResult. Both use 0 for success.
int RunStep(const std::string& step) {
  std::istringstream words(step);
  std::string verb;
  std::string operand;
  words >> verb >> operand;
  if (verb == "init") return cuInit(0);
  if (verb == "create-context") {
    CUcontext context = nullptr;
    return cuDevicePrimaryCtxRetain(&context, /*dev=*/0);
  }
  if (verb == "launch") return RunLaunchStep(operand, ReadLaunchOptions(words));
  if (verb == "synchronize") return cuStreamSynchronize(nullptr);
  if (verb == "memcpy") return cuMemcpyDtoH(nullptr, 0, 0);
  if (verb == "free") return cuMemFree(0);
  if (verb == "begin-capture") return cuStreamBeginCapture(nullptr, CU_STREAM_CAPTURE_MODE_GLOBAL);
  if (verb == "end-capture") return cuStreamEndCapture(nullptr, nullptr);
  if (verb == "launch-graph") return cuGraphLaunch(nullptr, nullptr);
  if (verb == "load") {
    LoadLibrary(operand);
    return 0;
  }
  if (verb == "subscribe") {
    void* subscribe = dlsym(LoadLibrary(operand), "cuptiSubscribe");
    CUpti_SubscriberHandle subscriber = nullptr;
    return reinterpret_cast<decltype(&cuptiSubscribe)>(subscribe)(&subscriber, nullptr, nullptr);
  }
  if (verb == "record-memcpy") {
    void* enable = dlsym(LoadLibrary(operand), "cuptiActivityEnable");
    return reinterpret_cast<decltype(&cuptiActivityEnable)>(enable)(CUPTI_ACTIVITY_KIND_MEMCPY);
  }
  if (verb == "fork") {
    if (fork() == 0) std::exit(0);
    wait(nullptr);
    return 0;
  }
  if (verb == "_exit") _exit(0);
  throw std::invalid_argument("unknown step: " + step);
}

}  // namespace
}  // namespace warpwatch::fake_cuda

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const int error = warpwatch::fake_cuda::RunStep(argv[i]);
    if (error != 0) std::fprintf(stderr, "%s: error %d\n", argv[i], error);
  }
}
