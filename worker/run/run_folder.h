// The folder in which a benchmark runs. It is recreated at the same path for each process.
#pragma once

#include <string>
#include <vector>

#include "warpwatch/v1/task.pb.h"
#include "worker/jit/jit_folder.h"
#include "worker/jit/python_environment.h"
#include "worker/run/trace.h"
#include "worker/task/sandbox.h"
#include "worker/task/task_context.h"
#include "worker/tracer/tracer_plan.h"

namespace warpwatch {

// The files of one variant, all of which are in the worker's blob cache.
struct Program {
  v1::Tree snapshot;
  v1::Tree artifact;
  std::string artifact_digest;
  // Only the kernels of the build result are set.
  v1::BuildResult build;
  // Empty for a build whose worker was too old to make one.
  v1::ReplayCatalog catalog;
  // The folder of a forward-compatibility package, or empty for the installed driver.
  std::string driver_folder;
  // Null if the variant cannot run.
  const v1::RunVariant* variant = nullptr;
  std::optional<PythonEnvironment> environment;
  // For each kernel whose trace has another name, that name.
  std::map<std::string, std::string> traced_names;
};

class RunFolder {
 public:
  RunFolder(const v1::Benchmark& benchmark, const v1::Gpu& gpu, const TaskContext& context)
      : benchmark_(benchmark),
        gpu_(gpu),
        context_(context),
        sandbox_(context.sandbox),
        jit_(context) {}

  // Downloads the variant's files and the benchmark's data into the blob cache.
  absl::StatusOr<Program> Fetch(const v1::RunVariant& variant);

  // Recreates the folder with the program's files, and returns the benchmark's sandboxed command.
  // The process is not traced if `plan` is null. `wrapper` is a command that starts the
  // benchmark's.
  absl::StatusOr<Command> Prepare(const Program& program, const TracerPlan* plan,
                                  Strings wrapper = {});

  // A sandboxed command that runs in the task's folder as it is, and can use the GPU.
  Command Tool(const Program& program, Strings arguments) const;

  // Makes a file of the program's artifact readable to its processes, and returns its path. An
  // absolute path is that of a file that the run has made.
  absl::StatusOr<std::string> Share(const Program& program, const std::string& path) const;

  // The path of a file in the process's working directory.
  fs::path PathOf(const std::string& name) const { return context_.folder / "source" / name; }

  // Whether the tracer has ended the last process.
  bool WasEnded() const;

  // Reads the trace of the last process.
  absl::StatusOr<Trace> ReadTrace() const;

  // It is laid out for the last process, if that had `jit`.
  JitFolder& jit() { return jit_; }

 private:
  absl::Status WritePlan(const Program& program, TracerPlan plan) const;
  std::string LibraryPathOf(const Program& program, const std::string& benchmark_path) const;
  Environment EnvironmentOf(const Program& program, const TracerPlan* plan) const;
  fs::path PlanPath() const { return context_.inputs / "tracer-plan.json"; }

  const v1::Benchmark& benchmark_;
  const v1::Gpu& gpu_;
  const TaskContext& context_;
  const Sandbox& sandbox_;
  JitFolder jit_;
  v1::Tree data_;
};

// Adds the variables that make the CUDA driver load the tracer, which writes to `trace_folder`.
void EnableTracer(const v1::Inventory& inventory, const v1::Gpu& gpu, const fs::path& trace_folder,
                  Environment& environment);

}  // namespace warpwatch
