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
// These steps work on data, with the kernels that modules.cc describes:
//
//   module FILE            loads the module whose kernels later steps run
//   allocate NAME BYTES [managed|pooled|pinned|pageable]
//   clear NAME             sets the memory to zero
//   set-global NAME VALUE
//   run KERNEL NAME [KEY=VALUE]...   the keys are those of `launch`, and `elements` and `work`
//   expect NAME VALUE      exits with status 1 unless that is the memory's first int
//   count KERNEL           prints how often the kernel has run
//   push NAME, pop, start-profiler, stop-profiler, sleep MILLISECONDS
//
// It prints each error and still exits with status 0, as many benchmarks do.

#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <optional>
#include <sstream>
#include <stdexcept>

#include "tests/fake_cuda/driver.h"

namespace warpwatch::fake_cuda {
namespace {

using LaunchOptions = std::map<std::string, std::string>;

LaunchOptions ReadLaunchOptions(std::istream& words) {
  LaunchOptions options = {{"grid", "1,1,1"},      {"block", "32,1,1"},    {"dynamic-shared", "0"},
                           {"static-shared", "0"}, {"registers", "16"},    {"ns", "1000"},
                           {"count", "1"},         {"record", "timed"},    {"fault", "0"},
                           {"api", "runtime"},     {"runtime-error", "0"}, {"elements", "16"},
                           {"work", "1"}};
  for (std::string word; words >> word;) {
    const std::size_t equals = word.find('=');
    options.at(word.substr(0, equals)) = word.substr(equals + 1);
  }
  return options;
}

CUresult Launch(const std::string& api, Kernel& kernel, const CUlaunchConfig& config,
                CUresult runtime_error, void** arguments) {
  CUfunction function = HandleOf(kernel);
  if (api == "runtime") {
    // cudaLaunchKernel calls cuLaunchKernel, unless it fails first, as when PTX does not compile.
    return CallApi(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000,
                   nullptr, &kernel, [&] {
                     if (runtime_error != CUDA_SUCCESS) return runtime_error;
                     return Launch("driver", kernel, config, CUDA_SUCCESS, arguments);
                   });
  }
  if (api == "driver") {
    return cuLaunchKernel(function, config.gridDimX, config.gridDimY, config.gridDimZ,
                          config.blockDimX, config.blockDimY, config.blockDimZ,
                          config.sharedMemBytes, nullptr, arguments, nullptr);
  }
  if (api == "cooperative") {
    return cuLaunchCooperativeKernel(function, config.gridDimX, config.gridDimY, config.gridDimZ,
                                     config.blockDimX, config.blockDimY, config.blockDimZ,
                                     config.sharedMemBytes, nullptr, arguments);
  }
  if (api == "ex") return cuLaunchKernelEx(&config, function, arguments, nullptr);
  if (api == "ex-without-config") return cuLaunchKernelEx(nullptr, function, nullptr, nullptr);
  throw std::invalid_argument("unknown API: " + api);
}

CUresult LaunchRepeatedly(Kernel& kernel, const LaunchOptions& options, void** arguments) {
  CUlaunchConfig config{.sharedMemBytes =
                            static_cast<unsigned>(std::stoul(options.at("dynamic-shared")))};
  std::sscanf(options.at("grid").c_str(), "%u,%u,%u", &config.gridDimX, &config.gridDimY,
              &config.gridDimZ);
  std::sscanf(options.at("block").c_str(), "%u,%u,%u", &config.blockDimX, &config.blockDimY,
              &config.blockDimZ);
  const auto runtime_error = static_cast<CUresult>(std::stoi(options.at("runtime-error")));
  CUresult result = CUDA_SUCCESS;
  for (int left = std::stoi(options.at("count")); left > 0; --left)
    result = Launch(options.at("api"), kernel, config, runtime_error, arguments);
  return result;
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
  return LaunchRepeatedly(kernel, options, /*arguments=*/nullptr);
}

class DataSteps {
 public:
  // No value if the step is of another kind.
  std::optional<int> Run(const std::string& verb, const std::string& operand, std::istream& words) {
    if (verb == "module") {
      const std::string image = (std::ostringstream() << std::ifstream(operand).rdbuf()).str();
      return cuModuleLoadData(&module_, image.c_str());
    }
    if (verb == "allocate") return Allocate(operand, words);
    if (verb == "clear") return cuMemsetD8(memory_.at(operand), 0, sizes_.at(operand));
    if (verb == "run") return RunKernel(operand, words);
    if (verb == "count") {
      std::printf("%s ran %d times\n", operand.c_str(), Executions()[operand]);
      return 0;
    }
    if (verb != "set-global" && verb != "expect") return std::nullopt;
    int value = 0;
    words >> value;
    CUdeviceptr global = 0;
    std::size_t bytes = 0;
    if (verb == "set-global") {
      cuModuleGetGlobal(&global, &bytes, module_, operand.c_str());
      return cuMemcpyHtoD(global, &value, sizeof value);
    }
    int found = 0;
    cuMemcpyDtoH(&found, memory_.at(operand), sizeof found);
    if (found == value) return 0;
    std::printf("%s is %d and not %d\n", operand.c_str(), found, value);
    std::exit(1);
  }

 private:
  int Allocate(const std::string& name, std::istream& words) {
    std::string kind;
    words >> sizes_[name] >> kind;
    const std::size_t bytes = sizes_[name];
    CUdeviceptr& address = memory_[name];
    if (kind == "managed") return cuMemAllocManaged(&address, bytes, CU_MEM_ATTACH_GLOBAL);
    if (kind == "pooled") return cuMemAllocAsync(&address, bytes, nullptr);
    if (kind == "pinned") return cuMemAllocHost(reinterpret_cast<void**>(&address), bytes);
    if (kind != "pageable") return cuMemAlloc(&address, bytes);
    address = reinterpret_cast<CUdeviceptr>(std::calloc(bytes, 1));
    return 0;
  }

  int RunKernel(const std::string& name, std::istream& words) {
    std::string data;
    words >> data;
    const LaunchOptions options = ReadLaunchOptions(words);
    CUfunction function = nullptr;
    cuModuleGetFunction(&function, module_, name.c_str());
    cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                       std::stoi(options.at("dynamic-shared")));
    int elements = std::stoi(options.at("elements"));
    int work = std::stoi(options.at("work"));
    void* arguments[] = {&memory_.at(data), &elements, &work};
    return LaunchRepeatedly(*reinterpret_cast<Kernel*>(function), options, arguments);
  }

  CUmodule module_ = nullptr;
  std::map<std::string, CUdeviceptr> memory_;
  std::map<std::string, std::size_t> sizes_;
};

std::optional<int> RunRangeStep(const std::string& verb, const std::string& operand) {
  const auto call_profiler = [](CUpti_CallbackId id) {
    return CallDriver(id, nullptr, nullptr, [] { return CUDA_SUCCESS; });
  };
  if (verb == "start-profiler") return call_profiler(CUPTI_DRIVER_TRACE_CBID_cuProfilerStart);
  if (verb == "stop-profiler") return call_profiler(CUPTI_DRIVER_TRACE_CBID_cuProfilerStop);
  if (verb == "sleep") return usleep(1000 * std::stoi(operand));
  if (verb != "push" && verb != "pop") return std::nullopt;
  if (verb == "push") nvtxRangePushA(operand.c_str());
  if (verb == "pop") nvtxRangePop();
  return 0;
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
  static DataSteps data_steps;
  if (const auto result = data_steps.Run(verb, operand, words)) return *result;
  if (const auto result = RunRangeStep(verb, operand)) return *result;
  if (verb == "init") return cuInit(0);
  if (verb == "create-context") {
    CUcontext context = nullptr;
    const CUresult error = cuDevicePrimaryCtxRetain(&context, /*dev=*/0);
    return error != CUDA_SUCCESS ? error : cuCtxSetCurrent(context);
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
