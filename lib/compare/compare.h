// Compares two variants and gives verdicts and findings. It uses no network, database or clock.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "lib/compare/timing.h"
#include "warpwatch/v1/comparison.pb.h"
#include "warpwatch/v1/job.pb.h"

namespace warpwatch {

// Increment this whenever a change to the rules could give the same results a different verdict.
inline constexpr std::uint32_t kRuleVersion = 3;

// Everything that is known about one variant. The pointers refer to the caller's messages.
struct Evidence {
  // The caller sets the label, state and reason. Compare fills in the other fields.
  v1::Side side;
  const v1::BuildSpec* spec = &v1::BuildSpec::default_instance();
  const v1::BuildResult* build = &v1::BuildResult::default_instance();
  // Null if nothing ran.
  const v1::RunResult* run = nullptr;
  // The variant's index in `run`.
  std::uint32_t index = 0;
  // What the user asked for, whose effect is then checked. It is null for files, and for the
  // variants that the farm itself tries.
  const v1::Variant* variant = nullptr;
  // If the run loaded kernels that the build lacks, this has both, and `build` points to it.
  std::shared_ptr<const v1::BuildResult> completed_build;
};

// With no `candidate`, the result has the base's figures and no verdicts. A candidate that did not
// take effect is unsupported.
v1::Comparison Compare(const Evidence& base, const Evidence* candidate, const v1::RunSpec& spec);

// The inconclusive verdicts that Compare would give, and that more processes could decide.
Doubts DoubtsBetween(const Evidence& base, const Evidence& candidate, const v1::RunSpec& spec);

}  // namespace warpwatch
