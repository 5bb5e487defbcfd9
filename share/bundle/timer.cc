// Times a program's kernels from outside. The driver loads it through CUDA_INJECTION64_PATH, and at
// exit it appends "kernel NAME LAUNCHES NANOSECONDS" and "failed CALL ERROR" lines to $TIMER_FILE.

#include <cupti.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>

namespace {

struct Totals {
  std::mutex mutex;
  // Each kernel's number of launches, and their total time in nanoseconds.
  std::map<std::string, std::pair<unsigned long, unsigned long>> kernels;
  // The last error of each launch function.
  std::map<std::string, int> failures;
};

// Never destroyed, since records come until the very end.
Totals& totals = *new Totals;

void CUPTIAPI AllocateBuffer(uint8_t** buffer, size_t* size, size_t* max_records) {
  *size = 4 << 20;
  *buffer = static_cast<uint8_t*>(std::malloc(*size));
  *max_records = 0;
}

void CUPTIAPI ReadBuffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t size) {
  const std::lock_guard<std::mutex> lock(totals.mutex);
  for (CUpti_Activity* record = nullptr;
       cuptiActivityGetNextRecord(buffer, size, &record) == CUPTI_SUCCESS;) {
    const auto* kernel = reinterpret_cast<const CUpti_ActivityKernel9*>(record);
    if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || kernel->end <= kernel->start)
      continue;
    auto& total = totals.kernels[kernel->name];
    ++total.first;
    total.second += kernel->end - kernel->start;
  }
  std::free(buffer);
}

// Programs often ignore a launch's error.
void CUPTIAPI RecordFailedLaunch(void*, CUpti_CallbackDomain, CUpti_CallbackId, const void* data) {
  const auto* call = static_cast<const CUpti_CallbackData*>(data);
  if (call->callbackSite != CUPTI_API_EXIT) return;
  const int error = *static_cast<const int*>(call->functionReturnValue);
  const std::lock_guard<std::mutex> lock(totals.mutex);
  if (error != 0) totals.failures[call->functionName] = error;
}

void Finish() {
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  std::FILE* file = std::fopen(std::getenv("TIMER_FILE"), "a");
  if (file == nullptr) return;
  for (const auto& one : totals.kernels)
    std::fprintf(file, "kernel %s %lu %lu\n", one.first.c_str(), one.second.first,
                 one.second.second);
  for (const auto& one : totals.failures)
    std::fprintf(file, "failed %s with CUDA error %d\n", one.first.c_str(), one.second);
  std::fclose(file);
}

}  // namespace

extern "C" int InitializeInjection() {
  CUpti_SubscriberHandle subscriber = nullptr;
  cuptiSubscribe(&subscriber, RecordFailedLaunch, nullptr);
  for (const auto call :
       {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel}) {
    cuptiEnableCallback(/*enable=*/1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, call);
  }
  cuptiActivityRegisterCallbacks(AllocateBuffer, ReadBuffer);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  std::atexit(Finish);
  return 1;
}
