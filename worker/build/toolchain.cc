#include "worker/build/toolchain.h"

#include <re2/re2.h>

#include "lib/files/locations.h"
#include "lib/toolkit/libraries.h"
#include "lib/toolkit/probe.h"
#include "worker/build/failures.h"
#include "worker/build/shim.h"
#include "worker/build/stages.h"
#include "worker/build/toolkit_view.h"
#include "worker/task/artifact.h"

namespace warpwatch {
namespace {

constexpr absl::Duration kDefaultTimeLimit = absl::Minutes(30);
// The referees get as long as the build took, and at least this long.
constexpr absl::Duration kMinRefereeTime = absl::Minutes(1);

}  // namespace

Toolchain::Toolchain(const v1::BuildSpec& spec, const Toolkits& toolkits, std::string host_compiler,
                     const TaskContext& place)
    : spec_(spec),
      toolkits_(toolkits),
      toolkit_(toolkits.own),
      host_compiler_(std::move(host_compiler)),
      place_(place),
      time_limit_(spec.build().has_timeout_seconds() ? absl::Seconds(spec.build().timeout_seconds())
                                                     : kDefaultTimeLimit) {}

absl::Status Toolchain::SetUp() {
  ASSIGN_OR_RETURN(environment_, MakeToolkitView(place_, spec_, toolkit_, host_compiler_));
  return SetUpOtherToolkits();
}

std::map<std::string, fs::path> Toolchain::Mounts() const {
  std::map<std::string, fs::path> mounts = other_toolkits_;
  mounts["toolkit"] = toolkit_.root();
  return mounts;
}

// Sets up the ptxas and the libraries that the variant takes from other toolkits.
absl::Status Toolchain::SetUpOtherToolkits() {
  if (!spec_.ptxas_toolkit().empty()) other_toolkits_["ptxas-toolkit"] = toolkits_.ptxas.root();
  if (!spec_.library_toolkit().empty())
    other_toolkits_["library-toolkit"] = toolkits_.libraries.root();
  for (const auto& [name, root] : other_toolkits_)
    RETURN_IF_ERROR(Sandbox::MakeMountPoint(root, place_.folder / name));
  const Sandbox& sandbox = place_.sandbox;
  if (!spec_.library_toolkit().empty()) {
    RETURN_IF_ERROR(LinkToolkitLibraries(toolkits_.libraries, sandbox.Inside("library-toolkit"),
                                         place_.folder / "borrowed"));
  }
  if (spec_.ptxas_toolkit().empty()) return absl::OkStatus();
  const Command mix{
      .arguments = {SharedDataPath("mix-toolkits"), "toolkit", "ptxas-toolkit", "mixed"},
      .environment = CleanEnvironment()};
  return OutputOf(sandbox.Confine(mix, {.toolkit = toolkit_.root(), .mounts = other_toolkits_}))
      .status();
}

void Toolchain::Fail(v1::BuildOutcome outcome, const std::string& error) {
  failure_.emplace().set_outcome(outcome);
  failure_->set_error(ValidText(error));
}

void Toolchain::ResetClock() {
  elapsed_ = absl::ZeroDuration();
  cpu_seconds_ = 0;
}

absl::Status Toolchain::AssembleReferees(const std::string& script) {
  place_.attempt.SetProgress("assembling without optimisation");
  RETURN_IF_ERROR(WriteFile(place_.folder / "referees.sh", script));
  const Command command{.arguments = {"/bin/sh", "referees.sh"},
                        .environment = CleanEnvironment(),
                        .time_limit = std::max(elapsed_, kMinRefereeTime),
                        .on_output = [&](std::string_view bytes) { place_.attempt.Log(bytes); }};
  const Confinement confinement{.toolkit = toolkit_.root(), .mounts = other_toolkits_};
  RETURN_IF_ERROR(
      warpwatch::Run(place_.sandbox.Confine(command, confinement), place_.attempt.stop_token()));
  place_.sandbox.RemoveUnsafeFiles();
  return absl::OkStatus();
}

absl::Status Toolchain::Nvcc(Strings arguments) {
  const v1::CompilerCall call = ApplyVariant(arguments, spec_, host_compiler_,
                                             {toolkit_.archs().begin(), toolkit_.archs().end()});
  place_.attempt.Log(
      fmt::format("$ nvcc {}\n", ShellJoin({call.arguments().begin(), call.arguments().end()})));
  arguments.insert(arguments.begin(), environment_.at("CUDACXX"));
  return Execute(std::move(arguments), environment_, /*network=*/false);
}

absl::Status Toolchain::Execute(Strings arguments, const Environment& environment, bool network) {
  // The shell saves the command's CPU time in the file that $0 names.
  arguments.insert(arguments.begin(),
                   {"/bin/sh", "-c", R"("$@"; status=$?; times >"$0"; exit $status)",
                    place_.sandbox.Inside("cpu")});
  const Command command{.arguments = arguments,
                        .folder = "source",
                        .environment = environment,
                        .time_limit = time_limit_ - elapsed_,
                        .on_output = [&](std::string_view bytes) { place_.attempt.Log(bytes); }};
  ASSIGN_OR_RETURN(
      const Exit exit,
      warpwatch::Run(place_.sandbox.Confine(command, {network, toolkit_.root(), other_toolkits_}),
                     place_.attempt.stop_token()));
  was_used_ = WasToolkitUsed(place_.folder);
  place_.sandbox.RemoveUnsafeFiles();
  elapsed_ += exit.elapsed;
  cpu_seconds_ += ReadCpuSeconds(place_.folder / "cpu");
  if (exit.ok()) return absl::OkStatus();

  const std::string error = ErrorLines(exit.output);
  // A full disk, or a failure of the sandbox or the shim, is not the user's fault.
  if (RE2::PartialMatch(error, "(?m)No space left on device|^(bwrap|warpwatch-nvcc): ")) {
    return Failure("cannot build: {}", error);
  }
  const std::string unsupported = WhyInputIsUnsupported(exit.output, toolkit_, spec_.arch());
  if (!unsupported.empty()) {
    Fail(v1::BUILD_OUTCOME_UNSUPPORTED, unsupported);
  } else if (exit.timed_out) {
    std::string reason = "it " + exit.Describe(time_limit_);
    const std::string stage = UnfinishedStage(place_.folder);
    if (!stage.empty()) reason += ", in " + stage;
    Fail(v1::BUILD_OUTCOME_TIMED_OUT, reason);
  } else if (!exit.exceeded.empty() || error.empty()) {
    Fail(v1::BUILD_OUTCOME_FAILED, "it " + exit.Describe(time_limit_));
  } else {
    Fail(v1::BUILD_OUTCOME_FAILED, error);
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::BuildResult> Toolchain::Finish(FileMap artifact, v1::BuildResult result) const {
  place_.attempt.SetProgress("storing the artifact");
  v1::BuildResult kernels;
  *kernels.mutable_kernels() = result.kernels();
  kernels.set_is_no_build(result.is_no_build());
  artifact["kernels"] = place_.folder / "kernels";
  RETURN_IF_ERROR(WriteFile(artifact["kernels"], kernels.SerializeAsString()));
  ASSIGN_OR_RETURN(*result.mutable_artifact(), StoreArtifact(artifact, place_));
  result.set_outcome(v1::BUILD_OUTCOME_BUILT);
  result.set_seconds(cpu_seconds_);
  return result;
}

}  // namespace warpwatch
