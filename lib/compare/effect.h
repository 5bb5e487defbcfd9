// Checks that the settings which a user asked for reached the code that was compared. A script that
// compiles its kernels at run time, for example, is the same with every toolkit.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "lib/compare/compare.h"

namespace warpwatch {

struct VariantEffect {
  // One for each setting that had no effect, or whose effect cannot be proved.
  std::vector<v1::Finding> findings;
  // The candidate differs from the base only in settings that had no effect.
  bool is_none = false;
  // The launched kernels that neither build supplied, if the variants' builds differ.
  std::set<std::string> unreached_kernels;
};

// The result is empty unless both sides work and have a `variant`.
VariantEffect EffectOf(const Evidence& base, const Evidence& candidate,
                       const v1::Benchmark& benchmark);

}  // namespace warpwatch
