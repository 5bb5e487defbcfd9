// A worker whose GPU is replayed from recorded traces. Programs really run. A program that prints
// "recording NAME" gets the next trace in tests/traces/NAME, or in NAME-replay if its
// launches were to be replayed, or in NAME-outputs if that was only to compare their outputs.
// One that prints "modelled NAME", where NAME is its own file, gets a trace from modelled_gpu.h.
//
// REPLAY_GPU, REPLAY_DRIVER and REPLAY_CUDA set the GPU model and the versions that it reports.
// Files in its home folder change its behaviour:
//
//   slow   the recording "12.6-slow" replaces every "-plain" recording
//   busy   another process is using the GPU
//   hung   the GPU fails every program and probe

#include <re2/re2.h>

#include <map>

#include "lib/files/locations.h"
#include "tests/support/modelled_gpu.h"
#include "tests/support/source_file.h"
#include "worker/daemon/command_line.h"
#include "worker/tracer/trace_format.h"
#include "worker/tracer/tracer_plan.h"

namespace warpwatch {
namespace {

// Returns an empty path if the command does not have the variable.
fs::path VariableOf(const Command& command, const char* wanted) {
  // A sandboxed command has its variables in bubblewrap's arguments, as --setenv NAME VALUE.
  const auto name = std::ranges::find(command.arguments, std::string(wanted));
  if (name != command.arguments.end()) return *std::next(name);
  const auto variable = command.environment.find(wanted);
  if (variable != command.environment.end()) return variable->second;
  return {};
}

const char* SuffixFor(const TracerPlan& plan) {
  if (plan.kernels.empty()) return "";
  const auto is_timed = [](const KernelPlan& kernel) {
    return std::ranges::any_of(kernel.launches, &LaunchPlan::loads);
  };
  return std::ranges::any_of(plan.kernels, is_timed) ? "-replay" : "-outputs";
}

class ReplayedGpu : public Gpus {
 public:
  void Describe(v1::Inventory& inventory) override {
    if (IsFile(Home() / "no-driver")) return;
    inventory.mutable_driver()->set_version(EnvironmentVariable("REPLAY_DRIVER", "580.178.04"));
    inventory.mutable_driver()->set_cuda_version(EnvironmentVariable("REPLAY_CUDA", "13.0"));
    v1::Gpu& gpu = *inventory.add_gpus();
    gpu.set_model(EnvironmentVariable("REPLAY_GPU", "NVIDIA H200"));
    gpu.set_uuid("GPU-" + Home().filename().string());
    gpu.set_arch("sm_90");
    gpu.set_multiprocessors(132);
  }

  absl::StatusOr<std::string> ProbeDriver(const fs::path&) override {
    if (IsFile(Home() / "no-driver")) return Failure("CUDA error 802");
    return "13.2";
  }
  v1::GpuState StateOf(const std::string&) override { return {}; }

  bool IsBusy(const std::string&) override { return false; }
  int CountProcesses(const std::string&) override { return IsFile(Home() / "busy") ? 1 : 0; }
  absl::Status ProbeGpu(const std::string&) override {
    return IsFile(Home() / "hung") ? Failure("CUDA error 999") : absl::OkStatus();
  }

  absl::StatusOr<Exit> RunOnGpu(const Command& command, const std::stop_token& stop) override {
    if (std::ranges::count(command.arguments, HelperPath("warpwatch-driver-probe").string()) > 0)
      return IsFile(Home() / "no-cuda") ? Exit{.status = 1, .output = "CUDA error 304\n"} : Exit();
    if (IsFile(Home() / "hung")) return Exit{.status = 1};
    if (std::ranges::count(command.arguments, HelperPath("warpwatch-replay").string()) > 0)
      return Exit{.output = "a modelled replay\n"};
    ASSIGN_OR_RETURN(Exit exit, Run(command, stop));
    std::string name;
    const fs::path folder = VariableOf(command, kTraceFolderVariable);
    std::string kind;
    if (folder.empty() ||
        !RE2::PartialMatch(exit.output, R"((recording|modelled) (\S+))", &kind, &name))
      return exit;
    if (IsFile(Home() / "slow") && name.ends_with("-plain")) name = "12.6-slow";
    ASSIGN_OR_RETURN(const std::string json, ReadFile(VariableOf(command, kTracerPlanVariable)));
    const TracerPlan plan = PlanFromJson(json).value_or(TracerPlan());
    if (kind == "modelled") {
      RETURN_IF_ERROR(model_.Trace(folder, name, plan));
      return exit;
    }
    name += SuffixFor(plan);
    const auto traces = ListFolder(fs::path(SourceFile("tests/traces")) / name);
    if (traces.empty()) return Failure("there is no recording {}", name);
    const std::size_t next = replay_counts_[name]++ % traces.size();
    RETURN_IF_ERROR(CopyFile(traces[next], folder / "trace"));
    return exit;
  }

 private:
  std::map<std::string, std::size_t> replay_counts_;
  ModelledGpu model_;
};

}  // namespace
}  // namespace warpwatch

int main(int argc, char** argv) {
  warpwatch::ReplayedGpu gpu;
  return warpwatch::WorkerMain({argv + 1, argv + argc}, gpu);
}
