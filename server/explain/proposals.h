// Lists the workarounds that are worth trying for a symptom.
#pragma once

#include <vector>

#include "server/explain/cause.h"

namespace warpwatch {

// A workaround that has not been tried yet: the job's candidate with one thing changed.
struct Proposal {
  v1::WorkaroundKind kind;
  std::string label;
  v1::Variant variant;
};

// The cause must have an axis.
std::vector<Proposal> ProposeWorkarounds(const Symptom& symptom, const Cause& cause);

// The options with which `submit` builds and runs the variant.
std::string OptionsOf(const v1::Variant& variant);

}  // namespace warpwatch
