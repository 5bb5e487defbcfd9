// Decides what the outputs of replayed launches say of a kernel. docs/replay.md has the rules.
//
// A false "wrong" is the worst thing that this can say, so it needs every condition there. Any
// other difference is a finding that fails nothing.
#pragma once

#include "lib/compare/kernel_match.h"
#include "lib/compare/replayed_launches.h"

namespace warpwatch {

// Whether the kernel's PTX leaves ptxas no freedom in its results, so that a correct build gives
// exactly what the referee does.
bool CanBeRefereed(const v1::CatalogKernel& kernel);

// No value unless the outputs show that a build cannot stand in for the control.
std::optional<Obstacle> WhyNotInterchangeable(const std::string& name, const PairedLaunch& paired);

struct KernelOutput {
  // If this is set, the outputs were not compared, and the other fields mean nothing.
  std::optional<Obstacle> obstacle;
  v1::OutputComparison comparison;
  std::optional<v1::Finding> finding;
  // Whether the candidate is wrong and the base is right.
  bool is_broken = false;
};

// Has an entry for each kernel whose outputs the run was to compare.
std::map<std::string, KernelOutput> JudgeOutputs(const Evidence& base, const Evidence& candidate,
                                                 const KernelMatch& match, const v1::RunSpec& spec);

}  // namespace warpwatch
