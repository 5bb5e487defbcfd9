// The library that the CUDA driver loads into a benchmark through CUDA_INJECTION64_PATH.
//
// It runs inside other people's programs, so it depends only on libc, exports one symbol, and loads
// the CUPTI that the worker names instead of linking to one. Kernel times come from CUPTI's
// activity records. A record cannot distinguish a rejected launch from a lost timestamp, so the
// tracer also checks the return codes of launch calls through CUPTI's callback API.

#include <cupti.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#include "worker/tracer/recorder.h"
#include "worker/tracer/sticky_errors.h"
#include "worker/tracer/trace_format.h"

namespace warpwatch {
namespace {

constexpr std::size_t kBufferBytes = 1 << 20;

// CUDA 12.0's version of the record. Later versions only append fields.
using KernelRecord = CUpti_ActivityKernel9;

// The CUPTI functions that the tracer calls.
struct CuptiApi {
  decltype(&cuptiActivityEnable) enable_activity;
  decltype(&cuptiActivityFlushAll) flush_all;
  decltype(&cuptiActivityGetNextRecord) get_next_record;
  decltype(&cuptiActivityGetNumDroppedRecords) get_dropped_records;
  decltype(&cuptiActivityRegisterCallbacks) register_buffer_callbacks;
  decltype(&cuptiEnableCallback) enable_callback;
  decltype(&cuptiGetCallbackName) get_callback_name;
  decltype(&cuptiGetResultString) get_result_string;
  decltype(&cuptiSubscribe) subscribe;
};

CuptiApi cupti;
// These two are never destroyed, because CUPTI's threads may call back while the process exits.
Recorder* recorder = nullptr;
const std::string* cupti_in_use = nullptr;
pid_t traced_pid = 0;
std::atomic<bool> uses_stream_capture = false;

bool Contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Returns the path of a loaded CUPTI library other than `excluded`, or "" if there is none.
std::string FindLoadedCupti(std::string_view excluded = "") {
  struct Search {
    std::string_view excluded;
    std::string found;
  } search{excluded};
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* data) {
        auto& state = *static_cast<Search*>(data);
        const std::string_view path = library->dlpi_name;
        if (Contains(path, "/libcupti.so") && path != state.excluded) state.found = path;
        return 0;
      },
      &search);
  return search.found;
}

// A library is loaded through a link, and only the name of the link's target has its full version.
std::string ResolveLinks(const std::string& path) {
  char target[PATH_MAX];
  return realpath(path.c_str(), target) != nullptr ? target : path;
}

bool LoadCupti(const char* path) {
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  const auto resolve = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    return function != nullptr;
  };
  if (library != nullptr && resolve(cupti.enable_activity, "cuptiActivityEnable") &&
      resolve(cupti.flush_all, "cuptiActivityFlushAll") &&
      resolve(cupti.get_next_record, "cuptiActivityGetNextRecord") &&
      resolve(cupti.get_dropped_records, "cuptiActivityGetNumDroppedRecords") &&
      resolve(cupti.register_buffer_callbacks, "cuptiActivityRegisterCallbacks") &&
      resolve(cupti.enable_callback, "cuptiEnableCallback") &&
      resolve(cupti.get_callback_name, "cuptiGetCallbackName") &&
      resolve(cupti.get_result_string, "cuptiGetResultString") &&
      resolve(cupti.subscribe, "cuptiSubscribe")) {
    return true;
  }
  recorder->WriteLine("error", dlerror());
  return false;
}

// Returns whether a CUPTI call succeeded, and writes the error to the trace if it did not.
bool CheckResult(CUptiResult result) {
  if (result == CUPTI_SUCCESS) return true;
  const char* text = "an unknown CUPTI error";
  cupti.get_result_string(result, &text);
  recorder->WriteLine("error", text);
  return false;
}

void CUPTIAPI OnBufferRequested(std::uint8_t** buffer, std::size_t* size,
                                std::size_t* max_records) {
  *buffer = static_cast<std::uint8_t*>(std::malloc(kBufferBytes));
  *size = *buffer != nullptr ? kBufferBytes : 0;
  *max_records = 0;  // As many as fit.
}

void RecordKernel(const KernelRecord& kernel) {
  if (kernel.start == 0 || kernel.end <= kernel.start || kernel.name == nullptr) {
    recorder->AddUntimed(1);
    return;
  }
  const Recorder::Shape shape = {static_cast<std::uint32_t>(kernel.gridX),
                                 static_cast<std::uint32_t>(kernel.gridY),
                                 static_cast<std::uint32_t>(kernel.gridZ),
                                 static_cast<std::uint32_t>(kernel.blockX),
                                 static_cast<std::uint32_t>(kernel.blockY),
                                 static_cast<std::uint32_t>(kernel.blockZ),
                                 static_cast<std::uint32_t>(kernel.dynamicSharedMemory)};
  recorder->AddLaunch(kernel.name, shape, kernel.registersPerThread, kernel.staticSharedMemory,
                      kernel.end - kernel.start);
}

void CUPTIAPI OnBufferCompleted(CUcontext context, std::uint32_t stream, std::uint8_t* buffer,
                                std::size_t /*size*/, std::size_t valid_bytes) {
  CUpti_Activity* record = nullptr;
  while (valid_bytes > 0 && cupti.get_next_record(buffer, valid_bytes, &record) == CUPTI_SUCCESS) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      RecordKernel(*reinterpret_cast<const KernelRecord*>(record));
    }
  }
  std::size_t dropped = 0;
  if (cupti.get_dropped_records(context, stream, &dropped) == CUPTI_SUCCESS) {
    recorder->AddUntimed(dropped);
  }
  std::free(buffer);
}

bool LaunchesKernel(std::string_view function) {
  return Contains(function, "Launch") && Contains(function, "Kernel");
}

// A graph's kernel can be rejected when it is added to the graph, or when the graph is launched.
bool LaunchesGraph(std::string_view function) {
  return Contains(function, "GraphLaunch") || Contains(function, "GraphAddKernelNode");
}

bool BeginsCapture(std::string_view function) { return Contains(function, "BeginCapture"); }

// These calls wait for kernels, so they are usually the first to return a sticky error.
bool WaitsForKernels(std::string_view function) {
  return Contains(function, "Synchronize") || function.starts_with("cuMemcpy") ||
         function.starts_with("cuMemFree");
}

// These calls fail if another program has the GPU to itself, or has most of its memory.
bool AcquiresResources(std::string_view function) {
  return function.starts_with("cuDevicePrimaryCtxRetain") || function.starts_with("cuCtxCreate") ||
         function.starts_with("cuMemAlloc") || function.starts_with("cuMemCreate");
}

// Only the driver's cuLaunchKernel and cuLaunchKernelEx families give a shape.
std::optional<Recorder::Shape> ShapeOf(const CUpti_CallbackData& call) {
  const auto to_shape = [](const auto& launch) {
    return Recorder::Shape{launch.gridDimX,      launch.gridDimY,  launch.gridDimZ,
                           launch.blockDimX,     launch.blockDimY, launch.blockDimZ,
                           launch.sharedMemBytes};
  };
  const std::string_view function = call.functionName;
  if (function.starts_with("cuLaunchKernelEx")) {
    const auto* config = static_cast<const cuLaunchKernelEx_params*>(call.functionParams)->config;
    if (config == nullptr) return std::nullopt;
    return to_shape(*config);
  }
  if (function.starts_with("cuLaunchKernel")) {
    return to_shape(*static_cast<const cuLaunchKernel_params*>(call.functionParams));
  }
  return std::nullopt;
}

void OnSuccessfulDriverCall(const char* function) {
  // A launch that is captured into a graph runs any number of times, or never. From the first
  // capture on, launch calls therefore do not predict the number of records.
  if (BeginsCapture(function)) uses_stream_capture = true;
  if (!uses_stream_capture && LaunchesKernel(function)) recorder->ExpectRecord();
}

// The recorder keeps the first rejection of each kernel. That is the driver call's, which has the
// shape, unless the runtime failed before it called the driver.
void OnFailedCall(const CUpti_CallbackData& call, int error) {
  if (error == CUDA_ERROR_DEVICE_UNAVAILABLE || error == CUDA_ERROR_OUT_OF_MEMORY)
    recorder->ReportDenial(error);
  if (FindStickyError(error) != nullptr) {
    recorder->ReportFault(error);
  } else if (LaunchesGraph(call.functionName)) {
    recorder->ReportRejectedLaunch(kUnknownKernelName, error, std::nullopt);
  } else if (LaunchesKernel(call.functionName)) {
    const bool has_name = call.symbolName != nullptr && *call.symbolName != '\0';
    const char* name = has_name ? call.symbolName : kUnknownKernelName;
    recorder->ReportRejectedLaunch(name, error, ShapeOf(call));
  }
}

void CUPTIAPI OnApiCall(void*, CUpti_CallbackDomain domain, CUpti_CallbackId, const void* data) {
  const auto& call = *static_cast<const CUpti_CallbackData*>(data);
  if (call.callbackSite != CUPTI_API_EXIT || call.functionReturnValue == nullptr) return;
  // CUresult and cudaError_t use the same numbers.
  const int error = *static_cast<const int*>(call.functionReturnValue);
  if (error != CUDA_SUCCESS) {
    OnFailedCall(call, error);
  } else if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
    OnSuccessfulDriverCall(call.functionName);
  }
}

bool NeedsCallback(CUpti_CallbackDomain domain, std::string_view function) {
  if (LaunchesKernel(function)) return true;
  return domain == CUPTI_CB_DOMAIN_DRIVER_API &&
         (WaitsForKernels(function) || BeginsCapture(function) || LaunchesGraph(function) ||
          AcquiresResources(function));
}

// Functions are selected by name, because each CUDA release adds callback IDs.
bool SubscribeToApiCalls() {
  constexpr CUpti_CallbackId kCallbackIdLimit = 2048;
  CUpti_SubscriberHandle subscriber = nullptr;
  if (!CheckResult(cupti.subscribe(&subscriber, OnApiCall, nullptr))) return false;
  for (const auto domain : {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API}) {
    for (CUpti_CallbackId id = 1; id < kCallbackIdLimit; ++id) {
      const char* name = nullptr;
      if (cupti.get_callback_name(domain, id, &name) != CUPTI_SUCCESS || name == nullptr) continue;
      if (NeedsCallback(domain, name)) cupti.enable_callback(/*enable=*/1, subscriber, domain, id);
    }
  }
  return true;
}

// CUDA_* variables can change a program's speed. Those that the worker sets are left out.
void RecordCudaVariables() {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (variable.starts_with("CUDA_") && !variable.starts_with("CUDA_INJECTION") &&
        !variable.starts_with("CUDA_VISIBLE_DEVICES")) {
      recorder->WriteLine("variable", *entry);
    }
  }
}

void FinishTracing() {
  if (getpid() != traced_pid) return;  // A forked child inherits this exit handler.
  cupti.flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  const std::string other_cupti = FindLoadedCupti(*cupti_in_use);
  if (!other_cupti.empty()) recorder->WriteLine("rival", other_cupti);
  recorder->Finish();
}

void StartTracing() {
  const char* folder = std::getenv(kTraceFolderVariable);
  const char* worker_cupti = std::getenv(kCuptiVariable);
  if (recorder != nullptr || folder == nullptr || worker_cupti == nullptr) return;
  std::string path = std::string(folder) + "/trace.XXXXXX";
  std::FILE* file = fdopen(mkostemp(path.data(), O_CLOEXEC), "w");
  if (file == nullptr) return;
  recorder = new Recorder(file);
  traced_pid = getpid();
  RecordCudaVariables();
  // Two copies of CUPTI cannot work in one process, and many programs load a copy that they never
  // use. If the program has loaded one, the tracer uses that copy.
  const std::string program_cupti = FindLoadedCupti();
  if (!program_cupti.empty()) recorder->WriteLine("cupti", ResolveLinks(program_cupti));
  cupti_in_use = new std::string(program_cupti.empty() ? worker_cupti : program_cupti);
  if (LoadCupti(cupti_in_use->c_str()) && SubscribeToApiCalls() &&
      CheckResult(cupti.register_buffer_callbacks(OnBufferRequested, OnBufferCompleted)) &&
      CheckResult(cupti.enable_activity(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))) {
    std::atexit(FinishTracing);
  }
}

}  // namespace
}  // namespace warpwatch

// The driver calls this function from cuInit. A nonzero result means success.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  warpwatch::StartTracing();
  return 1;
}
