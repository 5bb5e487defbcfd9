// Groups the suspects that have one cause into one regression.
#pragma once

#include <set>

#include "server/store/regressions.h"

namespace warpwatch {

struct SuspectWithCause {
  v1::Suspect suspect;
  // Only its suite, first_seen, changed, blame, imported and job are set.
  v1::Regression cause;
  // As in FiledSuspect.
  std::int64_t stage = -1;
};

struct Filed {
  // The regressions that are new, worst first.
  std::vector<std::int64_t> created;
  // All regressions that gained a suspect, including the new ones.
  std::set<std::int64_t> touched;
};

// The suspects must be of one suite, which the caller has locked, and either all or none of them
// imported. The caller must then pass the touched regressions to RecomputeRegressions.
Filed FileSuspects(Transaction& transaction, std::vector<SuspectWithCause> suspects);

}  // namespace warpwatch
