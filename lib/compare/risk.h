// Grades how likely a kernel that was not timed is to be slower. docs/findings.md gives the rule,
// and docs/performance.md how often it is right.
#pragma once

#include "warpwatch/v1/comparison.pb.h"

namespace warpwatch {

// The candidate's estimated cycles over the base's; 1 if they are unknown.
double EstimatedRatio(const v1::Resources& base, const v1::Resources& candidate);

// False if a side's code is unknown, or if other unrolling may be all that keeps the ratio near 1.
bool HasEstimate(const v1::Resources& base, const v1::Resources& candidate);

// Whether the row got worse or is at high risk, which makes it worth explaining.
bool IsSuspect(const v1::KernelComparison& row);

// Sets `risk` and `improved` from the row's resources, findings and compile-only verdict, which
// stays.
void GradeRisk(v1::KernelComparison& row);

}  // namespace warpwatch
