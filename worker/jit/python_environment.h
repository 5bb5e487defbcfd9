// Finds or makes the Python environment that a variant runs in.
#pragma once

#include "warpwatch/v1/task.pb.h"
#include "worker/task/task_context.h"

namespace warpwatch {

struct PythonEnvironment {
  // Its folder on the worker.
  fs::path root;
  // If it was made from a file, it must be mounted at this name in the task's folder.
  std::string mount_point;
  // The version of each package, by name.
  std::map<std::string, std::string> packages;

  // Its folder as the task's commands see it.
  fs::path PathInTask(const TaskContext& context) const {
    return mount_point.empty() ? root : context.sandbox.Inside(mount_point);
  }

  bool NeedsBytecodeCache() const;

  // Activates it for a sandboxed command. The mount point is made too.
  absl::Status Activate(const TaskContext& context, Environment& variables,
                        Confinement& confinement) const;
};

// An error that is INVALID_ARGUMENT is no failure of the farm, and says why it cannot be used. One
// that is made from a file is kept in the worker's cache.
absl::StatusOr<PythonEnvironment> OpenEnvironment(const v1::EnvironmentSpec& spec,
                                                  const TaskContext& context);

}  // namespace warpwatch
