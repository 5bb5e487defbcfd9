// Runs a task's commands in a bubblewrap sandbox. The task's folder always appears at the same
// path, so paths that a build records are still valid when its programs run. docs/security.md
// describes the isolation.
#pragma once

#include <map>

#include "lib/process/process.h"
#include "worker/task/quota.h"
#include "worker/task/view.h"

namespace warpwatch {

// What one command may use besides the task's folder and the shared paths.
struct Confinement {
  bool network = false;
  // The root of a build's toolkit, which is mounted at "toolkit" in the task's folder. The task's
  // "cuda" folder is then mounted over /usr/local/cuda* and /opt/cuda.
  fs::path toolkit;
  // Further folders to mount read-only, by the name of their mount point in the task's folder.
  std::map<std::string, fs::path> mounts;
  // The GPU of a run. No other GPU's device file is visible.
  const v1::Gpu* gpu = nullptr;
};

class Sandbox {
 public:
  Sandbox(fs::path folder, FilesystemView view, Quota quota)
      : folder_(std::move(folder)), view_(std::move(view)), quota_(quota) {}

  // Returns why this machine cannot isolate tasks, or "" if it can. Without isolation, commands
  // have the worker's own rights. They still get the fixed path and no network if bubblewrap can
  // provide those.
  static const std::string& UnavailableReason();

  // Whether tasks see the worker's /proc, as in a container, and not one of their own.
  static bool HasOuterProc();
  // Whether they do, and runs cannot be given a /proc in which CUDA starts.
  static bool LacksGuard();

  // Creates `mount_point` in the task's folder, for `target` to be mounted on. Without bubblewrap,
  // it creates a link to `target` instead.
  static absl::Status MakeMountPoint(const fs::path& target, const fs::path& mount_point);

  // Converts a path relative to the task's folder into the absolute path that its commands see.
  fs::path Inside(const fs::path& relative) const;

  // Wraps the command in the sandbox and the quota. Its folder must be relative to the task's.
  Command Confine(Command command, const Confinement& confinement) const;

  // Removes links and special files that could mislead the worker. Call this after each command,
  // before reading anything in the task's folder.
  void RemoveUnsafeFiles() const;

 private:
  fs::path folder_;
  FilesystemView view_;
  Quota quota_;
};

}  // namespace warpwatch
