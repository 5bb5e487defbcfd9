// Turns chosen settings into a patch, by way of the project's own build, and judges its whole runs.
#pragma once

#include "server/explain/code.h"
#include "server/explain/kernel_settings.h"
#include "server/explain/symptom.h"

namespace warpwatch {

struct ChosenSetting {
  v1::KernelSetting setting;
  // The kernel in the comparison of the lab that chose it.
  const v1::KernelComparison* row = nullptr;
};

struct BuiltPatch {
  // Its settings have their places and their comments.
  v1::Variant variant;
  const Result* built = nullptr;
  // Why a kernel's setting did not take effect, by the kernel's name.
  std::map<std::string, std::string> failures;
};

// No value if the build has the row's kernel with its setting.
std::optional<std::string> WhyNotBuilt(const v1::KernelComparison& row, const Result& built);

// No value while a build is awaited.
std::optional<BuiltPatch> BuildPatch(Lab& lab, const std::vector<ChosenSetting>& chosen,
                                     const ListedCode& code);

// The job's rows of the kernels whose machine code the setting for `kernel` has changed. `built`
// is the result of the patch, which may have other settings too.
KernelRows KernelsChangedFor(const std::string& kernel, const v1::Comparison& job,
                             const Result& built);

// What the setting for `kernel` changes, and no run can have measured.
Strings CaveatsOf(const std::string& kernel, const v1::Comparison& job, const Result& built);

// Two sentences: why there is no patch, and what to write.
std::string AdviceInPlaceOfPatch(const v1::KernelSetting& setting, const std::string& reason);

// The functions below take the outcome of whole runs, without a patch and with it.

// No value unless the patch breaks the program, or changes one of these kernels' outputs beyond
// rounding.
std::optional<std::string> HarmDoneByPatch(const v1::Comparison& whole, const KernelRows& changed);

v1::Timing TimingOfRow(const v1::KernelComparison& row);

// Completes a workaround for a slower kernel.
v1::Workaround AssessWholeRuns(const Symptom& symptom, const Result& result,
                               v1::Workaround workaround);

}  // namespace warpwatch
