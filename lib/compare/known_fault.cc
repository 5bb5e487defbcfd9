#include "lib/compare/known_fault.h"

#include <re2/re2.h>

#include "lib/compare/finding_kinds.h"
#include "lib/text/text.h"

namespace warpwatch {
namespace {

bool HasKnownFault(const v1::Side& side, const RE2& pattern) {
  if (side.state() != v1::SIDE_STATE_BROKEN || side.build_failed()) return false;
  for (const std::string& line : Split(side.output(), "\n")) {
    if (RE2::PartialMatch(line, pattern)) return true;
  }
  return false;
}

}  // namespace

void NoteSharedKnownFault(const v1::Check& check, v1::Comparison& comparison) {
  if (check.known_fault().empty()) return;
  const RE2 pattern(check.known_fault());
  if (!HasKnownFault(comparison.base(), pattern)) return;
  if (!comparison.has_candidate()) {
    AddFinding(comparison, FindingKind::kKnownFault, "the failure is a known fault");
  } else if (HasKnownFault(comparison.candidate(), pattern)) {
    AddFinding(comparison, FindingKind::kKnownFault,
               "both sides have this known fault, so it is not a regression");
  }
}

}  // namespace warpwatch
