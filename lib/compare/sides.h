// The parts of a comparison that concern a whole side and not one kernel.
#pragma once

#include <set>
#include <string>

#include "lib/compare/compare.h"

namespace warpwatch {

// The variant's part of the run, or an empty message if the variant did not run.
const v1::VariantRun& RunOf(const Evidence& evidence);

// The tracer's name for a rejected graph launch, or for a kernel that it cannot name.
inline constexpr char kUnnamedLaunch[] = "?";

// The mangled names of the kernels that any process of the variant launched or tried to launch.
std::set<std::string> LaunchedBy(const Evidence& evidence);

// Adds the kernels that the side's whole runs loaded to its build.
void CompleteBuild(Evidence& evidence);

// Fills in the sides, all that differs between them, and findings about their runs.
void DescribeSides(const Evidence& base, const Evidence* candidate, v1::Comparison& comparison);

// Estimates the --budget that would decide the inconclusive rows, and adds a finding that gives it.
// `effort_needed` is as in BenchmarkTiming.
void AddCostOfMore(const Evidence& base, double effort_needed, v1::Comparison& comparison);

}  // namespace warpwatch
