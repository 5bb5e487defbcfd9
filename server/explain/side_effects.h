// What a workaround does besides recovering the regression: to other kernels, and to the output.
#pragma once

#include "server/explain/symptom.h"

namespace warpwatch {

// `fixed` compares the workaround with the base, and `regressed` compares the candidate with it.
void SetCosts(const Symptom& symptom, const v1::Comparison& fixed, const v1::Comparison& regressed,
              v1::Workaround& workaround);

void SetVerification(const Symptom& symptom, const v1::Comparison& fixed,
                     v1::Workaround& workaround);

}  // namespace warpwatch
