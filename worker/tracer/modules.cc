#include "worker/tracer/modules.h"

#include <unistd.h>

#include <chrono>
#include <fstream>
#include <sstream>

#include "worker/tracer/cubin_size.h"
#include "worker/tracer/trace_format.h"

namespace warpwatch {
namespace {

using Clock = std::chrono::steady_clock;

// The parameters of every call that this collector follows begin alike.
struct HandleCall {
  const void** made;
  // An image, the path of one, or another handle.
  const void* from;
};

// The call that this thread is in.
thread_local Clock::time_point call_start;
thread_local std::string cubin_of_call;

bool LoadsFile(std::string_view function) {
  return function == "cuModuleLoad" || function == "cuLibraryLoadFromFile";
}

bool LoadsImage(std::string_view function) {
  return LoadsFile(function) || function.starts_with("cuModuleLoadData") ||
         function == "cuModuleLoadFatBinary" || function == "cuLibraryLoadData";
}

bool DerivesHandle(std::string_view function) {
  return function == "cuModuleGetFunction" || function == "cuLibraryGetKernel" ||
         function == "cuLibraryGetModule" || function == "cuKernelGetFunction";
}

// Null if the call is not one of the driver's usual launches.
const void* FunctionOf(const ApiCall& launch) {
  const std::string_view function = launch.functionName;
  if (function.starts_with("cuLaunchKernelEx"))
    return launch.parameters<cuLaunchKernelEx_params>().f;
  // The parameters of a cooperative launch begin as those of a plain one.
  const bool is_plain =
      function.starts_with("cuLaunchKernel") ||
      (function.starts_with("cuLaunchCooperativeKernel") && !Contains(function, "MultiDevice"));
  return is_plain ? launch.parameters<cuLaunchKernel_params>().f : nullptr;
}

}  // namespace

bool Modules::Wants(bool is_driver, std::string_view function) const {
  return plan_.follows_modules && is_driver && (LoadsImage(function) || DerivesHandle(function));
}

void Modules::OnEnter(const ApiCall& call) {
  if (!plan_.follows_modules || !call.is_driver) return;
  if (LaunchesKernel(call.functionName)) {
    OnLaunch(call);
  } else if (Wants(call.is_driver, call.functionName)) {
    cubin_of_call.clear();
    call_start = Clock::now();
  }
}

void Modules::OnExit(const ApiCall& call, int error) {
  if (!Wants(call.is_driver, call.functionName)) return;
  if (error == CUDA_ERROR_UNSUPPORTED_PTX_VERSION) recorder_.ReportDenial(error);
  if (error != CUDA_SUCCESS) return;
  recorder_.AddLoadingTime(std::chrono::nanoseconds(Clock::now() - call_start).count());
  const auto& handles = call.parameters<HandleCall>();
  const bool is_load = LoadsImage(call.functionName);
  std::string tag = is_load ? TagOfImage(call) : "";
  const std::lock_guard lock(mutex_);
  if (const auto parent = tags_.find(handles.from); !is_load && parent != tags_.end())
    tag = parent->second;
  // The driver uses the handle of an unloaded module again.
  tags_.erase(*handles.made);
  if (!tag.empty()) tags_[*handles.made] = tag;
}

void Modules::OnModule(std::string_view cubin) {
  if (plan_.module_folder.empty()) return;
  const Clock::time_point start = Clock::now();
  cubin_of_call = Save(cubin);
  recorder_.WriteLine("module", cubin_of_call);
  call_start += Clock::now() - start;
}

std::string Modules::Save(std::string_view bytes) const {
  std::string hash = std::to_string(std::hash<std::string_view>()(bytes));
  const std::string path = plan_.module_folder + "/" + hash;
  if (plan_.module_folder.empty() || access(path.c_str(), F_OK) == 0) return hash;
  // Other threads and processes may be saving the same module.
  const std::string partial = path + "." + std::to_string(gettid());
  std::ofstream file(partial, std::ios::binary);
  file << bytes;
  file.close();
  if (file) std::rename(partial.c_str(), path.c_str());
  return hash;
}

std::string Modules::TagOfImage(const ApiCall& load) {
  const auto* image = static_cast<const char*>(load.parameters<HandleCall>().from);
  std::string file;
  if (LoadsFile(load.functionName)) {
    file = (std::ostringstream() << std::ifstream(image, std::ios::binary).rdbuf()).str();
    image = file.c_str();
  }
  if (const std::size_t size = SizeOfCubin(image); size > 0) return Save({image, size});
  if (!Contains(image, ".version")) return "";
  std::string tag = Save(image);
  if (!cubin_of_call.empty()) recorder_.WriteLine("assembled", tag + "\t" + cubin_of_call);
  return tag;
}

void Modules::OnLaunch(const ApiCall& call) {
  const std::string name = NameOf(call);
  if (name.empty() || name == call.symbolName) return;
  const std::lock_guard lock(mutex_);
  // A replay asks for no names of records.
  if (plan_.kernels.empty()) launched_[call.correlationId] = name;
  if (reported_.insert(name).second) recorder_.WriteLine("first", name);
  const auto add = [&](const auto& launch) {
    const unsigned threads = launch.blockDimX * launch.blockDimY * launch.blockDimZ;
    traced_names_[call.symbolName][{threads, launch.sharedMemBytes}].insert(name);
  };
  if (!std::string_view(call.functionName).starts_with("cuLaunchKernelEx")) {
    add(call.parameters<cuLaunchKernel_params>());
  } else if (const CUlaunchConfig* config = call.parameters<cuLaunchKernelEx_params>().config) {
    add(*config);
  }
}

std::string Modules::NameOf(const ApiCall& launch) {
  if (launch.symbolName == nullptr) return "";
  std::string name = launch.symbolName;
  if (!plan_.follows_modules || !launch.is_driver) return name;
  const std::lock_guard lock(mutex_);
  const auto tag = tags_.find(FunctionOf(launch));
  return tag == tags_.end() ? name : name + kTagSeparator + tag->second;
}

std::string Modules::NameOf(const KernelRecord& kernel) {
  if (!plan_.follows_modules) return kernel.name;
  const std::lock_guard lock(mutex_);
  if (auto launch = launched_.extract(kernel.correlationId)) return std::move(launch.mapped());
  // A graph's records have the ID of the graph's launch, so only their shape can show the module.
  const auto shapes = traced_names_.find(kernel.name);
  if (kernel.graphNodeId == 0 || shapes == traced_names_.end()) return kernel.name;
  const std::set<std::string>& names =
      shapes->second[{kernel.blockX * kernel.blockY * kernel.blockZ, kernel.dynamicSharedMemory}];
  return names.size() == 1 ? *names.begin() : kernel.name;
}

}  // namespace warpwatch
