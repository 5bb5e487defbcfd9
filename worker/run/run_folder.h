// The folder in which a benchmark runs. It is recreated at the same path for each process.
#pragma once

#include <string>
#include <vector>

#include "warpwatch/v1/task.pb.h"
#include "worker/run/trace.h"
#include "worker/task/sandbox.h"
#include "worker/task/task_context.h"

namespace warpwatch {

// The files of one variant, all of which are in the worker's blob cache.
struct Program {
  v1::Tree snapshot;
  v1::Tree artifact;
  std::string artifact_digest;
  // Only the kernels of the build result are set.
  v1::BuildResult build;
  // The folder of a forward-compatibility package, or empty for the installed driver.
  std::string driver_folder;
};

class RunFolder {
 public:
  RunFolder(const v1::Benchmark& benchmark, const v1::Gpu& gpu, const TaskContext& context)
      : benchmark_(benchmark), gpu_(gpu), context_(context), sandbox_(context.sandbox) {}

  // Downloads the variant's files and the benchmark's data into the blob cache.
  absl::StatusOr<Program> Fetch(const v1::RunVariant& variant);

  // Recreates the folder with the program's files, and returns the benchmark's sandboxed command.
  absl::StatusOr<Command> Prepare(const Program& program, bool traced) const;

  // The path of a file in the process's working directory.
  fs::path PathOf(const std::string& name) const { return context_.folder / "source" / name; }

  // Reads the trace of the last process.
  absl::StatusOr<Trace> ReadTrace() const;

 private:
  std::string LibraryPathOf(const Program& program, const std::string& benchmark_path) const;
  Environment EnvironmentOf(const Program& program, bool traced) const;

  const v1::Benchmark& benchmark_;
  const v1::Gpu& gpu_;
  const TaskContext& context_;
  const Sandbox& sandbox_;
  v1::Tree data_;
};

// Adds the variables that make the CUDA driver load the tracer, which writes to `trace_folder`.
void EnableTracer(const v1::Inventory& inventory, const fs::path& trace_folder,
                  Environment& environment);

}  // namespace warpwatch
