// A fake libcuda.so.1 with one context, one stream and one graph. Kernels take no real time.
// memory.cc and modules.cc have the rest of it.
//
// The driver's version comes from the name of its file, so a renamed copy acts as a
// forward-compatibility package. It obeys CUDA_INJECTION64_PATH, CUDA_VISIBLE_DEVICES (UUIDs only)
// and these variables:
//
//   FAKE_CUDA_CONTEXT_ERROR the result of cuDevicePrimaryCtxRetain
//   FAKE_CUDA_SYNC_ERROR    the result of cuStreamSynchronize on the first physical GPU
//   FAKE_CUDA_MIG           if set, the first physical GPU is a MIG instance

#include "tests/fake_cuda/driver.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <list>
#include <vector>

#include "tests/fake_cuda/machine.h"

namespace warpwatch::fake_cuda {
namespace {

constexpr unsigned kMaxThreadsPerBlock = 1024;
constexpr unsigned kMaxRegistersPerBlock = 65536;

struct GraphNode {
  Kernel kernel;
  CUlaunchConfig config;
};

struct Driver {
  std::vector<const Device*> visible_devices;
  CUcontext current_context = nullptr;
  CUresult sticky_error = CUDA_SUCCESS;
  bool hung = false;
  std::uint32_t correlation_id = 0;
  bool capturing = false;
  std::vector<GraphNode> graph;
  // The sum of the kernels' durations, and its value when each event was recorded.
  std::uint64_t clock_ns = 0;
  std::list<std::uint64_t> events;
} driver;

// 580 for libcuda.so.580.178.04.
int DriverBranch() {
  Dl_info library{};
  dladdr(&driver, &library);
  const std::string name = std::filesystem::canonical(library.dli_fname).filename();
  return std::stoi(name.substr(std::string_view("libcuda.so.").size()));
}

void LoadInjectionLibrary() {
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  if (path == nullptr) return;
  void* library = dlopen(path, RTLD_NOW);
  void* initialize = library != nullptr ? dlsym(library, "InitializeInjection") : nullptr;
  if (initialize == nullptr || reinterpret_cast<int (*)()>(initialize)() == 0) {
    std::fprintf(stderr, "the injection library %s did not initialize\n", path);
  }
}

void ReportKernel(Kernel kernel, const CUlaunchConfig& config, RecordFate record,
                  bool in_graph = false) {
  kernel.record = record;
  if (Hooks().on_kernel != nullptr)
    Hooks().on_kernel(kernel, {config, driver.correlation_id, in_graph});
}

// Launches are asynchronous, so a kernel's fault is reported by later calls only. A graph's kernels
// have no arguments.
void Execute(Kernel kernel, const CUlaunchConfig& config, void** arguments, bool in_graph) {
  ++Executions()[kernel.name];
  if (kernel.fault != CUDA_SUCCESS) driver.sticky_error = kernel.fault;
  driver.hung |= kernel.hangs;
  if (kernel.body && arguments != nullptr) kernel.duration_ns *= kernel.body(arguments);
  driver.clock_ns += kernel.duration_ns;
  ReportKernel(kernel, config, kernel.fault == CUDA_SUCCESS ? kernel.record : RecordFate::kUntimed,
               in_graph);
}

CUresult CheckResources(const Kernel& kernel, const CUlaunchConfig& config) {
  const unsigned threads = config.blockDimX * config.blockDimY * config.blockDimZ;
  if (threads > kMaxThreadsPerBlock) return CUDA_ERROR_INVALID_VALUE;
  if (static_cast<int>(config.sharedMemBytes) > kernel.max_dynamic_shared_bytes)
    return CUDA_ERROR_INVALID_VALUE;
  if (threads * kernel.registers > kMaxRegistersPerBlock) return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  return CUDA_SUCCESS;
}

// `function`, `config` and `arguments` are read after the entry callback, which may change them.
CUresult Launch(CUpti_CallbackId id, const void* parameters, const CUfunction& function,
                const std::function<const CUlaunchConfig*()>& config_of, void** const& arguments) {
  return CallDriver(id, parameters, reinterpret_cast<const Kernel*>(function), [&] {
    const auto& kernel = *reinterpret_cast<const Kernel*>(function);
    const CUlaunchConfig* config = config_of();
    if (config == nullptr) return CUDA_ERROR_INVALID_VALUE;
    const CUresult result = CheckResources(kernel, *config);
    if (result != CUDA_SUCCESS) {
      // As on an H200, where a rejected launch leaves a record with a duration of 0.
      ReportKernel(kernel, *config, RecordFate::kUntimed);
    } else if (driver.capturing) {
      driver.graph.push_back({kernel, *config});
    } else {
      Execute(kernel, *config, arguments, /*in_graph=*/false);
    }
    return result;
  });
}

// `Parameters` are those of cuLaunchKernel or cuLaunchCooperativeKernel.
template <class Parameters>
CUresult LaunchPlainly(CUpti_CallbackId id, Parameters call) {
  CUlaunchConfig config{};
  const auto config_of = [&] {
    config = {call.gridDimX,  call.gridDimY,  call.gridDimZ,      call.blockDimX,
              call.blockDimY, call.blockDimZ, call.sharedMemBytes};
    return &config;
  };
  return Launch(id, &call, call.f, config_of, call.kernelParams);
}

CUresult ErrorFromVariable(const char* name) {
  return static_cast<CUresult>(IntegerVariable(name).value_or(CUDA_SUCCESS));
}

}  // namespace

CuptiHooks& Hooks() {
  static CuptiHooks hooks;
  return hooks;
}

std::map<std::string, int>& Executions() {
  static std::map<std::string, int> executions;
  return executions;
}

CUresult CallDriver(CUpti_CallbackId id, const void* parameters, const Kernel* kernel,
                    const std::function<CUresult()>& body) {
  return CallApi(CUPTI_CB_DOMAIN_DRIVER_API, id, parameters, kernel, [&] {
    return driver.sticky_error != CUDA_SUCCESS ? driver.sticky_error : body();
  });
}

CUresult CallApi(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* parameters,
                 const Kernel* kernel, const std::function<CUresult()>& body) {
  if (Hooks().on_api_call == nullptr) return body();
  CUresult result = CUDA_SUCCESS;
  CUpti_CallbackData call{.callbackSite = CUPTI_API_ENTER,
                          .functionParams = parameters,
                          .functionReturnValue = &result,
                          .symbolName = kernel != nullptr ? kernel->name.c_str() : nullptr,
                          .context = reinterpret_cast<CUcontext>(&driver),
                          .correlationId = ++driver.correlation_id};
  Hooks().on_api_call(domain, id, call);
  result = body();
  call.callbackSite = CUPTI_API_EXIT;
  Hooks().on_api_call(domain, id, call);
  return result;
}

// With C linkage, these define the functions that cuda.h declares outside the namespace.
extern "C" {

CUresult cuInit(unsigned) {
  if (!driver.visible_devices.empty()) return CUDA_SUCCESS;
  if (DriverBranch() < std::atoi(kKernelModuleVersion)) return CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  for (const Device& device : kDevices) {
    if (visible == nullptr || std::string_view(visible).find(device.uuid) != std::string::npos) {
      driver.visible_devices.push_back(&device);
    }
  }
  if (driver.visible_devices.empty()) return CUDA_ERROR_NO_DEVICE;
  LoadInjectionLibrary();
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  *text = error == CUDA_ERROR_NO_DEVICE ? "no CUDA-capable device is detected" : nullptr;
  return *text != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDriverGetVersion(int* version) {
  constexpr int kFirstBranchOfCuda13_2 = 595;
  *version = DriverBranch() >= kFirstBranchOfCuda13_2 ? 13020 : 13000;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  if (driver.visible_devices.empty()) return CUDA_ERROR_NOT_INITIALIZED;
  *count = static_cast<int>(driver.visible_devices.size());
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  if (ordinal >= std::ssize(driver.visible_devices)) return CUDA_ERROR_INVALID_DEVICE;
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice ordinal) {
  const Device* device = driver.visible_devices.at(ordinal);
  const bool is_mig = device == kDevices.data() && std::getenv("FAKE_CUDA_MIG") != nullptr;
  std::snprintf(name, length, "%s%s", device->name, is_mig ? " MIG 1g.18gb" : "");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice ordinal) {
  std::string digits = driver.visible_devices.at(ordinal)->uuid + std::string_view("GPU").size();
  std::erase(digits, '-');
  for (std::size_t i = 0; i < sizeof uuid->bytes; ++i) {
    uuid->bytes[i] = static_cast<char>(std::stoi(digits.substr(2 * i, 2), nullptr, 16));
  }
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice ordinal) {
  const Device& device = *driver.visible_devices.at(ordinal);
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      *value = device.capability_major;
      return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      *value = device.capability_minor;
      return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      *value = device.multiprocessors;
      return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      *value = 227 << 10;
      return CUDA_SUCCESS;
    default:
      return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  *context = reinterpret_cast<CUcontext>(&driver);
  const cuDevicePrimaryCtxRetain_params parameters{context, device};
  return CallDriver(CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxRetain, &parameters, nullptr,
                    [] { return ErrorFromVariable("FAKE_CUDA_CONTEXT_ERROR"); });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  driver.current_context = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  *device = 0;
  return driver.current_context != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxSynchronize() {
  while (driver.hung) pause();
  return driver.capturing ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : driver.sticky_error;
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  *event = reinterpret_cast<CUevent>(&driver.events.emplace_back());
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream) {
  *reinterpret_cast<std::uint64_t*>(event) = driver.clock_ns;
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent) { return cuCtxSynchronize(); }

// The header renames this function to a later version.
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  const auto time_of = [](CUevent event) { return *reinterpret_cast<std::uint64_t*>(event); };
  *milliseconds = static_cast<float>(time_of(end) - time_of(start)) / 1e6F;
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  *stream = nullptr;
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  const cuStreamSynchronize_params parameters{stream};
  return CallDriver(CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize, &parameters, nullptr, [] {
    if (driver.visible_devices.at(0) != kDevices.data()) return CUDA_SUCCESS;
    return ErrorFromVariable("FAKE_CUDA_SYNC_ERROR");
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void**) {
  return LaunchPlainly(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
                       cuLaunchKernel_params{function, grid_x, grid_y, grid_z, block_x, block_y,
                                             block_z, shared_bytes, stream, arguments});
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void** arguments) {
  return LaunchPlainly(
      CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel,
      cuLaunchCooperativeKernel_params{function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                       shared_bytes, stream, arguments});
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void**) {
  const cuLaunchKernelEx_params parameters{config, function, arguments};
  return Launch(
      CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, &parameters, function, [&] { return config; },
      arguments);
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  const cuStreamBeginCapture_v2_params parameters{stream, mode};
  return CallDriver(CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2, &parameters, nullptr, [] {
    driver.capturing = true;
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamEndCapture(CUstream, CUgraph*) {
  return CallDriver(CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture, nullptr, nullptr, [] {
    driver.capturing = false;
    return CUDA_SUCCESS;
  });
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  const cuGraphLaunch_params parameters{graph, stream};
  return CallDriver(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, &parameters, nullptr, [] {
    if (driver.graph.empty()) return CUDA_ERROR_INVALID_VALUE;
    for (const GraphNode& node : driver.graph)
      Execute(node.kernel, node.config, nullptr, /*in_graph=*/true);
    return CUDA_SUCCESS;
  });
}

}  // extern "C"
}  // namespace warpwatch::fake_cuda
