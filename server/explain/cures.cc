#include "server/explain/cures.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/findings.h"
#include "lib/compare/verdict.h"
#include "server/explain/cure_list.h"

namespace warpwatch {
namespace {

constexpr double kHelps = 0.4;
constexpr int kMostConfirmations = 3;
constexpr std::size_t kMostCosts = 3;

struct Tried {
  Cure cure;
  v1::Workaround workaround;
};

// Both comparisons have the same base, so the ratio of their ratios is the cure's own effect.
Strings TimeCosts(const v1::Comparison& cured, const v1::Comparison& ill,
                  const std::string& subject) {
  std::multimap<double, std::string, std::greater<>> by_time_lost;
  for (const v1::KernelComparison& row : cured.kernels()) {
    const v1::KernelComparison* before = FindRow(ill, row.name());
    if (row.name() == subject || !row.has_ratio() || row.has_metric() ||
        (before != nullptr && before->code_digest() == row.code_digest() &&
         !row.code_digest().empty()))
      continue;
    const double ratio =
        row.ratio() / (before != nullptr && before->has_ratio() ? before->ratio() : 1);
    const double lost = (ratio - 1) * row.base_seconds();
    // A few samples cannot tell a small change, nor any in a kernel that hardly runs.
    if (ratio < 1 + 2 * cured.threshold() || lost < 0.001 * cured.gpu_time().base_seconds())
      continue;
    by_time_lost.emplace(
        lost, fmt::format("{} gets {:.0f}% slower", ShortName(row.name()), 100 * (ratio - 1)));
  }
  Strings costs;
  for (const auto& entry : by_time_lost) costs.push_back(entry.second);
  return costs;
}

Strings RiskCosts(const v1::Comparison& cured, const v1::Comparison& ill) {
  Strings costs;
  for (const v1::KernelComparison& row : cured.kernels()) {
    const v1::KernelComparison* before = FindRow(ill, row.name());
    const auto is_new = [&](const v1::Finding& finding) {
      return IsRisk(finding.kind()) &&
             (before == nullptr ||
              std::ranges::count(before->findings(), finding.kind(), &v1::Finding::kind) == 0);
    };
    const auto first = std::ranges::find_if(row.findings(), is_new);
    if (first != row.findings().end())
      costs.push_back(fmt::format("{}: {}", ShortName(row.name()), first->text()));
  }
  return costs;
}

std::string Correctness(const v1::Inquiry& inquiry, const v1::Comparison& cured) {
  if (cured.candidate().state() != v1::SIDE_STATE_TIMED)
    return "correctness is unverified: it was not run";
  const v1::Check& check = inquiry.benchmark().check();
  if (check.outputs().empty()) {
    return check.output_matches().empty() ? "correctness is unverified: the benchmark has no check"
                                          : "it passes the benchmark's check";
  }
  const std::string start = fmt::format("with {}, ", cured.candidate().label());
  Strings errors;
  for (const v1::Finding& finding : cured.findings()) {
    if (KindOf(finding) == FindingKind::kOutputError && finding.text().starts_with(start))
      errors.push_back(finding.text().substr(start.size()));
  }
  return errors.empty() ? "its output is unchanged" : fmt::to_string(fmt::join(errors, "; "));
}

auto OrderOf(const Tried& tried) {
  const v1::Workaround& one = tried.workaround;
  const bool helps =
      one.state() == v1::WORKAROUND_STATE_CONFIRMED || one.state() == v1::WORKAROUND_STATE_HELPS;
  const bool restores = one.recovered() >= kRestored;
  return std::tuple(
      helps && tried.cure.kind == Cure::kGoingBack ? v1::WORKAROUND_STATE_HELPS : one.state(),
      helps && tried.cure.kind == Cure::kGoingBack, !restores, helps && !one.costs().empty(),
      restores ? tried.cure.kind : Cure::kUpgrade, -one.recovered());
}

class Healer {
 public:
  Healer(Symptom& symptom, v1::Explanation& explanation)
      : symptom_(symptom),
        lab_(symptom.lab()),
        explanation_(explanation),
        runs_(lab_.inquiry().has_benchmark()) {}

  bool Run(const Cause& cause) {
    const std::vector<Cure> cures = ListCures(symptom_, cause, explanation_.axis());
    const Result* base = lab_.Try(lab_.base(), v1::CARE_BUILD, "cure");
    const Result* ill = lab_.Try(lab_.candidate(), v1::CARE_BUILD, "cure");
    bool known = base != nullptr && ill != nullptr;
    for (const Cure& cure : cures)
      known &= lab_.Try(cure.variant, v1::CARE_BUILD, "cure") != nullptr;
    if (!known) return false;
    for (const Cure& cure : cures) known &= Screen(cure, *base, *ill);
    if (!known || !Confirm()) return false;
    for (Tried& one : tried_) *explanation_.add_workarounds() = std::move(one.workaround);
    return true;
  }

 private:
  // A definition may change only the host's code, and so may a toolkit where the kernel's is equal.
  bool IsNothingNew(const Cure& cure, const Result& built, const Result& base, const Result& ill) {
    const v1::Variant& own = lab_.candidate();
    const bool code_is_the_cause = symptom_.CodeOf(base) != symptom_.CodeOf(ill);
    const bool reaches_host =
        cure.variant.driver() != own.driver() || cure.label.find("-D") != std::string::npos ||
        (!code_is_the_cause &&
         (cure.variant.toolkit() != own.toolkit() || cure.kind == Cure::kSuggested)) ||
        !cure.variant.library_toolkit().empty();
    if ((runs_ && reaches_host) || symptom_.CodeOf(built).empty()) return false;
    return symptom_.CodeOf(built) == symptom_.CodeOf(ill) ||
           !programs_.insert(ProgramCodeOf(built)).second;
  }

  bool Screen(const Cure& cure, const Result& base, const Result& ill) {
    const Result* result = lab_.Try(cure.variant, v1::CARE_BUILD, "cure");
    const bool is_back = cure.kind == Cure::kGoingBack || IsSameVariant(cure.variant, lab_.base());
    if (!is_back && Works(result->comparison.candidate())) {
      if (IsNothingNew(cure, *result, base, ill))
        return explanation_.add_same_code_cures(cure.label), true;
      if (runs_) result = lab_.Try(cure.variant, v1::CARE_QUICK, "cure");
      if (result == nullptr) return false;
    }
    v1::Workaround workaround = Assess(cure, result->comparison, lab_.inquiry().comparison());
    if (is_back) {
      // The search for the cause has measured it.
      const std::optional<v1::Trial> trial = symptom_.Probe(cure.variant, "cure");
      if (!trial) return false;
      Grade(*trial, 1, workaround);
      workaround.clear_correctness();
      workaround.clear_costs();
    }
    tried_.push_back({cure, workaround});
    return true;
  }

  // `ill_harm` is the candidate's, in the same run.
  void Grade(const v1::Trial& trial, double ill_harm, v1::Workaround& workaround) const {
    workaround.set_text(trial.text());
    workaround.set_state(v1::WORKAROUND_STATE_NOT_TRIED);
    if (!trial.has_harm()) return;
    workaround.set_recovered(ill_harm - trial.harm());
    workaround.set_state(workaround.recovered() >= kHelps ? v1::WORKAROUND_STATE_HELPS
                                                          : v1::WORKAROUND_STATE_NO_HELP);
    if (!trial.has_ratio()) return;
    const v1::KernelComparison& row = symptom_.row();
    workaround.set_ratio(trial.ratio());
    if (row.base_seconds() > 0)
      workaround.set_recovered_seconds(row.base_seconds() *
                                       (std::pow(row.ratio(), ill_harm) - trial.ratio()));
  }

  v1::Workaround Assess(const Cure& cure, const v1::Comparison& cured,
                        const v1::Comparison& ill) const {
    v1::Workaround workaround;
    workaround.set_label(cure.label);
    workaround.set_options(OptionsOf(cure.variant));
    const v1::Trial again = symptom_.Judge(ill);
    Grade(symptom_.Judge(cured), again.has_harm() ? again.harm() : 1, workaround);
    if (cured.candidate().state() == v1::SIDE_STATE_BROKEN) {
      workaround.set_state(v1::WORKAROUND_STATE_REJECTED);
      workaround.clear_recovered();
    }
    if (workaround.state() != v1::WORKAROUND_STATE_HELPS) return workaround;
    workaround.set_correctness(Correctness(lab_.inquiry(), cured));
    Strings costs =
        runs_
            ? TimeCosts(cured, ill,
                        symptom_.row().verdict() == v1::VERDICT_BROKEN ? "" : symptom_.row().name())
            : RiskCosts(cured, ill);
    if (costs.size() > kMostCosts + 1) {
      costs[kMostCosts] = fmt::format("and {} more", costs.size() - kMostCosts);
      costs.resize(kMostCosts + 1);
    }
    workaround.mutable_costs()->Add(costs.begin(), costs.end());
    return workaround;
  }

  // The best of many noisy figures flatters, so it is measured again, beside the candidate.
  bool Confirm() {
    for (int turn = 0;; ++turn) {
      std::ranges::stable_sort(tried_, {}, OrderOf);
      if (!runs_ || tried_.empty() || turn == kMostConfirmations) return true;
      Tried& best = tried_.front();
      if (best.workaround.state() != v1::WORKAROUND_STATE_HELPS ||
          best.workaround.correctness().empty())
        return true;
      const Result* ill =
          symptom_.needs_run() ? lab_.Try(lab_.candidate(), v1::CARE_CONFIRM, "cure") : &no_result_;
      const Result* cured = lab_.Try(best.cure.variant, v1::CARE_CONFIRM, "cure");
      if (ill == nullptr || cured == nullptr) return false;
      v1::Workaround fresh = Assess(best.cure, cured->comparison, ill->comparison);
      if (fresh.state() == v1::WORKAROUND_STATE_NOT_TRIED) return true;
      if (fresh.state() == v1::WORKAROUND_STATE_HELPS)
        fresh.set_state(v1::WORKAROUND_STATE_CONFIRMED);
      best.workaround = std::move(fresh);
    }
  }

  Symptom& symptom_;
  Lab& lab_;
  v1::Explanation& explanation_;
  const bool runs_;
  const Result no_result_;
  std::set<std::string> programs_;
  std::vector<Tried> tried_;
};

}  // namespace

bool FindCures(Symptom& symptom, const Cause& cause, v1::Explanation& explanation) {
  return Healer(symptom, explanation).Run(cause);
}

}  // namespace warpwatch
