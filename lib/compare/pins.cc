#include "lib/compare/pins.h"

#include "lib/compare/finding_kinds.h"
#include "lib/patch/setting.h"

namespace warpwatch {

void AddPinFindings(const Evidence& base, const Evidence& candidate, v1::Comparison& comparison) {
  if (!base.build->has_pins()) return;
  v1::BuildSpec unpinned = *base.spec;
  unpinned.add_flags(fmt::format("-D{}", kNoPinsMacro));
  if (unpinned.SerializeAsString() != candidate.spec->SerializeAsString()) return;
  for (v1::KernelComparison& row : *comparison.mutable_kernels()) {
    if (!row.has_same_code() || row.same_code()) continue;
    // A pin may be there to avoid a wrong output.
    if (row.output().state() > v1::OUTPUT_STATE_ROUNDING) continue;
    const char* doubt = row.has_output() ? "" : ", though its output was not compared";
    if (row.verdict() == v1::VERDICT_SAME) {
      AddFinding(row, FindingKind::kStalePin, "its pinned setting no longer helps{}", doubt);
    } else if (row.verdict() == v1::VERDICT_FASTER) {
      AddFinding(row, FindingKind::kStalePin, "it is {:.1f}% faster without its pinned setting{}",
                 100 * (1 - row.ratio()), doubt);
    }
  }
}

}  // namespace warpwatch
