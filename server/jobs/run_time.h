// Plans what a variant changes while its program runs: the compilers that the program calls, and
// its Python environment.
#pragma once

#include "server/jobs/targets.h"

namespace warpwatch {

// Why a planned build of nothing leads to no run, or "" if it does.
std::string WhyNoBuildCannotRun(const v1::JobPlan& plan, const v1::PlannedBuild& build,
                                const Target& target);

// Sets the fields from `jit` on, and returns what the worker must offer for them.
Strings PlanRunTime(const v1::JobPlan& plan, const v1::Benchmark& benchmark,
                    const v1::PlannedBuild& build, v1::RunVariant& variant);

}  // namespace warpwatch
