#include "worker/tracer/launch_collector.h"

#include "worker/tracer/sticky_errors.h"
#include "worker/tracer/trace_format.h"

namespace warpwatch {
namespace {

// A graph's kernel can be rejected when it is added to the graph, or when the graph is launched.
bool LaunchesGraph(std::string_view function) {
  return Contains(function, "GraphLaunch") || Contains(function, "GraphAddKernelNode");
}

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
std::optional<Shape> ShapeOfCall(const ApiCall& call) {
  const std::string_view function = call.functionName;
  if (function.starts_with("cuLaunchKernelEx")) {
    const CUlaunchConfig* config = call.parameters<cuLaunchKernelEx_params>().config;
    if (config == nullptr) return std::nullopt;
    return ShapeOf(*config);
  }
  if (function.starts_with("cuLaunchKernel"))
    return ShapeOf(call.parameters<cuLaunchKernel_params>());
  return std::nullopt;
}

}  // namespace

bool LaunchCollector::Wants(bool is_driver, std::string_view function) const {
  if (LaunchesKernel(function)) return true;
  return is_driver && (WaitsForKernels(function) || BeginsCapture(function) ||
                       LaunchesGraph(function) || AcquiresResources(function));
}

void LaunchCollector::OnExit(const ApiCall& call, int error) {
  if (error != CUDA_SUCCESS) {
    OnFailedCall(call, error);
  } else if (call.is_driver) {
    // A launch that is captured into a graph runs any number of times, or never. From the first
    // capture on, launch calls therefore do not predict the number of records.
    if (BeginsCapture(call.functionName)) uses_stream_capture_ = true;
    if (LaunchesKernel(call.functionName) || LaunchesGraph(call.functionName))
      recorder_.ReportLaunching();
    if (!uses_stream_capture_ && LaunchesKernel(call.functionName)) recorder_.ExpectRecord();
  }
}

// The recorder keeps the first rejection of each kernel. That is the driver call's, which has the
// shape, unless the runtime failed before it called the driver.
void LaunchCollector::OnFailedCall(const ApiCall& call, int error) {
  if (error == CUDA_ERROR_DEVICE_UNAVAILABLE || error == CUDA_ERROR_OUT_OF_MEMORY)
    recorder_.ReportDenial(error);
  if (FindStickyError(error) != nullptr) {
    recorder_.ReportFault(error);
  } else if (LaunchesGraph(call.functionName)) {
    recorder_.ReportRejectedLaunch(kUnknownKernelName, error, std::nullopt);
  } else if (LaunchesKernel(call.functionName)) {
    const std::string name = modules_.NameOf(call);
    recorder_.ReportRejectedLaunch(name.empty() ? kUnknownKernelName : name, error,
                                   ShapeOfCall(call));
  }
}

void LaunchCollector::OnKernel(const KernelRecord& kernel) {
  if (kernel.start == 0 || kernel.end <= kernel.start || kernel.name == nullptr) {
    recorder_.AddUntimed(1);
    return;
  }
  const Shape shape = {static_cast<std::uint32_t>(kernel.gridX),
                       static_cast<std::uint32_t>(kernel.gridY),
                       static_cast<std::uint32_t>(kernel.gridZ),
                       static_cast<std::uint32_t>(kernel.blockX),
                       static_cast<std::uint32_t>(kernel.blockY),
                       static_cast<std::uint32_t>(kernel.blockZ),
                       static_cast<std::uint32_t>(kernel.dynamicSharedMemory)};
  recorder_.AddLaunch(modules_.NameOf(kernel), shape, kernel.registersPerThread,
                      kernel.staticSharedMemory,
                      {.ns = kernel.end - kernel.start,
                       .in_graph = kernel.graphNodeId != 0,
                       .counts = window_ == nullptr || window_->Includes(kernel)});
}

}  // namespace warpwatch
