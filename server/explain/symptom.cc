#include "server/explain/symptom.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "lib/blobs/digest.h"
#include "lib/codegen/kernel_name.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/origins.h"
#include "lib/compare/risk.h"
#include "lib/compare/timing.h"
#include "lib/compare/verdict.h"
#include "lib/report/cells.h"
#include "lib/suite/no_build.h"
#include "lib/variants/values.h"

namespace warpwatch {
namespace {

v1::KernelComparison TotalOf(const v1::Comparison& comparison) {
  v1::KernelComparison row;
  row.set_name(comparison.verdict() == v1::VERDICT_BROKEN
                   ? comparison.benchmark()
                   : "the total GPU time of " + comparison.benchmark());
  CopyVerdict(comparison.gpu_time(), row);
  if (comparison.verdict() == v1::VERDICT_BROKEN) row.set_verdict(v1::VERDICT_BROKEN);
  row.set_base_seconds(comparison.gpu_time().base_seconds());
  return row;
}

// Why one of the comparison's sides does not work. A rejected launch is the most precise answer.
std::string WhyItFailed(const v1::Comparison& comparison) {
  for (const v1::KernelComparison& row : comparison.kernels()) {
    for (const v1::Finding& finding : row.findings()) {
      if (KindOf(finding) == FindingKind::kRejectedLaunch)
        return fmt::format("{}: {}", ShortName(row.name()), finding.text());
    }
  }
  const v1::Side& side = comparison.candidate();
  if (Works(side)) return "the base failed beside it: " + comparison.base().reason();
  if (!side.build_failed()) return side.reason();
  const Strings lines = Split(side.output(), "\n");
  const auto error = std::ranges::find_if(lines, [](const std::string& line) {
    return RE2::PartialMatch(line, "(?i)error|fatal|time limit");
  });
  return error == lines.end() ? side.reason() : fmt::format("{}: {}", side.reason(), *error);
}

}  // namespace

std::string ProgramCodeOf(const Result& built) {
  std::set<std::string> parts;
  for (const v1::CompiledKernel& kernel : built.build->kernels())
    parts.insert(kernel.code_digest());
  if (parts.empty() || parts.contains("")) return "";
  for (const v1::Library& library : built.spec->libraries())
    parts.insert(library.SerializeAsString());
  return Digest(fmt::to_string(fmt::join(parts, "")));
}

Symptom::Symptom(Lab& lab, int subject)
    : lab_(lab), subject_(subject), whole_(subject == kWholeBenchmark) {
  const v1::Comparison& comparison = lab.inquiry().comparison();
  row_ = whole_ ? TotalOf(comparison) : comparison.kernels(subject);
  fails_to_build_ =
      row_.verdict() == v1::VERDICT_BROKEN && lab.inquiry().candidate().artifact().empty();
  const auto kinds = FindingKinds();
  const auto most_serious = std::ranges::find_if(kinds, [&](const FindingKindInfo& info) {
    return !info.risk.empty() && HasFinding(row_, info.kind);
  });
  if (row_.verdict() == v1::VERDICT_AT_RISK && most_serious != kinds.end())
    risk_ = most_serious->kind;
  if (!IsRegression(row_.verdict()) && HasFinding(row_, FindingKind::kSchedule))
    risk_ = FindingKind::kSchedule;
  can_screen_ = CanScreen();
}

bool Symptom::IsKnownBeforeRunning() const {
  if (!IsNoBuild(lab_.inquiry().base().spec().build()))
    return row_.origin() == v1::CODE_ORIGIN_UNSPECIFIED;
  // A wrong output was seen in the base's specialisation, which is the one that builds assemble.
  return IsAssembledAtRunTime(row_.origin()) &&
         (HasWrongOutput(row_) || !HasFinding(row_, FindingKind::kSpecialisation));
}

bool Symptom::CanScreen() const {
  const v1::Inquiry& inquiry = lab_.inquiry();
  const bool own_code_differs = row_.has_same_code() && !row_.same_code();
  if (!inquiry.launches().contains(subject_) || !needs_run() || !own_code_differs ||
      !row_.base_name().empty() || lab_.investigation().request().method() == v1::METHOD_PROCESS ||
      lab_.base().revision().snapshot() != lab_.candidate().revision().snapshot())
    return false;
  if (!IsKnownBeforeRunning() || lab_.base().environment() != lab_.candidate().environment())
    return false;
  if (HasWrongOutput(row_)) return true;
  const auto lists_it = [&](const v1::Uncompared& group) {
    return std::ranges::count(group.kernels(), row_.name()) > 0;
  };
  return row_.verdict() == v1::VERDICT_SLOWER &&
         std::ranges::none_of(inquiry.comparison().not_replayed(), lists_it);
}

v1::FocusKernel Symptom::Focus() const {
  // Bisection must tell all of the regression from half of it.
  constexpr double kPrecisionAsShare = 0.15;
  v1::FocusKernel kernel;
  kernel.set_name(row_.name());
  if (row_.verdict() == v1::VERDICT_SLOWER)
    kernel.set_precision(kPrecisionAsShare * std::log(row_.ratio()));
  const auto& launches = lab_.inquiry().launches();
  if (launches.contains(subject_)) *kernel.mutable_launch() = launches.at(subject_);
  return kernel;
}

bool Symptom::Tells(const Result& screened) const {
  const v1::KernelComparison* row = FindRow(screened.comparison, row_);
  return row != nullptr &&
         (row->verdict() == v1::VERDICT_BROKEN || Judge(screened.comparison).has_harm());
}

const Result* Symptom::Measure(const v1::Variant& variant, v1::Care care,
                               const std::string& purpose) {
  if (!can_screen_ || variant.driver() != lab_.base().driver())
    return lab_.Try(variant, care, purpose);
  const Result* screened = lab_.Try(variant, v1::CARE_SCREEN, purpose, {Focus()});
  bool replay_shows_it = true;
  // Whole runs may have found a slowdown that a launch alone does not have.
  if (row_.method() != v1::METHOD_LAUNCH && !HasWrongOutput(row_)) {
    constexpr double kMinReplayedShare = 0.7;
    const Result* control = lab_.Try(lab_.candidate(), v1::CARE_SCREEN, purpose, {Focus()});
    if (control == nullptr) return nullptr;
    replay_shows_it = Judge(control->comparison).harm() >= kMinReplayedShare;
  }
  if (screened == nullptr || (replay_shows_it && Tells(*screened))) return screened;
  // A reassembly has no program to run.
  if (variant.has_reassembly()) return &lab_.not_measured();
  return lab_.Try(variant, care, purpose);
}

bool Symptom::is_unplaced_failure() const {
  return row_.verdict() == v1::VERDICT_BROKEN && !HasWrongOutput(row_);
}

bool Symptom::needs_run() const { return lab_.inquiry().has_benchmark() && !fails_to_build_; }

std::string Symptom::Complaint() const {
  if (fails_to_build_) return "does not build";
  if (HasWrongOutput(row_)) return "writes a wrong output";
  if (row_.verdict() == v1::VERDICT_BROKEN)
    return HasFinding(row_, FindingKind::kRejectedLaunch) ? "cannot be launched" : "is broken";
  if (risk_ == FindingKind::kSchedule)
    return fmt::format("takes an estimated {:.0f}% more cycles", 100 * std::expm1(RiskIn(row_)));
  if (risk_) return std::string(InfoOf(*risk_).risk);
  const char* worse = row_.metric().higher_is_better() ? "worse" : "slower";
  if (row_.ratio() >= 2) return fmt::format("is {:.1f}× {}", row_.ratio(), worse);
  const double percent = 100 * (row_.ratio() - 1);
  const int decimals = percent < 10 ? 1 : 0;
  return fmt::format("is {:.{}f}% {}", percent, decimals, worse);
}

// Local memory and cycles are measured by how much they grew. Any other risk is there or not.
double Symptom::RiskIn(const v1::KernelComparison& row) const {
  const auto spill_bytes = [](const v1::Resources& side) {
    return 1.0 * side.spill_store_bytes() + side.spill_load_bytes();
  };
  if (risk_ == FindingKind::kSpills) return spill_bytes(row.candidate()) - spill_bytes(row.base());
  if (risk_ == FindingKind::kStack)
    return 1.0 * row.candidate().stack_bytes() - row.base().stack_bytes();
  if (risk_ == FindingKind::kSchedule) {
    // A build whose cycles cannot be estimated has not been shown to cure anything.
    const v1::KernelComparison& judged = HasEstimate(row.base(), row.candidate()) ? row : row_;
    return std::log(EstimatedRatio(judged.base(), judged.candidate()));
  }
  return HasFinding(row, *risk_) ? 1 : 0;
}

// The figure of the row's candidate that the risk is about.
std::string Symptom::DescribeRisk(const v1::KernelComparison& row) const {
  const v1::Resources& resources = row.candidate();
  switch (*risk_) {
    case FindingKind::kFp64:
      return Count(resources.instructions().fp64(), "FP64 instruction");
    case FindingKind::kTensor:
      return Count(resources.instructions().tensor(), "tensor-core instruction");
    case FindingKind::kSpills:
      return fmt::format("{} B of spill stores", resources.spill_store_bytes());
    case FindingKind::kStack:
      return fmt::format("{} B of stack", resources.stack_bytes());
    case FindingKind::kSchedule:
      if (!HasEstimate(row.base(), resources)) return "no estimate of cycles";
      return "estimated cycles " + SignedChange(EstimatedRatio(row.base(), resources));
    case FindingKind::kPtxasNote:
      return HasFinding(row, *risk_) ? "the note" : "no note";
    case FindingKind::kLargestBlock:
      return fmt::format("blocks of up to {}", resources.max_block_threads());
    default:
      return fmt::format("occupancy {:.0f}%", 100 * resources.occupancy());
  }
}

// The base's output is known to be right, so any variant that differs from it has the symptom, even
// one whose flags leave it without a referee.
std::optional<v1::Trial> Symptom::JudgeOutput(const v1::Comparison& comparison) const {
  const v1::KernelComparison* row = FindRow(comparison, row_);
  v1::Trial trial;
  switch (row == nullptr ? v1::OUTPUT_STATE_UNSPECIFIED : row->output().state()) {
    case v1::OUTPUT_STATE_IDENTICAL:
    case v1::OUTPUT_STATE_ROUNDING:
      trial.set_harm(0);
      trial.set_text("right output");
      return trial;
    case v1::OUTPUT_STATE_DIFFERENT:
    case v1::OUTPUT_STATE_WRONG:
      trial.set_harm(1);
      trial.set_text(row->output().candidate_wrong() ? "wrong output" : "not the base's output");
      return trial;
    default:
      return std::nullopt;
  }
}

v1::Trial Symptom::Judge(const v1::Comparison& comparison) const {
  v1::Trial trial;
  const bool broken = comparison.candidate().state() == v1::SIDE_STATE_BROKEN;
  const bool works = Works(comparison.base()) && Works(comparison.candidate());
  if (!works) trial.set_text(WhyItFailed(comparison));
  const v1::KernelComparison* own = FindRow(comparison, row_);
  // A build that failed in a screening has broken no side.
  if (works && own != nullptr && HasFinding(*own, FindingKind::kBroken) &&
      comparison.replays() > 0 && comparison.candidate().state() == v1::SIDE_STATE_COMPILED) {
    trial.set_text(own->findings().rbegin()->text());
    if (row_.verdict() == v1::VERDICT_BROKEN) trial.set_harm(1);
    return trial;
  }
  if (HasWrongOutput(row_)) {
    if (const std::optional<v1::Trial> judged = JudgeOutput(comparison)) return *judged;
    // The program's own check can stand in only if it noticed the fault in the job.
    const bool was_run = comparison.base().state() == v1::SIDE_STATE_TIMED;
    if (Works(lab_.inquiry().comparison().candidate()) || (works && !was_run && needs_run())) {
      if (works) trial.set_text("its output could not be compared");
      return trial;
    }
  }
  if (row_.verdict() == v1::VERDICT_BROKEN) {
    // A variant that does not build says nothing about a failure at run time.
    const bool ran = comparison.base().state() == v1::SIDE_STATE_TIMED;
    if (broken && (fails_to_build_ || ran)) trial.set_harm(1);
    if (works) {
      trial.set_harm(0);
      trial.set_text(ran ? "it works" : "it builds");
    }
    return trial;
  }
  if (!works) return trial;
  const v1::KernelComparison total = TotalOf(comparison);
  const v1::KernelComparison* row = whole_ ? &total : FindRow(comparison, row_);
  if (row == nullptr || !(risk_ ? row->has_candidate() : row->has_ratio())) {
    trial.set_text("it has no such kernel");
  } else if (!risk_) {
    trial.set_ratio(row->ratio());
    trial.set_harm(std::log(row->ratio()) / std::log(row_.ratio()));
    trial.set_text(ShortChangeCell(*row));
  } else {
    trial.set_harm(RiskIn(*row) / RiskIn(row_));
    trial.set_text(
        fmt::format("{} registers, {}", row->candidate().registers(), DescribeRisk(*row)));
  }
  return trial;
}

std::string Symptom::CodeOf(const Result& built) const {
  if (!IsKnownBeforeRunning()) return "";
  if (is_unplaced_failure() || row_.code_digest().empty()) return ProgramCodeOf(built);
  const v1::KernelComparison* row = FindRow(built.comparison, row_);
  return row == nullptr ? "" : row->code_digest();
}

std::string Symptom::BehaviourKey(const v1::Variant& variant, const Result& built) const {
  Strings parts = {CodeOf(built), variant.revision().snapshot()};
  for (const Axis& axis : Axes()) {
    if (axis.reach != Reach::kDeviceCode && axis.id != AxisId::kSource)
      parts.push_back(SettingOf(axis, variant));
  }
  return ShellJoin(parts);
}

std::optional<v1::Trial> Symptom::Probe(const v1::Variant& variant, const std::string& purpose) {
  const auto labelled = [&](v1::Trial trial) {
    trial.set_label(lab_.LabelOf(variant));
    return trial;
  };
  if (IsSameVariant(variant, lab_.candidate())) return labelled(Judge(lab_.inquiry().comparison()));
  if (IsSameVariant(variant, lab_.base())) {
    v1::Trial trial;
    trial.set_harm(0);
    trial.set_text("the base");
    if (row_.has_ratio()) trial.set_ratio(1);
    return labelled(trial);
  }
  const Result* built = lab_.Try(variant, v1::CARE_BUILD, purpose);
  const Result* base = needs_run() ? lab_.Try(lab_.base(), v1::CARE_BUILD, purpose) : built;
  const Result* candidate =
      needs_run() ? lab_.Try(lab_.candidate(), v1::CARE_BUILD, purpose) : built;
  if (built == nullptr || base == nullptr || candidate == nullptr) return std::nullopt;
  if (!needs_run() || !Works(built->comparison.candidate()))
    return labelled(Judge(built->comparison));

  // Equal machine code can stand in for a run only if the job's sides differ in machine code.
  const bool code_decides = !CodeOf(*built).empty() && CodeOf(*base) != CodeOf(*candidate);
  if (code_decides) {
    judged_.emplace(BehaviourKey(lab_.base(), *base), Probe(lab_.base(), purpose));
    judged_.emplace(BehaviourKey(lab_.candidate(), *candidate), Probe(lab_.candidate(), purpose));
    if (const auto same = judged_.find(BehaviourKey(variant, *built)); same != judged_.end()) {
      if (!same->second) return std::nullopt;
      v1::Trial trial = *same->second;
      if (trial.label() != lab_.LabelOf(variant))
        trial.set_text("the same machine code as " + trial.label());
      return labelled(trial);
    }
  }
  const Result* ran = Measure(variant, v1::CARE_FULL, purpose);
  const std::optional<v1::Trial> trial =
      ran == nullptr ? std::nullopt : std::optional(labelled(Judge(ran->comparison)));
  if (code_decides) judged_.emplace(BehaviourKey(variant, *built), trial);
  return trial;
}

}  // namespace warpwatch
