// What went wrong with one row of a comparison, and how much of that any other variant shows.
#pragma once

#include <optional>

#include "lib/compare/finding_kinds.h"
#include "server/explain/lab.h"

namespace warpwatch {

// The value in Inquiry.subjects that stands for the benchmark as a whole.
inline constexpr int kWholeBenchmark = -1;

class Symptom {
 public:
  // `subject` is a position among the kernels of the lab's comparison, or kWholeBenchmark.
  Symptom(Lab& lab, int subject);

  Lab& lab() const { return lab_; }
  // For the whole benchmark, this is a row made from its total.
  const v1::KernelComparison& row() const { return row_; }
  bool is_whole() const { return whole_; }
  // Whether the symptom is in what the compiler reports, and not in a run.
  bool is_risk() const { return risk_.has_value(); }
  // Whether something fails, and no kernel is known to be the cause.
  bool is_unplaced_failure() const;
  // Whether a variant must be run to tell if it has the symptom.
  bool needs_run() const;
  // "is 14% slower", "loses occupancy".
  std::string Complaint() const;

  // Whether the kernel alone can be replayed, in place of runs of the variants' programs.
  bool can_screen() const { return can_screen_; }
  // The kernel, for a step that is about it alone.
  v1::FocusKernel Focus() const;
  // Screens the variant's kernel or, where that tells nothing, runs the variant with that care.
  // Null while the result is awaited.
  const Result* Measure(const v1::Variant& variant, v1::Care care, const std::string& purpose);

  // Builds the variant, and runs it unless its code equals that of a variant already judged. No
  // value while the results are awaited.
  std::optional<v1::Trial> Probe(const v1::Variant& variant, const std::string& purpose);
  // How much of the symptom the comparison's candidate shows.
  v1::Trial Judge(const v1::Comparison& comparison) const;

  // Equal for builds in which the code that matters is equal: the kernel's, or else the program's.
  // Empty when unknown.
  std::string CodeOf(const Result& built) const;

 private:
  // Equal for variants that must behave alike, provided that the cause is in the machine code.
  std::string BehaviourKey(const v1::Variant& variant, const Result& built) const;
  // Whether a variant's build shows the subject's machine code, which a JIT compiler may not have
  // made yet.
  bool IsKnownBeforeRunning() const;
  bool CanScreen() const;
  bool Tells(const Result& screened) const;
  // No value if the comparison does not tell whether the kernel's output is right.
  std::optional<v1::Trial> JudgeOutput(const v1::Comparison& comparison) const;
  double RiskIn(const v1::KernelComparison& row) const;
  std::string DescribeRisk(const v1::KernelComparison& row) const;

  Lab& lab_;
  const int subject_;
  const bool whole_;
  v1::KernelComparison row_;
  // The kind of its most serious finding, if it is at risk or at high risk.
  std::optional<FindingKind> risk_;
  bool fails_to_build_ = false;
  bool can_screen_ = false;
  // Keyed by BehaviourKey. A trial without a value is still to be run.
  std::map<std::string, std::optional<v1::Trial>> judged_;
};

// A digest of all of a build's kernels and libraries. Empty when unknown.
std::string ProgramCodeOf(const Result& built);

}  // namespace warpwatch
