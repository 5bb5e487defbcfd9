// What a run with a workaround shows of its correctness.
#pragma once

#include <string>

#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {

struct Correctness {
  v1::Verification verification;
  std::string words;
};

// `fixed` compares the workaround with `reference`. `status_is_a_check` says whether the
// benchmark's exit status is known to notice the fault.
Correctness CorrectnessOf(const v1::Comparison& fixed, const v1::Check& check,
                          bool status_is_a_check, const std::string& reference = "the base");

}  // namespace warpwatch
