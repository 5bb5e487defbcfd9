// The CUPTI functions that the tracer calls. It loads the CUPTI that the worker names, instead of
// linking to one.
#pragma once

#include <cupti.h>

#include <string>
#include <string_view>

namespace warpwatch {

// CUDA 12.0's version of the record. Later versions only append fields.
using KernelRecord = CUpti_ActivityKernel9;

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

// Its functions are null until LoadCupti has succeeded.
const CuptiApi& Cupti();

// If this returns false, dlerror says why.
bool LoadCupti(const std::string& path);

// Returns the path of a loaded CUPTI library other than `excluded`, or "" if there is none.
std::string FindLoadedCupti(std::string_view excluded = "");

}  // namespace warpwatch
