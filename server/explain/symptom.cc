#include "server/explain/symptom.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "lib/blobs/digest.h"
#include "lib/codegen/kernel_name.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/timing.h"
#include "lib/compare/verdict.h"
#include "lib/report/cells.h"

namespace warpwatch {
namespace {

// Gravest first, each with what it says of a kernel.
constexpr std::array<std::pair<const char*, const char*>, 7> kRisks = {{
    {"fp64", "computes in double precision"},
    {"tensor", "has lost its tensor-core instructions"},
    {"spills", "spills more"},
    {"stack", "keeps more in local memory"},
    {"ptxas_note", "has a new performance note from ptxas"},
    {"largest_block", "launches only in smaller blocks"},
    {"occupancy", "loses occupancy"},
}};

bool Has(const v1::KernelComparison& row, const std::string& kind) {
  return std::ranges::count(row.findings(), kind, &v1::Finding::kind) > 0;
}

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

// A rejected launch is best told with its kernel's figures.
std::string WhyNot(const v1::Comparison& comparison) {
  for (const v1::KernelComparison& row : comparison.kernels()) {
    for (const v1::Finding& finding : row.findings()) {
      if (KindOf(finding) == FindingKind::kRejectedLaunch)
        return fmt::format("{}: {}", ShortName(row.name()), finding.text());
    }
  }
  const v1::Side& side = comparison.candidate();
  if (Works(side)) return "the base failed beside it: " + comparison.base().reason();
  const bool build_failed =
      side.state() == v1::SIDE_STATE_BROKEN && side.reason().starts_with("its build");
  const Strings lines = Split(side.output(), "\n");
  const auto error = std::ranges::find_if(lines, [](const std::string& line) {
    return RE2::PartialMatch(line, "(?i)error|fatal|time limit");
  });
  return build_failed && error != lines.end() ? fmt::format("{}: {}", side.reason(), *error)
                                              : side.reason();
}

}  // namespace

bool IsHarmed(v1::Verdict verdict) { return Rank(verdict) <= Rank(v1::VERDICT_AT_RISK); }

const v1::KernelComparison* FindRow(const v1::Comparison& comparison, const std::string& name) {
  const auto row = std::ranges::find(comparison.kernels(), name, &v1::KernelComparison::name);
  return row == comparison.kernels().end() ? nullptr : &*row;
}

std::string ProgramCodeOf(const Result& built) {
  std::set<std::string> parts;
  for (const v1::CompiledKernel& kernel : built.build->kernels())
    parts.insert(kernel.code_digest());
  if (parts.empty() || parts.contains("")) return "";
  for (const v1::Library& library : built.spec->libraries())
    parts.insert(library.SerializeAsString());
  return Digest(fmt::to_string(fmt::join(parts, "")));
}

Symptom::Symptom(Lab& lab, int subject) : lab_(lab), whole_(subject == kWholeBenchmark) {
  const v1::Comparison& comparison = lab.inquiry().comparison();
  row_ = whole_ ? TotalOf(comparison) : comparison.kernels(subject);
  fails_to_build_ =
      row_.verdict() == v1::VERDICT_BROKEN && lab.inquiry().candidate().artifact().empty();
  const auto* const gravest =
      std::ranges::find_if(kRisks, [&](const auto& risk) { return Has(row_, risk.first); });
  if (row_.verdict() == v1::VERDICT_AT_RISK && gravest != kRisks.end()) risk_ = gravest->first;
}

bool Symptom::needs_run() const { return lab_.inquiry().has_benchmark() && !fails_to_build_; }

std::string Symptom::Complaint() const {
  if (fails_to_build_) return "does not build";
  if (row_.verdict() == v1::VERDICT_BROKEN)
    return Has(row_, "rejected_launch") ? "cannot be launched" : "is broken";
  for (const auto& [kind, complaint] : kRisks) {
    if (kind == risk_) return complaint;
  }
  const char* worse = row_.metric().higher_is_better() ? "worse" : "slower";
  const double percent = 100 * (row_.ratio() - 1);
  return row_.ratio() >= 2 ? fmt::format("is {:.1f}× {}", row_.ratio(), worse)
                           : fmt::format("is {:.{}f}% {}", percent, percent < 10 ? 1 : 0, worse);
}

double Symptom::RiskIn(const v1::KernelComparison& row) const {
  const auto bytes = [&](const v1::Resources& side) {
    return risk_ == "stack" ? 1.0 * side.stack_bytes()
                            : 1.0 * side.spill_store_bytes() + side.spill_load_bytes();
  };
  if (risk_ == "spills" || risk_ == "stack") return bytes(row.candidate()) - bytes(row.base());
  return Has(row, risk_) ? 1 : 0;
}

std::string Symptom::DescribeRisk(const v1::KernelComparison& row) const {
  const v1::Resources& own = row.candidate();
  return fmt::format(
      "{} registers, {}", own.registers(),
      risk_ == "fp64"            ? Count(own.instructions().fp64(), "FP64 instruction")
      : risk_ == "tensor"        ? Count(own.instructions().tensor(), "tensor-core instruction")
      : risk_ == "spills"        ? fmt::format("{} B of spill stores", own.spill_store_bytes())
      : risk_ == "stack"         ? fmt::format("{} B of stack", own.stack_bytes())
      : risk_ == "ptxas_note"    ? (Has(row, risk_) ? "the note" : "no note")
      : risk_ == "largest_block" ? fmt::format("blocks of up to {}", own.max_block_threads())
                                 : fmt::format("occupancy {:.0f}%", 100 * own.occupancy()));
}

v1::Trial Symptom::Judge(const v1::Comparison& comparison) const {
  v1::Trial trial;
  const bool broken = comparison.candidate().state() == v1::SIDE_STATE_BROKEN;
  const bool works = Works(comparison.base()) && Works(comparison.candidate());
  if (!works) trial.set_text(WhyNot(comparison));
  if (row_.verdict() == v1::VERDICT_BROKEN) {
    // One that does not build says nothing of a failure at run time.
    const bool ran = comparison.base().state() == v1::SIDE_STATE_TIMED;
    if (broken && (fails_to_build_ || ran)) trial.set_harm(1);
    if (works) trial.set_harm(0);
    if (works) trial.set_text(ran ? "it works" : "it builds");
    return trial;
  }
  if (!works) return trial;
  const v1::KernelComparison total = TotalOf(comparison);
  const v1::KernelComparison* row = whole_ ? &total : FindRow(comparison, row_.name());
  if (row == nullptr || (risk_.empty() ? !row->has_ratio() : !row->has_candidate())) {
    trial.set_text("it has no such kernel");
  } else if (risk_.empty()) {
    trial.set_ratio(row->ratio());
    trial.set_harm(std::log(row->ratio()) / std::log(row_.ratio()));
    const std::string change = MetricChangeCell(*row);
    trial.set_text(change.substr(0, change.find(" ±?")));
  } else {
    trial.set_harm(RiskIn(*row) / RiskIn(row_));
    trial.set_text(DescribeRisk(*row));
  }
  return trial;
}

std::string Symptom::CodeOf(const Result& built) const {
  if (row_.verdict() == v1::VERDICT_BROKEN || row_.code_digest().empty())
    return ProgramCodeOf(built);
  const v1::KernelComparison* row = FindRow(built.comparison, row_.name());
  return row == nullptr ? "" : row->code_digest();
}

std::optional<v1::Trial> Symptom::Probe(const v1::Variant& variant, const std::string& aim) {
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
  const Result* built = lab_.Try(variant, v1::CARE_BUILD, aim);
  const Result* base = needs_run() ? lab_.Try(lab_.base(), v1::CARE_BUILD, aim) : built;
  const Result* candidate = needs_run() ? lab_.Try(lab_.candidate(), v1::CARE_BUILD, aim) : built;
  if (built == nullptr || base == nullptr || candidate == nullptr) return std::nullopt;
  if (!needs_run() || !Works(built->comparison.candidate()))
    return labelled(Judge(built->comparison));

  // Flags and source reach the host's code too. If the sides' code is equal, the cause is
  // elsewhere.
  const auto key_of = [&](const v1::Variant& one, const Result& result) {
    return fmt::format("{} {} {} {}", CodeOf(result), fmt::join(one.flags(), " "),
                       one.revision().snapshot(), one.driver());
  };
  const bool code_tells = !CodeOf(*built).empty() && CodeOf(*base) != CodeOf(*candidate);
  if (code_tells) {
    judged_.emplace(key_of(lab_.base(), *base), Probe(lab_.base(), aim));
    judged_.emplace(key_of(lab_.candidate(), *candidate), Probe(lab_.candidate(), aim));
    if (const auto same = judged_.find(key_of(variant, *built)); same != judged_.end()) {
      if (!same->second) return std::nullopt;
      v1::Trial trial = *same->second;
      if (trial.label() != lab_.LabelOf(variant))
        trial.set_text("the same machine code as " + trial.label());
      return labelled(trial);
    }
  }
  const Result* ran = lab_.Try(variant, v1::CARE_FULL, aim);
  const std::optional<v1::Trial> trial =
      ran == nullptr ? std::nullopt : std::optional(labelled(Judge(ran->comparison)));
  if (code_tells) judged_.emplace(key_of(variant, *built), trial);
  return trial;
}

}  // namespace warpwatch
