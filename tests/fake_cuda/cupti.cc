// A fake libcupti.so.13, with the parts of the callback and activity APIs that the tracer uses, as
// cupti_callbacks.h and cupti_activity.h specify them.
//
//   FAKE_CUPTI_FAILING_FUNCTION   the set-up function that returns CUPTI_ERROR_NOT_INITIALIZED

#include <cstdlib>
#include <map>
#include <set>
#include <thread>
#include <utility>

#include "tests/fake_cuda/driver.h"

namespace warpwatch::fake_cuda {
namespace {

// The tracer reads records as CUpti_ActivityKernel9, and must understand later versions too.
#if CUPTI_API_VERSION >= 130000
using KernelRecord = CUpti_ActivityKernel10;
#else
using KernelRecord = CUpti_ActivityKernel9;
#endif

// A record of any kind takes this much of a buffer.
constexpr std::size_t kRecordBytes = sizeof(KernelRecord);
constexpr std::uint64_t kLaunchGapNs = 5000;

using ApiFunction = std::pair<CUpti_CallbackDomain, CUpti_CallbackId>;

#define DRIVER_FUNCTION(name) {{CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name}, #name}
const std::map<ApiFunction, const char*> kFunctionNames = {
    DRIVER_FUNCTION(cuDevicePrimaryCtxRetain),
    DRIVER_FUNCTION(cuGraphLaunch),
    DRIVER_FUNCTION(cuLaunchCooperativeKernel),
    DRIVER_FUNCTION(cuLaunchKernel),
    DRIVER_FUNCTION(cuLaunchKernelEx),
    DRIVER_FUNCTION(cuMemAllocAsync),
    DRIVER_FUNCTION(cuMemAllocManaged),
    DRIVER_FUNCTION(cuMemAlloc_v2),
    DRIVER_FUNCTION(cuMemFree_v2),
    DRIVER_FUNCTION(cuMemcpyDtoH_v2),
    DRIVER_FUNCTION(cuMemsetD8_v2),
    DRIVER_FUNCTION(cuModuleGetFunction),
    DRIVER_FUNCTION(cuModuleLoadData),
    DRIVER_FUNCTION(cuProfilerStart),
    DRIVER_FUNCTION(cuProfilerStop),
    DRIVER_FUNCTION(cuStreamBeginCapture_v2),
    DRIVER_FUNCTION(cuStreamEndCapture),
    DRIVER_FUNCTION(cuStreamSynchronize),
    {{CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000},
     "cudaLaunchKernel_v7000"}};
#undef DRIVER_FUNCTION

struct Buffer {
  std::uint8_t* bytes = nullptr;
  std::size_t size = 0;
  std::size_t max_records = 0;
  std::size_t records = 0;
  bool has_incomplete_record = false;
};

struct Cupti {
  CUpti_CallbackFunc callback = nullptr;
  void* callback_data = nullptr;
  std::set<ApiFunction> enabled_callbacks;

  CUpti_BuffersCallbackRequestFunc request_buffer = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete_buffer = nullptr;
  Buffer buffer;
  std::size_t dropped_records = 0;
  // Records point to these strings, which live as long as the library does.
  std::set<std::string> kernel_names;
  // Real timestamps count nanoseconds since 1970, so they fit neither 32 bits nor a double.
  std::uint64_t now_ns = 1'800'000'000'000'000'001;
} cupti;

bool ShouldFail(std::string_view function) {
  const char* failing = std::getenv("FAKE_CUPTI_FAILING_FUNCTION");
  return failing != nullptr && function == failing;
}

void DeliverBuffer() {
  const Buffer buffer = std::exchange(cupti.buffer, {});
  if (buffer.bytes == nullptr) return;
  cupti.complete_buffer(nullptr, 0, buffer.bytes, buffer.size, buffer.records * kRecordBytes);
}

void Append(const KernelRecord& record) {
  if (cupti.request_buffer == nullptr) return;
  Buffer& buffer = cupti.buffer;
  if (buffer.bytes == nullptr)
    cupti.request_buffer(&buffer.bytes, &buffer.size, &buffer.max_records);
  if (buffer.bytes == nullptr || buffer.size < kRecordBytes) {
    ++cupti.dropped_records;
    return;
  }
  reinterpret_cast<KernelRecord*>(buffer.bytes)[buffer.records] = record;
  ++buffer.records;
  buffer.has_incomplete_record |= record.start != 0 && record.end == 0;
  if (buffer.records == buffer.max_records || buffer.records == buffer.size / kRecordBytes) {
    // CUPTI delivers full buffers from a thread of its own.
    std::thread(DeliverBuffer).join();
  }
}

void OnKernel(const Kernel& kernel, const Execution& execution) {
  const CUlaunchConfig& config = execution.config;
  if (kernel.record == RecordFate::kLost) return;
  if (kernel.record == RecordFate::kDropped) {
    ++cupti.dropped_records;
    return;
  }
  KernelRecord record{};
  record.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  record.name = cupti.kernel_names.insert(kernel.name).first->c_str();
  record.correlationId = execution.correlation_id;
  record.graphNodeId = execution.in_graph ? 1 : 0;
  record.gridX = static_cast<std::int32_t>(config.gridDimX);
  record.gridY = static_cast<std::int32_t>(config.gridDimY);
  record.gridZ = static_cast<std::int32_t>(config.gridDimZ);
  record.blockX = static_cast<std::int32_t>(config.blockDimX);
  record.blockY = static_cast<std::int32_t>(config.blockDimY);
  record.blockZ = static_cast<std::int32_t>(config.blockDimZ);
  record.dynamicSharedMemory = static_cast<std::int32_t>(config.sharedMemBytes);
  record.staticSharedMemory = static_cast<std::int32_t>(kernel.static_shared_bytes);
  record.registersPerThread = static_cast<std::uint16_t>(kernel.registers);
  if (kernel.record != RecordFate::kUntimed) record.start = cupti.now_ns;
  if (kernel.record == RecordFate::kTimed) record.end = cupti.now_ns + kernel.duration_ns;
  cupti.now_ns += kernel.duration_ns + kLaunchGapNs;
  Append(record);
}

void OnMemcpy() { Append({.kind = CUPTI_ACTIVITY_KIND_MEMCPY}); }

void OnApiCall(CUpti_CallbackDomain domain, CUpti_CallbackId id, CUpti_CallbackData call) {
  if (!cupti.enabled_callbacks.contains({domain, id})) return;
  call.functionName = kFunctionNames.at({domain, id});
  cupti.callback(cupti.callback_data, domain, id, &call);
}

void OnModule(std::string_view cubin) {
  CUpti_ModuleResourceData module{.cubinSize = cubin.size(), .pCubin = cubin.data()};
  const CUpti_ResourceData resource{.resourceDescriptor = &module};
  cupti.callback(cupti.callback_data, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED,
                 &resource);
}

CUpti_SubscriberHandle Subscriber() { return reinterpret_cast<CUpti_SubscriberHandle>(&cupti); }

}  // namespace

// With C linkage, these define the functions that cupti.h declares outside the namespace.
extern "C" {

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  switch (result) {
    case CUPTI_ERROR_NOT_INITIALIZED:
      *text = "CUPTI_ERROR_NOT_INITIALIZED";
      return CUPTI_SUCCESS;
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
      *text = "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED";
      return CUPTI_SUCCESS;
    default:
      return CUPTI_ERROR_INVALID_PARAMETER;
  }
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc callback,
                           void* data) {
  if (ShouldFail(__func__)) return CUPTI_ERROR_NOT_INITIALIZED;
  if (subscriber == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  if (Hooks().on_api_call != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  Hooks().on_api_call = OnApiCall;
  cupti.callback = callback;
  cupti.callback_data = data;
  *subscriber = Subscriber();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, std::uint32_t id, const char** name) {
  const auto function = kFunctionNames.find({domain, id});
  *name = function != kFunctionNames.end() ? function->second : nullptr;
  return *name != nullptr ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiEnableCallback(std::uint32_t enable, CUpti_SubscriberHandle subscriber,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE && id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    Hooks().on_module = OnModule;
    return CUPTI_SUCCESS;
  }
  if (subscriber != Subscriber() || !kFunctionNames.contains({domain, id})) {
    return CUPTI_ERROR_INVALID_PARAMETER;
  }
  if (enable != 0) {
    cupti.enabled_callbacks.insert({domain, id});
  } else {
    cupti.enabled_callbacks.erase({domain, id});
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  if (ShouldFail(__func__)) return CUPTI_ERROR_NOT_INITIALIZED;
  if (request == nullptr || complete == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  cupti.request_buffer = request;
  cupti.complete_buffer = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  if (ShouldFail(__func__)) return CUPTI_ERROR_NOT_INITIALIZED;
  if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) Hooks().on_kernel = OnKernel;
  if (kind == CUPTI_ACTIVITY_KIND_MEMCPY) Hooks().on_memcpy = OnMemcpy;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(std::uint32_t flags) {
  if (cupti.complete_buffer == nullptr) return CUPTI_ERROR_INVALID_OPERATION;
  const bool forced = (flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) != 0;
  if (forced || !cupti.buffer.has_incomplete_record) DeliverBuffer();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(std::uint8_t* buffer, std::size_t valid_bytes,
                                       CUpti_Activity** record) {
  if (buffer == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  std::uint8_t* next = buffer;
  if (*record != nullptr) next = reinterpret_cast<std::uint8_t*>(*record) + kRecordBytes;
  if (next >= buffer + valid_bytes) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, std::uint32_t, std::size_t* dropped) {
  if (dropped == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  *dropped = std::exchange(cupti.dropped_records, 0);
  return CUPTI_SUCCESS;
}

}  // extern "C"
}  // namespace warpwatch::fake_cuda
