#include "worker/run/capture_run.h"

#include <fmt/ranges.h>

#include "lib/codegen/ptx_tracking.h"
#include "lib/files/locations.h"
#include "worker/run/guided_replay.h"
#include "worker/task/artifact.h"

namespace warpwatch {
namespace {

// The host's variant comes before these two.
constexpr int kBaseAlone = 1;
constexpr int kCandidateAlone = 2;

// An error that is INVALID_ARGUMENT is no failure of the farm, and says why there is no capture.
class LaunchCapturer {
 public:
  explicit LaunchCapturer(RunState& run) : run_(run), folder_(run.context.folder / "capture") {}

  absl::Status Run() {
    GuidedReplay replay(run_);
    const auto& kernels = run_.spec.effort().focus().kernels();
    if (!replay.is_possible() || run_.programs.size() != kCandidateAlone + 1 || kernels.size() != 1)
      return BadInput("the kernel could not be assembled alone, or the base cannot run");
    RETURN_IF_ERROR(UnpackSide(kBaseAlone, "base"));
    RETURN_IF_ERROR(UnpackSide(kCandidateAlone, "candidate"));
    ASSIGN_OR_RETURN(const std::string ptx, ReadFile(folder_ / "base/kernel.ptx"));
    if (UsesTextures(ptx)) return BadInput("it reads a texture, which cannot be saved");

    CapturePlan capture{.folder = run_.context.sandbox.Inside("capture")};
    if (IsFile(folder_ / "base/tracker.cubin"))
      capture.tracker = capture.folder + "/base/tracker.cubin";
    const KernelPlan* planned = replay.rounds().BeginCapture(kernels[0].launch(), capture);
    const KernelPlan plan = planned == nullptr ? KernelPlan() : *planned;
    if (planned != nullptr) RETURN_IF_ERROR(replay.FinishRound());
    if (!run_.result.obstacles().empty()) {
      const Obstacle obstacle = ObstacleNamed(run_.result.obstacles(0).reason());
      return BadInput("it is a kernel that {}", InfoOf(obstacle).text);
    }
    if (plan.builds.size() != kCandidateAlone + 1 || !IsFile(folder_ / "launch.txt"))
      return BadInput("its launch could not be saved");
    RETURN_IF_ERROR(ListBuilds(plan));
    RETURN_IF_ERROR(ReplayFromDisk());
    return Store();
  }

 private:
  absl::Status UnpackSide(int position, const std::string& name) const {
    RETURN_IF_ERROR(run_.context.blobs.Unpack(run_.programs[position].artifact, "capture/",
                                              folder_ / name, run_.context.attempt.stop_token()));
    if (IsFile(folder_ / name / "kernel.cubin")) return absl::OkStatus();
    return BadInput("the {}'s kernel cannot run on this driver", name);
  }

  absl::Status ListBuilds(const KernelPlan& plan) const {
    ASSIGN_OR_RETURN(std::string text, ReadFile(folder_ / "launch.txt"));
    const auto add = [&](const char* label, const std::string& cubin, const BuildPlan& build) {
      Strings words = {"build", label, cubin, build.name};
      for (const std::string& global : build.globals)
        words.push_back(global.empty() ? "-" : global);
      if (IsFile(folder_ / cubin)) text += fmt::format("{}\n", fmt::join(words, " "));
    };
    add("base", "base/kernel.cubin", plan.builds[kBaseAlone]);
    add("candidate", "candidate/kernel.cubin", plan.builds[kCandidateAlone]);
    add("unoptimised", "candidate/unoptimised.cubin", plan.builds[kCandidateAlone]);
    return WriteFile(folder_ / "launch.txt", text);
  }

  absl::Status ReplayFromDisk() {
    const Command command = run_.folder.Tool(
        run_.programs[0], {HelperPath("warpwatch-replay"), run_.context.sandbox.Inside("capture")});
    ASSIGN_OR_RETURN(const Exit exit, run_.runner.Run(command, run_.labels[0], "replay from disk",
                                                      *run_.result.add_processes()));
    run_.context.attempt.Log(exit.output);
    if (!exit.ok())
      return BadInput("the replay of the saved launch {}: {}", exit.Describe(command.time_limit),
                      LastLines(exit.output, 1));
    return WriteFile(folder_ / "expected.txt", ValidText(exit.output));
  }

  // The program could write to the folder too, so only the expected files are taken.
  absl::Status Store() {
    FileMap files;
    Strings names = {"candidate/unoptimised.cubin", "expected.txt", "launch.txt", "memory.bin"};
    for (const std::string side : {"base/", "candidate/"}) {
      for (const char* name : {"command", "kernel.cubin", "kernel.ptx", "kernel.sass"})
        names.push_back(side + name);
    }
    for (const std::string& name : names) {
      if (IsFile(folder_ / name)) files[name] = folder_ / name;
    }
    run_.context.attempt.SetProgress("storing the capture");
    ASSIGN_OR_RETURN(*run_.result.mutable_artifact(), StoreArtifact(files, run_.context));
    return absl::OkStatus();
  }

  RunState& run_;
  const fs::path folder_;
};

}  // namespace

absl::Status Capture(RunState& run) {
  absl::Status status = LaunchCapturer(run).Run();
  if (!absl::IsInvalidArgument(status)) return status;
  run.result.set_capture_error(ValidText(Message(status)));
  return absl::OkStatus();
}

}  // namespace warpwatch
