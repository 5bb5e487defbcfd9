#include "server/explain/correctness.h"

#include <fmt/ranges.h>

#include <optional>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/finding_kinds.h"
#include "lib/text/text.h"

namespace warpwatch {
namespace {

// No value if the benchmark has no check that says anything.
std::optional<Correctness> ByOwnChecks(const v1::Comparison& fixed, const v1::Check& check,
                                       bool status_is_a_check) {
  if (HasFinding(fixed, FindingKind::kQuick)) return std::nullopt;
  Strings errors;
  for (const v1::Finding& finding : fixed.findings()) {
    if (KindOf(finding) == FindingKind::kOutputError && finding.side() == fixed.candidate().label())
      errors.push_back(finding.detail());
  }
  if (!errors.empty())
    return {{v1::VERIFICATION_OUTPUT_WITHIN_TOLERANCE, fmt::to_string(fmt::join(errors, "; "))}};
  if (!check.outputs().empty()) return {{v1::VERIFICATION_OUTPUT_EQUAL, "its output is unchanged"}};
  if (!check.output_matches().empty())
    return {{v1::VERIFICATION_CHECK_PASSED, "it passes the benchmark's check"}};
  if (!status_is_a_check) return std::nullopt;
  return {{v1::VERIFICATION_CHECK_PASSED,
           "it exits with the right status, which is the benchmark's only check"}};
}

// The short names of the launched kernels, by how their outputs compare with the base's.
struct OutputTally {
  Strings identical, rounding, different, unknown;
  bool only_changed = false;

  explicit OutputTally(const v1::Comparison& fixed) {
    for (const v1::KernelComparison& row : fixed.kernels()) {
      if (row.has_metric() || row.base_launches() + row.candidate_launches() == 0) continue;
      // Whole runs compare only the outputs of the kernels whose code differs.
      if (row.same_code() && !row.has_output()) {
        only_changed = true;
        continue;
      }
      GroupOf(row).push_back(ShortName(row.name()));
    }
  }

  Strings& GroupOf(const v1::KernelComparison& row) {
    const v1::OutputState state = row.output().state();
    if (state == v1::OUTPUT_STATE_IDENTICAL) return identical;
    // With atomics, even one build rounds differently each time.
    if (state == v1::OUTPUT_STATE_ROUNDING || HasFinding(row, FindingKind::kRounding))
      return rounding;
    return state == v1::OUTPUT_STATE_DIFFERENT || state == v1::OUTPUT_STATE_WRONG ? different
                                                                                  : unknown;
  }
};

std::string FirstAndCount(const Strings& names) {
  if (names.size() == 1) return names[0];
  return fmt::format("{} and {}", names[0], Count(names.size() - 1, "other kernel"));
}

}  // namespace

Correctness CorrectnessOf(const v1::Comparison& fixed, const v1::Check& check,
                          bool status_is_a_check, const std::string& reference) {
  if (fixed.candidate().state() != v1::SIDE_STATE_TIMED)
    return {v1::VERIFICATION_NOT_RUN, "correctness is unverified: it was not run"};
  const OutputTally outputs(fixed);
  const std::string doubt =
      outputs.different.empty()
          ? ""
          : fmt::format("the output of {} differs from {}'s, or is wrong with both",
                        FirstAndCount(outputs.different), reference);
  if (std::optional<Correctness> checked = ByOwnChecks(fixed, check, status_is_a_check)) {
    if (!doubt.empty()) checked->words += ", but " + doubt;
    return *checked;
  }
  if (!doubt.empty()) return {v1::VERIFICATION_NO_CHECK, "correctness is in doubt: " + doubt};
  if (outputs.identical.empty() && outputs.rounding.empty()) {
    return {v1::VERIFICATION_NO_CHECK,
            HasFinding(fixed, FindingKind::kQuick)
                ? "correctness is unverified: a quick run ends before the benchmark's checks"
                : "correctness is unverified: only the benchmark's exit status is checked"};
  }
  if (!outputs.unknown.empty()) {
    return {v1::VERIFICATION_NO_CHECK,
            fmt::format("correctness is verified in part: outputs agree with {}'s, but that "
                        "of {} could not be compared",
                        reference, FirstAndCount(outputs.unknown))};
  }
  if (!outputs.rounding.empty()) {
    return {v1::VERIFICATION_OUTPUT_WITHIN_TOLERANCE,
            fmt::format("{}: the output differs from {}'s only in rounding",
                        FirstAndCount(outputs.rounding), reference)};
  }
  return {v1::VERIFICATION_OUTPUT_EQUAL,
          fmt::format("every {}kernel's output equals {}'s, in the launches that were replayed",
                      outputs.only_changed ? "changed " : "", reference)};
}

}  // namespace warpwatch
