// Applies a suite's budgets and accepted changes, and decides what fails a CI gate.
#pragma once

#include <set>

#include "lib/text/text.h"
#include "warpwatch/v1/comparison.pb.h"
#include "warpwatch/v1/farm_service.pb.h"
#include "warpwatch/v1/suite.pb.h"

namespace warpwatch {

// What fails a gate.
struct FailOn {
  std::set<v1::Verdict> verdicts;
  bool high_risk = false;
  bool dropped_arch = false;
};

// Marks the rows that are over a budget or accepted. No verdict changes.
void ApplyGates(const v1::Suite& suite, v1::Comparison& comparison);

// A sentence for each budget that matches no kernel, or that limits a figure that is not known.
Strings DescribeUncheckedBudgets(const v1::Suite& suite, const v1::GetReportResponse& report);

// Whether the row has a verdict or grade in `fail_on` that is not accepted, or is over a budget.
// Nothing fails if `fail_on` names nothing.
bool Fails(const v1::KernelComparison& row, const FailOn& fail_on);

// Whether the comparison fails for a reason that no row shows: its total time, a dropped arch, or a
// broken side.
bool FailsAsAWhole(const v1::Comparison& comparison, const FailOn& fail_on);

}  // namespace warpwatch
