// Finds the axis, the version and the compiler stage that a symptom comes from.
#pragma once

#include "lib/variants/axes.h"
#include "server/explain/symptom.h"

namespace warpwatch {

// A smaller share of a regression than this can come from noise or from how the stages interact.
inline constexpr double kBlamedShare = 0.2;

struct Cause {
  // Null if no single axis explains the symptom.
  const Axis* axis = nullptr;
  // These differ only along the axis, and are as close to each other as the fleet's versions allow.
  v1::Variant good;
  v1::Variant bad;
  // How much of the job's regression each shows, as in Trial.harm.
  double good_harm = 0;
  double bad_harm = 1;
  // The first later version that is good again, if there is one.
  std::optional<v1::Variant> good_again;
  bool libraries_are_to_blame = false;
};

// Fills in the explanation as far as it can. No value while it waits for results.
std::optional<Cause> FindCause(Symptom& symptom, v1::Explanation& explanation);

}  // namespace warpwatch
