#include "worker/replayer/captured_launch.h"

#include <algorithm>
#include <span>

#include "worker/tracer/driver_api.h"

namespace warpwatch {
namespace {

// These tie a launch to other work, of which a replay has none.
bool ConcernsOtherWork(const CUlaunchAttribute& attribute) {
  return attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION ||
         attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
         attribute.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT;
}

// `extra` is a list of keys and values, which may give all arguments as one buffer.
std::string_view PackedArguments(void** extra) {
  const char* buffer = nullptr;
  std::size_t bytes = 0;
  for (; extra != nullptr && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = static_cast<const char*>(extra[1]);
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) bytes = *static_cast<std::size_t*>(extra[1]);
  }
  return {buffer, buffer != nullptr ? bytes : 0};
}

}  // namespace

template <class Parameters>
void CapturedLaunch::CopyCall(const Parameters& call) {
  function_ = call.f;
  config_ = {call.gridDimX,  call.gridDimY,  call.gridDimZ,       call.blockDimX,
             call.blockDimY, call.blockDimZ, call.sharedMemBytes, call.hStream};
  arguments_ = call.kernelParams;
}

std::optional<CapturedLaunch> CapturedLaunch::Of(const ApiCall& call) {
  CapturedLaunch launch;
  switch (call.id) {
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz: {
      const auto& plain = call.parameters<cuLaunchKernel_params>();
      launch.CopyCall(plain);
      launch.extra_ = plain.extra;
      launch.replaceable_ = const_cast<cuLaunchKernel_params*>(&plain);
      return launch;
    }
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz:
      launch.CopyCall(call.parameters<cuLaunchCooperativeKernel_params>());
      launch.attributes_.push_back({.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE});
      launch.attributes_[0].value.cooperative = 1;
      return launch;
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz: {
      const auto& extended = call.parameters<cuLaunchKernelEx_params>();
      if (extended.config == nullptr) return std::nullopt;
      launch.function_ = extended.f;
      launch.config_ = *extended.config;
      launch.arguments_ = extended.kernelParams;
      launch.extra_ = extended.extra;
      std::ranges::remove_copy_if(std::span(launch.config_.attrs, launch.config_.numAttrs),
                                  std::back_inserter(launch.attributes_), ConcernsOtherWork);
      return launch;
    }
    default:
      return std::nullopt;
  }
}

std::string_view CapturedLaunch::Argument(std::size_t position,
                                          const ParameterPlan& parameter) const {
  if (arguments_ != nullptr)
    return {static_cast<const char*>(arguments_[position]), parameter.bytes};
  const std::string_view packed = PackedArguments(extra_);
  if (parameter.offset + parameter.bytes > packed.size()) return {};
  return packed.substr(parameter.offset, parameter.bytes);
}

std::string CapturedLaunch::Signature(const std::vector<ParameterPlan>& parameters) const {
  std::string signature = std::to_string(reinterpret_cast<std::uintptr_t>(function_));
  for (const std::uint32_t dimension : shape()) signature += " " + std::to_string(dimension);
  signature += " ";
  for (std::size_t i = 0; i < parameters.size(); ++i) signature += Argument(i, parameters[i]);
  return signature;
}

CUresult CapturedLaunch::LaunchWith(CUfunction function) const {
  CUlaunchConfig config = config_;
  config.attrs = const_cast<CUlaunchAttribute*>(attributes_.data());
  config.numAttrs = attributes_.size();
  return Cuda().launch(&config, function, arguments_, extra_);
}

void CapturedLaunch::Skip(CUfunction nothing) const {
  *replaceable_ = {nothing, 1, 1, 1, 1, 1, 1, /*sharedMemBytes=*/0, stream()};
}

}  // namespace warpwatch
