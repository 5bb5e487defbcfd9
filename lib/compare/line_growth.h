// Findings that name a source line.
#pragma once

#include "lib/compare/finding_kinds.h"

namespace warpwatch {

// `kind` is kFp64Line or kLocalLine.
v1::Finding LineFinding(FindingKind kind, const v1::LineGrowth& line);

// The same finding with nothing quoted from the user's source.
v1::Finding WithoutSource(const v1::Finding& finding);

}  // namespace warpwatch
