// Lists the workarounds that are worth trying for a symptom.
#pragma once

#include <vector>

#include "server/explain/cause.h"
#include "server/explain/code.h"

namespace warpwatch {

// A workaround that has not been tried yet: the job's candidate with one thing changed.
struct Proposal {
  v1::WorkaroundKind kind;
  std::string label;
  v1::Variant variant;
  // Only for WORKAROUND_KIND_PATCH. The variant may then give other kernels settings too.
  v1::KernelSetting setting;
};

// The cause must have an axis.
std::vector<Proposal> ProposeWorkarounds(const Symptom& symptom, const Cause& cause);

// The kernel's own settings that give it new machine code. No value while their builds are awaited.
// If none could be built, the explanation says why.
std::optional<std::vector<Proposal>> ProposeSettings(const Symptom& symptom, const Cause& cause,
                                                     const ListedCode& code,
                                                     v1::Explanation& explanation);

// Whether NVIDIA neither documents nor supports it.
bool IsUnsupported(const Proposal& proposal);

// The options with which `submit` builds and runs the variant.
std::string OptionsOf(const v1::Variant& variant);

}  // namespace warpwatch
