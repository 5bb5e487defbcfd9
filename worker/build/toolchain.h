// Runs the commands of one build in its sandbox, with the variant's toolkits in place.
#pragma once

#include <optional>

#include "worker/build/toolkit_libraries.h"
#include "worker/task/task_context.h"

namespace warpwatch {

// A command that fails by the user's fault sets failure(), and its method still returns OK.
class Toolchain {
 public:
  // All references must outlive it.
  Toolchain(const v1::BuildSpec& spec, const Toolkits& toolkits, std::string host_compiler,
            const TaskContext& place);

  // Lays out the task's folder as worker/build/shim.h describes, except for source/.
  absl::Status SetUp();
  const Environment& environment() const { return environment_; }
  // What a command that is not run by this class must mount to use the toolkits.
  std::map<std::string, fs::path> Mounts() const;

  // Both run in source/.
  absl::Status Execute(Strings arguments, const Environment& environment, bool network);
  absl::Status Nvcc(Strings arguments);
  // This is no part of the user's build, so it neither fails the build nor counts in its time.
  absl::Status AssembleReferees(const std::string& script);

  // It is the task's result, if it is set.
  const std::optional<v1::BuildResult>& failure() const { return failure_; }
  void Fail(v1::BuildOutcome outcome, const std::string& error);
  void ForgetFailure() { failure_.reset(); }

  // Whether the last command may have used the toolkit. This is exact only for the first.
  bool was_used() const { return was_used_; }
  // The commands so far count neither towards the time limit nor in the build's time.
  void ResetClock();

  // Stores the artifact, and completes the result of a build that succeeded.
  absl::StatusOr<v1::BuildResult> Finish(FileMap artifact, v1::BuildResult result) const;

 private:
  absl::Status SetUpOtherToolkits();

  const v1::BuildSpec& spec_;
  const Toolkits& toolkits_;
  const v1::Toolkit& toolkit_;
  const std::string host_compiler_;
  const TaskContext& place_;
  const absl::Duration time_limit_;
  // Maps a mount point in the task's folder to a toolkit's root.
  std::map<std::string, fs::path> other_toolkits_;
  Environment environment_;
  // The time that counts towards `time_limit_`.
  absl::Duration elapsed_;
  double cpu_seconds_ = 0;
  bool was_used_ = false;
  std::optional<v1::BuildResult> failure_;
};

}  // namespace warpwatch
