#include "worker/daemon/diagnostics.h"

#include "lib/files/locations.h"
#include "lib/formats/ncu.h"
#include "lib/text/version.h"
#include "lib/toolkit/probe.h"
#include "worker/daemon/machine_scan.h"
#include "worker/inventory/toolkits.h"
#include "worker/run/run_folder.h"
#include "worker/run/trace.h"
#include "worker/task/sandbox.h"

namespace warpwatch {
namespace {

constexpr char kProbeSource[] =
    "__global__ void probe() {}\n"
    "int main() { probe<<<1, 1>>>(); return cudaDeviceSynchronize(); }\n";

constexpr absl::Duration kProbeTimeLimit = absl::Minutes(1);

// Returns the newest toolkit whose programs can run on the GPU, or null if there is none.
const v1::Toolkit* ChooseProbeToolkit(const v1::Inventory& inventory, const v1::Gpu& gpu) {
  const v1::Toolkit* newest = nullptr;
  for (const v1::Toolkit& toolkit : inventory.toolkits()) {
    const bool can_build =
        !toolkit.host_compilers().empty() && std::ranges::count(toolkit.archs(), gpu.arch()) > 0;
    const bool can_run =
        MajorVersion(toolkit.version()) <= MajorVersion(inventory.driver().cuda_version());
    if (can_build && can_run) newest = &toolkit;
  }
  return newest;
}

// A program with one kernel, which is run in the sandbox as a task's would be.
class ProbeProgram {
 public:
  static absl::StatusOr<ProbeProgram> Build(const WorkerSettings& settings,
                                            const v1::Inventory& inventory, Gpus& gpus) {
    const v1::Gpu& gpu = inventory.gpus(0);
    const v1::Toolkit* toolkit = ChooseProbeToolkit(inventory, gpu);
    if (toolkit == nullptr)
      return Failure("no toolkit both builds for {} and runs with this driver", gpu.arch());
    ASSIGN_OR_RETURN(ScratchFolder scratch, ScratchFolder::In(settings.home / "work"));
    ProbeProgram probe(settings, inventory, gpus, toolkit->version(), std::move(scratch));
    RETURN_IF_ERROR(WriteFile(probe.folder_ / "probe.cu", kProbeSource));
    RETURN_IF_ERROR(MakeFolder(probe.folder_ / "trace"));
    RETURN_IF_ERROR(OutputOf(
        {.arguments = {toolkit->root() + "/bin/nvcc", "-arch=" + gpu.arch(),
                       "-ccbin=" + toolkit->host_compilers(0).path(), "probe.cu", "-o", "probe"},
         .folder = probe.folder_,
         .environment = CleanEnvironment()}));
    return probe;
  }

  // Returns a line for the user.
  absl::StatusOr<std::string> TryTracing() const {
    Environment environment;
    EnableTracer(inventory_, inventory_.gpus(0), folder_ / "trace", environment);
    ASSIGN_OR_RETURN(const Exit exit, RunInSandbox({"./probe"}, environment));
    if (!exit.ok())
      return Failure("a test program {} {}", exit.Describe(kProbeTimeLimit),
                     LastLines(exit.output, 2));
    Strings files;
    for (const fs::path& path : ListFolder(folder_ / "trace"))
      files.push_back(ReadFile(path).value_or(""));
    const Trace trace = ParseTrace(files);
    if (trace.samples.empty())
      return Failure("the trace of a test program has no kernel times. {}", trace.error);
    return fmt::format(
        "a kernel from {} was timed with {}", toolkit_,
        fs::path(ChooseCupti(inventory_, inventory_.gpus(0).arch())).filename().string());
  }

  absl::Status TryCounters() const {
    if (inventory_.profiler().empty()) return Failure("{}", kNoProfiler);
    Strings arguments = NcuCommand(inventory_.profiler(), "probe.ncu-rep");
    arguments.emplace_back("./probe");
    Environment environment = CleanEnvironment();
    environment["HOME"] = environment["TMPDIR"] = sandbox_.Inside("trace");
    ASSIGN_OR_RETURN(const Exit exit, RunInSandbox(arguments, environment));
    if (!IsFile(folder_ / "probe.ncu-rep")) return Failure("{}", WhyNcuFailed(exit.output));
    return absl::OkStatus();
  }

 private:
  ProbeProgram(const WorkerSettings& settings, const v1::Inventory& inventory, Gpus& gpus,
               std::string toolkit, ScratchFolder scratch)
      : inventory_(inventory),
        gpus_(gpus),
        toolkit_(std::move(toolkit)),
        scratch_(std::move(scratch)),
        folder_(RealPath(scratch_.path())),
        sandbox_(folder_, MakeFilesystemView(inventory, settings.home, settings.shared),
                 settings.quota) {}

  absl::StatusOr<Exit> RunInSandbox(const Strings& arguments, Environment environment) const {
    const v1::Gpu& gpu = inventory_.gpus(0);
    environment["CUDA_VISIBLE_DEVICES"] = gpu.uuid();
    environment["LD_LIBRARY_PATH"] = EnvironmentVariable("LD_LIBRARY_PATH");
    const Command command{
        .arguments = arguments, .environment = environment, .time_limit = kProbeTimeLimit};
    return gpus_.RunOnGpu(sandbox_.Confine(command, {.gpu = &gpu}), {});
  }

  const v1::Inventory& inventory_;
  Gpus& gpus_;
  std::string toolkit_;
  ScratchFolder scratch_;
  fs::path folder_;
  Sandbox sandbox_;
};

v1::Diagnostic PassedCheck(const char* name, const std::string& detail) {
  v1::Diagnostic check;
  check.set_name(name);
  check.set_ok(true);
  check.set_detail(ValidText(detail));
  return check;
}

v1::Diagnostic FailedCheck(const char* name, const std::string& detail, const std::string& remedy) {
  v1::Diagnostic check;
  check.set_name(name);
  check.set_detail(ValidText(detail));
  check.set_remedy(remedy);
  return check;
}

v1::Diagnostic DiagnoseDriver(const v1::Inventory& inventory) {
  if (inventory.gpus().empty() && inventory.has_driver()) {
    return FailedCheck("driver",
                       "it starts, but no GPU can be used, so this machine can only compile",
                       "The check named \"other\" gives the reason.");
  }
  // A driver that is there and does not start is among the inventory's problems.
  if (inventory.gpus().empty())
    return PassedCheck("driver", "none is running, so this machine only compiles");
  Strings models;
  for (const v1::Gpu& gpu : inventory.gpus()) models.push_back(gpu.model());
  return PassedCheck("driver",
                     fmt::format("{}, for CUDA up to {}, with {}", inventory.driver().version(),
                                 inventory.driver().cuda_version(), fmt::join(models, ", ")));
}

v1::Diagnostic DiagnoseToolkits(const v1::Inventory& inventory) {
  if (inventory.toolkits().empty()) {
    return FailedCheck(
        "toolkits", "none was found",
        "Run `warpwatch toolkit add 12.4 12.6`, or name their folders in WARPWATCH_TOOLKITS.");
  }
  Strings versions;
  for (const v1::Toolkit& toolkit : inventory.toolkits()) versions.push_back(toolkit.version());
  return PassedCheck("toolkits", fmt::to_string(fmt::join(versions, ", ")));
}

std::string HostCompilerRemedy(const std::string& toolkit) {
  return fmt::format(
      "Install g++, or run `warpwatch toolkit add {}`, which installs a g++ that the toolkit "
      "supports.",
      toolkit);
}

v1::Diagnostic DiagnoseHostCompilers(const v1::Inventory& inventory) {
  constexpr char kName[] = "host compilers";
  if (inventory.toolkits().empty()) {
    return FailedCheck(kName, "there is no toolkit to test them with", HostCompilerRemedy("12.6"));
  }
  Strings lines;
  Strings without_compiler;
  for (const v1::Toolkit& toolkit : inventory.toolkits()) {
    if (toolkit.host_compilers().empty()) {
      without_compiler.push_back(toolkit.version());
      lines.push_back(toolkit.version() + ": it supports none of the installed compilers");
    } else {
      lines.push_back(toolkit.version() + ": " + toolkit.host_compilers(0).name());
    }
  }
  const std::string detail = fmt::to_string(fmt::join(lines, "\n"));
  if (without_compiler.empty()) return PassedCheck(kName, detail);
  return FailedCheck(kName, detail, HostCompilerRemedy(without_compiler.front()));
}

v1::Diagnostic DiagnoseSandbox(const v1::Inventory& inventory) {
  if (inventory.unsandboxed())
    return FailedCheck("sandbox", Sandbox::UnavailableReason(), kSandboxAdvice);
  return PassedCheck("sandbox", Sandbox::HasOuterProc()
                                    ? "bubblewrap works, but /proc is masked, as in a container, "
                                      "so tasks can see other processes"
                                    : "bubblewrap works");
}

// Counters are optional, so their check passes either way.
v1::Diagnostic DiagnoseCounters(const ProbeProgram& probe) {
  const absl::Status read = probe.TryCounters();
  if (read.ok()) return PassedCheck("counters", "Nsight Compute read a kernel's counters");
  v1::Diagnostic check =
      PassedCheck("counters", "there are none, so `explain` cannot say why a kernel is slower");
  check.set_remedy(ValidText(Message(read)));
  return check;
}

void DiagnoseRuns(const WorkerSettings& settings, const v1::Inventory& inventory, Gpus& gpus,
                  v1::Diagnosis& diagnosis) {
  if (inventory.gpus().empty()) {
    *diagnosis.add_checks() =
        PassedCheck("tracing", "it was not tested, because no GPU is offered");
    return;
  }
  const absl::StatusOr<ProbeProgram> probe = ProbeProgram::Build(settings, inventory, gpus);
  const absl::StatusOr<std::string> traced = probe.ok() ? probe->TryTracing() : probe.status();
  if (!traced.ok()) {
    *diagnosis.add_checks() =
        FailedCheck("tracing", Message(traced.status()),
                    "Add a toolkit that the driver supports, which provides CUPTI. Stop any "
                    "profiler that uses the GPU. Pass --share for any path that the driver needs.");
    return;
  }
  *diagnosis.add_checks() = PassedCheck("tracing", *traced);
  *diagnosis.add_checks() = DiagnoseCounters(*probe);
}

}  // namespace

v1::Diagnosis DiagnoseMachine(const WorkerSettings& settings, Gpus& gpus) {
  const v1::Inventory inventory = ScanMachine(settings, gpus);
  v1::Diagnosis diagnosis;
  *diagnosis.add_checks() = DiagnoseDriver(inventory);
  *diagnosis.add_checks() = DiagnoseToolkits(inventory);
  *diagnosis.add_checks() = DiagnoseHostCompilers(inventory);
  *diagnosis.add_checks() = DiagnoseSandbox(inventory);
  DiagnoseRuns(settings, inventory, gpus, diagnosis);
  Strings problems(inventory.problems().begin(), inventory.problems().end());
  // A missing sandbox is the first problem, and has its own check above.
  if (inventory.unsandboxed()) problems.erase(problems.begin());
  if (!problems.empty()) {
    *diagnosis.add_checks() = FailedCheck("other", fmt::to_string(fmt::join(problems, "\n")), "");
  }
  return diagnosis;
}

}  // namespace warpwatch
