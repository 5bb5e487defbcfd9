// Performs a real run task, with the real tracer, on the fake driver of tests/fake_cuda.
// program_main.cc there describes the programs' steps, and modules.cc their kernels.
#pragma once

#include "lib/blobs/digest.h"
#include "lib/compare/compare.h"
#include "lib/compare/sides.h"
#include "tests/fake_cuda/locations.h"
#include "tests/fake_cuda/machine.h"
#include "tests/support/checks.h"
#include "worker/run/measure.h"

namespace warpwatch {

struct FakeBuild {
  // The module that the program loads.
  std::string program;
  // The cubin that replay loads, if it is not to be the same.
  std::string cubin;
  std::string referee;
  // Text fields of a CatalogKernel, which all kernels get.
  std::string traits = "parameter_offsets: [0, 8, 12] parameter_bytes: [8, 4, 4]";
  std::string source_key = "source";
  std::string flags_key = "flags";
};

class FakeGpuRun : public testing::Test, public Gpus {
 protected:
  FakeGpuRun() {
    spec_ =
        Proto<v1::RunSpec>("effort { method: METHOD_AUTO budget_seconds: 600 samples_only: true }");
    SetVariable("LD_LIBRARY_PATH", fake_cuda::DriverLibrary().parent_path());
  }

  void SetVariable(const std::string& name, const std::string& value) {
    (*spec_.mutable_benchmark()->mutable_environment())[name] = value;
  }

  static std::string ProgramWith(const Strings& steps) {
    return ShellJoin({fake_cuda::CudaProgram(), "init", "create-context", "module module"}) + " " +
           ShellJoin(steps);
  }

  // Returns the comparison of the first two builds.
  v1::Comparison Run(const Strings& steps, const std::vector<FakeBuild>& builds) {
    return RunCommand(ProgramWith(steps), builds);
  }

  v1::Comparison RunCommand(const std::string& command, const std::vector<FakeBuild>& builds) {
    spec_.mutable_benchmark()->set_command(command);
    spec_.clear_variants();
    builds_.clear();
    for (const FakeBuild& build : builds) AddVariant(build);
    const ScratchFolder task = FolderWith({{"inputs/empty", ""}});
    const Connection farm("unix:" + (task.path() / "unused").string(), "");
    const BlobCache blobs(farm, cache_.path());
    auto inventory = Proto<v1::Inventory>("driver { version: '580.178.04' cuda_version: '13.0' }");
    const FilesystemView view = MakeFilesystemView(inventory, task.path() / "home",
                                                   {InstallRoot(), task.path() / "inputs"});
    inventory.add_toolkits()->set_cupti_path(fake_cuda::CuptiLibrary());
    inventory.mutable_toolkits(0)->add_archs("sm_90");
    const Sandbox sandbox(task.path() / "task", view, Quota{1L << 30, 100, 1L << 30});
    Attempt attempt("token");
    HostLoad load;
    v1::Gpu gpu;
    gpu.set_uuid(fake_cuda::kDevices[0].uuid);
    gpu.set_arch("sm_90");
    result_ = Must(Measure(spec_, gpu, *this,
                           {.farm = farm,
                            .blobs = blobs,
                            .inventory = inventory,
                            .load = load,
                            .attempt = attempt,
                            .folder = task.path() / "task",
                            .inputs = task.path() / "inputs",
                            .sandbox = sandbox}));
    return ComparisonWith(1);
  }

  v1::Comparison ComparisonWith(std::uint32_t candidate) const {
    const Evidence second = EvidenceOf(candidate);
    return Compare(EvidenceOf(0), &second, spec_);
  }

  Evidence EvidenceOf(std::uint32_t index) const {
    Evidence evidence{.build = &builds_.at(index), .run = &result_, .index = index};
    const bool works = RunOf(evidence).outcome() == v1::RUN_OUTCOME_MEASURED;
    evidence.side.set_label(fmt::format("v{}", index));
    evidence.side.set_state(works ? v1::SIDE_STATE_TIMED : v1::SIDE_STATE_BROKEN);
    evidence.side.set_reason(RunOf(evidence).reason());
    return evidence;
  }

  v1::RunSpec spec_;
  v1::RunResult result_;
  // What each process printed.
  Strings outputs_;

 private:
  std::string Store(const std::string& bytes) const {
    Must(WriteFile(cache_.path() / Digest(bytes), bytes));
    return Digest(bytes);
  }

  void AddVariant(const FakeBuild& build) {
    v1::BuildResult& compiled = builds_.emplace_back();
    auto catalog = Proto<v1::ReplayCatalog>(R"(modules { cubin: 'calls/1/k.cubin'
        globals { mangled_name: 'bias' bytes: 4 constant: true }
        globals { mangled_name: 'calls' bytes: 4 } })");
    v1::CatalogModule& module = *catalog.mutable_modules(0);
    if (!build.referee.empty()) module.set_referee("referees/1.cubin");
    for (const std::string& line : Split(build.program, "\n")) {
      v1::CatalogKernel& kernel = *module.add_kernels() =
          Proto<v1::CatalogKernel>("registers: 16 globals: [0, 1] " + build.traits);
      kernel.set_mangled_name(Split(line, " ").at(0));
      kernel.set_code_digest(Digest(line));
      compiled.add_kernels()->set_mangled_name(kernel.mangled_name());
      compiled.mutable_kernels()->rbegin()->set_code_digest(kernel.code_digest());
    }
    v1::Tree artifact;
    for (const auto& [path, bytes] : std::map<std::string, std::string>{
             {"calls/1/k.cubin", build.cubin.empty() ? build.program : build.cubin},
             {"catalog", catalog.SerializeAsString()},
             {"files/module", build.program},
             {"kernels", compiled.SerializeAsString()},
             {"referees/1.cubin", build.referee}}) {
      *artifact.add_files() =
          Proto<v1::TreeFile>(fmt::format("path: '{}' digest: '{}'", path, Store(bytes)));
    }
    *spec_.add_variants() = Proto<v1::RunVariant>(
        fmt::format("index: {0} label: 'v{0}' snapshot: '{1}' artifact: '{2}' source_key: '{3}' "
                    "flags_key: '{4}'",
                    builds_.size() - 1, Store(""), Store(artifact.SerializeAsString()),
                    build.source_key, build.flags_key));
  }

  void Describe(v1::Inventory&) override {}
  absl::StatusOr<std::string> ProbeDriver(const fs::path&) override { return ""; }
  absl::Status ProbeGpu(const std::string&) override { return absl::OkStatus(); }
  v1::GpuState StateOf(const std::string&) override { return {}; }
  bool IsBusy(const std::string&) override { return false; }
  int CountProcesses(const std::string&) override { return 0; }
  absl::StatusOr<Exit> RunOnGpu(const Command& command, const std::stop_token& stop) override {
    ASSIGN_OR_RETURN(Exit exit, warpwatch::Run(command, stop));
    outputs_.push_back(exit.output);
    // Fake kernels take no time, but the run plans by what its processes would cost.
    exit.elapsed = absl::Seconds(1);
    return exit;
  }

  const ScratchFolder cache_ = FolderWith();
  std::vector<v1::BuildResult> builds_;
};

}  // namespace warpwatch
