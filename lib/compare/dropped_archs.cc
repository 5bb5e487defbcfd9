#include "lib/compare/dropped_archs.h"

#include <algorithm>

#include "lib/compare/finding_kinds.h"

namespace warpwatch {

LackedArchs LackedArchsOf(const v1::Comparison& comparison) {
  Strings base, candidate;
  for (const v1::Finding& finding : comparison.findings()) {
    if (KindOf(finding) != FindingKind::kDroppedArch) continue;
    Strings& archs = finding.side() == comparison.base().label() ? base : candidate;
    // A worker of release 0.1.0 gives only the text.
    archs = finding.subject().empty() ? Strings{finding.text()} : Split(finding.subject(), ", ");
  }
  LackedArchs lacked;
  for (const std::string& arch : candidate)
    (std::ranges::count(base, arch) == 0 ? lacked.dropped : lacked.by_both).push_back(arch);
  return lacked;
}

}  // namespace warpwatch
