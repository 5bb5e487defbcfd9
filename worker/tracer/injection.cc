// The core of the library that the CUDA driver loads into a benchmark through
// CUDA_INJECTION64_PATH. It connects CUPTI to the collectors that the worker's plan calls for.
//
// The library runs inside other people's programs, so it depends only on libc, and exports only its
// entry points.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <bit>
#include <climits>
#include <cstdlib>
#include <fstream>
#include <vector>

#include "worker/replayer/replayer.h"
#include "worker/tracer/launch_collector.h"
#include "worker/tracer/trace_format.h"

namespace warpwatch {
namespace {

constexpr std::size_t kBufferBytes = 1 << 20;
// A shell takes any status but 0 as a reason not to run the rest of `a && b`.
constexpr int kEndedStatus = 75;

struct Tracing {
  Recorder recorder;
  std::string folder;
  pid_t pid = getpid();
  std::string cupti;
  std::vector<Collector*> collectors;
  // Whether tracing has begun, and the trace has yet to be finished.
  std::atomic<bool> is_open = false;
};

// Nothing that the tracer allocates is destroyed, because CUPTI's threads may call back while the
// process exits.
Tracing* tracing = nullptr;

const TracerPlan& PlanOfProcess() {
  static const TracerPlan* const plan = [] {
    const char* path = std::getenv(kTracerPlanVariable);
    std::string json;
    if (path != nullptr) std::getline(std::ifstream(path), json);
    return new TracerPlan(json.empty() ? TracerPlan() : PlanFromJson(json).value_or(TracerPlan()));
  }();
  return *plan;
}

// A library is loaded through a link, and only the name of the link's target has its full version.
std::string ResolveLinks(const std::string& path) {
  char target[PATH_MAX];
  return realpath(path.c_str(), target) != nullptr ? target : path;
}

// Returns whether a CUPTI call succeeded, and writes the error to the trace if it did not.
bool CheckResult(CUptiResult result) {
  if (result == CUPTI_SUCCESS) return true;
  const char* text = "an unknown CUPTI error";
  Cupti().get_result_string(result, &text);
  tracing->recorder.WriteLine("error", text);
  return false;
}

void CUPTIAPI OnBufferRequested(std::uint8_t** buffer, std::size_t* size,
                                std::size_t* max_records) {
  *buffer = static_cast<std::uint8_t*>(std::malloc(kBufferBytes));
  *size = *buffer != nullptr ? kBufferBytes : 0;
  *max_records = 0;  // As many as fit.
}

void CUPTIAPI OnBufferCompleted(CUcontext context, std::uint32_t stream, std::uint8_t* buffer,
                                std::size_t /*size*/, std::size_t valid_bytes) {
  CUpti_Activity* record = nullptr;
  while (valid_bytes > 0 &&
         Cupti().get_next_record(buffer, valid_bytes, &record) == CUPTI_SUCCESS) {
    if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) continue;
    for (Collector* collector : tracing->collectors)
      collector->OnKernel(*reinterpret_cast<const KernelRecord*>(record));
  }
  std::size_t dropped = 0;
  if (Cupti().get_dropped_records(context, stream, &dropped) == CUPTI_SUCCESS)
    tracing->recorder.AddUntimed(dropped);
  std::free(buffer);
}

void OnModuleLoaded(const CUpti_ResourceData& resource) {
  const auto& module = *static_cast<const CUpti_ModuleResourceData*>(resource.resourceDescriptor);
  for (Collector* collector : tracing->collectors)
    collector->OnModule({module.pCubin, module.cubinSize});
}

void CUPTIAPI OnCallback(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                         const void* data) {
  if (OwnCalls::active()) return;
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    OnModuleLoaded(*static_cast<const CUpti_ResourceData*>(data));
    return;
  }
  const ApiCall call{*static_cast<const CUpti_CallbackData*>(data),
                     domain == CUPTI_CB_DOMAIN_DRIVER_API, id};
  for (Collector* collector : tracing->collectors) {
    if (call.callbackSite == CUPTI_API_ENTER) {
      collector->OnEnter(call);
    } else {
      const auto* error = static_cast<const int*>(call.functionReturnValue);
      collector->OnExit(call, error != nullptr ? *error : CUDA_SUCCESS);
    }
  }
}

bool SubscribeToCallbacks() {
  constexpr CUpti_CallbackId kCallbackIdLimit = 2048;
  CUpti_SubscriberHandle subscriber = nullptr;
  if (!CheckResult(Cupti().subscribe(&subscriber, OnCallback, nullptr))) return false;
  if (!PlanOfProcess().module_folder.empty()) {
    Cupti().enable_callback(/*enable=*/1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                            CUPTI_CBID_RESOURCE_MODULE_LOADED);
  }
  for (const auto domain : {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API}) {
    for (CUpti_CallbackId id = 1; id < kCallbackIdLimit; ++id) {
      const char* name = nullptr;
      if (Cupti().get_callback_name(domain, id, &name) != CUPTI_SUCCESS || name == nullptr)
        continue;
      const auto wants = [&](const Collector* collector) {
        return collector->Wants(domain == CUPTI_CB_DOMAIN_DRIVER_API, name);
      };
      if (std::ranges::any_of(tracing->collectors, wants))
        Cupti().enable_callback(/*enable=*/1, subscriber, domain, id);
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
      tracing->recorder.WriteLine("variable", *entry);
    }
  }
}

void FinishTracing() {
  // A forked child inherits its parent's tracing.
  if (tracing == nullptr || getpid() != tracing->pid || !tracing->is_open.exchange(false)) return;
  // A replay needs no more records, and the GPU may have hung.
  if (PlanOfProcess().kernels.empty()) Cupti().flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  const std::string other_cupti = FindLoadedCupti(tracing->cupti);
  if (!other_cupti.empty()) tracing->recorder.WriteLine("rival", other_cupti);
  tracing->recorder.Finish();
}

// Processes are numbered in the order in which they create their files. Returns null on failure.
std::FILE* CreateTraceFile(const std::string& folder, int& process) {
  for (process = 0;; ++process) {
    std::FILE* file = std::fopen((folder + "/trace." + std::to_string(process)).c_str(), "wxe");
    if (file != nullptr || errno != EEXIST) return file;
  }
}

void AddCollectors(int process) {
  auto* modules = new Modules(PlanOfProcess(), tracing->recorder);
  tracing->collectors.push_back(modules);
  if (!PlanOfProcess().kernels.empty()) {
    tracing->collectors.push_back(
        new Replayer(PlanOfProcess(), process, tracing->recorder, *modules));
    return;
  }
  Window* window = WindowOfProcess();
  tracing->collectors.push_back(new LaunchCollector(tracing->recorder, *modules, window));
  if (window == nullptr) return;
  window->Attach(tracing->recorder, *modules, process);
  tracing->collectors.push_back(window);
}

void StartTracing() {
  const char* folder = std::getenv(kTraceFolderVariable);
  const char* worker_cupti = std::getenv(kCuptiVariable);
  if (tracing != nullptr || folder == nullptr || worker_cupti == nullptr) return;
  if (access((std::string(folder) + "/" + kEndedMarker).c_str(), F_OK) == 0) _exit(kEndedStatus);
  int process = 0;
  std::FILE* file = CreateTraceFile(folder, process);
  if (file == nullptr) return;
  tracing = new Tracing{Recorder(file, PlanOfProcess().bands), folder};
  tracing->recorder.WriteLine("process", std::to_string(process));
  RecordCudaVariables();
  // Unlike /proc/self/exe, this does not follow the link from a virtual environment.
  if (PlanOfProcess().follows_modules)
    tracing->recorder.WriteLine("program", std::bit_cast<const char*>(getauxval(AT_EXECFN)));
  // Two copies of CUPTI cannot work in one process, and many programs load a copy that they never
  // use. If the program has loaded one, the tracer uses that copy.
  const std::string program_cupti = FindLoadedCupti();
  if (!program_cupti.empty()) tracing->recorder.WriteLine("cupti", ResolveLinks(program_cupti));
  tracing->cupti = program_cupti.empty() ? worker_cupti : program_cupti;
  if (!LoadCupti(tracing->cupti)) {
    tracing->recorder.WriteLine("error", dlerror());
    return;
  }
  AddCollectors(process);
  if (SubscribeToCallbacks() &&
      CheckResult(Cupti().register_buffer_callbacks(OnBufferRequested, OnBufferCompleted)) &&
      CheckResult(Cupti().enable_activity(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))) {
    tracing->recorder.WriteLine("idle", "");
    tracing->is_open = true;
    std::atexit(FinishTracing);
  }
}

}  // namespace

Window* WindowOfProcess() {
  const QuickPlan& plan = PlanOfProcess().quick;
  static Window* const window = plan.enabled ? new Window(plan) : nullptr;
  return window;
}

void EndProgram() {
  FinishTracing();
  std::fflush(stdout);
  close(creat((tracing->folder + "/" + kEndedMarker).c_str(), 0644));
  _exit(kEndedStatus);
}

}  // namespace warpwatch

// Where the tracer is also preloaded, this replaces the C library's function, which would run no
// exit handler. The children of Python's multiprocessing leave through it.
extern "C" [[gnu::visibility("default")]] void _exit(int status) {
  warpwatch::FinishTracing();
  std::_Exit(status);
}

// The driver calls this function from cuInit. A nonzero result means success.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  warpwatch::StartTracing();
  return 1;
}
