// What every kind of run works with: its variants' programs, its folder, and its result so far.
#pragma once

#include "worker/run/pairing.h"
#include "worker/run/process_runner.h"

namespace warpwatch {

struct RunState {
  // All arguments must outlive it.
  RunState(const v1::RunSpec& spec, const v1::Gpu& gpu, Gpus& gpus, const TaskContext& context);

  // Adds each variant that was built.
  absl::Status FetchPrograms();

  // The variant must have been added.
  const Program& ProgramOf(std::uint32_t variant) const;
  // It has no trace.
  Contestant ContestantAt(int position) const;

  const v1::RunSpec& spec;
  const TaskContext& context;
  RunFolder folder;
  HealthMonitor health;
  ProcessRunner runner;
  v1::RunResult result;
  // These three are parallel to result.variants().
  Strings labels;
  std::vector<Program> programs;
  std::vector<v1::BuildResult> builds;
};

}  // namespace warpwatch
