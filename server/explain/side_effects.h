// What a workaround does besides recovering the regression: to other kernels, and to the output.
#pragma once

#include "server/explain/symptom.h"

namespace warpwatch {

// A sentence for each kernel that is slower with the workaround, the largest loss first.
Strings TimeCosts(const v1::Comparison& fixed, const v1::Comparison& regressed,
                  const std::string& skipped_kernel);

// `fixed` compares the workaround with the base, and `regressed` compares the candidate with it.
void SetCosts(const Symptom& symptom, const v1::Comparison& fixed, const v1::Comparison& regressed,
              v1::Workaround& workaround);

// The verification and the caveats, for a workaround whose one kernel was screened.
void SetScreenedEffects(const Symptom& symptom, const v1::Comparison& screened,
                        v1::Workaround& workaround);

// No value unless a kernel in `built` has too many registers for a block that the job launched.
std::optional<std::string> LaunchItPrevents(const v1::Comparison& job, const v1::Comparison& built);

void SetVerification(const Symptom& symptom, const v1::Comparison& fixed,
                     v1::Workaround& workaround);

}  // namespace warpwatch
