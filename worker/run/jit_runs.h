// The part of a run that deals with code that its programs compile at run time. It does nothing for
// a variant that has no RunVariant.jit. A `position` is one in the result's variants.
#pragma once

#include "worker/jit/kernel_finder.h"
#include "worker/jit/specialisations.h"
#include "worker/run/run_state.h"

namespace warpwatch {

class JitRuns {
 public:
  explicit JitRuns(RunState& run) : run_(run), finder_(run.context.folder) {}

  // Call it after each whole run. If that only prepared the variant and is to be repeated, it
  // returns the reason. Otherwise it gives the trace's kernels their names, adds those that are new
  // to the variant's build, and returns "".
  absl::StatusOr<std::string> Examine(int position, const Exit& exit, Trace& trace);

  // Makes the outcome of that whole run unsupported if the program and the toolkit do not fit
  // together, or if the program ran outside its environment.
  void ReviseOutcome(int position, const Exit& exit, const Trace& trace, v1::VariantRun& outcome);

  // Applies RunVariant.must_supply_kernels, once every variant has run.
  void DropVariantsThatSuppliedNothing();

  // For a run that has no whole runs of its own: runs the program until its caches are warm.
  absl::Status WarmUp(int position);

  absl::Status StoreLoadedCode();

 private:
  std::string WhyToRepeat(int position, const Exit& exit, const Trace& trace);
  absl::Status NameKernels(int position, Trace& trace);
  absl::Status AddKernels(int position, const std::vector<LoadedModule>& found);
  absl::Status AddSpares(int position, std::vector<LoadedModule>& modules);
  absl::Status KeepTuningResults();
  absl::Status Pack(int position, const std::vector<LoadedModule>& modules);

  RunState& run_;
  KernelFinder finder_;
  Specialisations specialisations_;
  // For each position, what is known of each traced name. Its kernel has its symbol for a name.
  std::map<int, std::map<std::string, LoadedModule>> seen_;
  std::set<int> warm_;
  std::set<int> packed_;
  FileMap artifact_;
};

}  // namespace warpwatch
