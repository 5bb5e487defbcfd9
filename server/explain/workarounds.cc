#include "server/explain/workarounds.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/verdict.h"
#include "lib/variants/values.h"
#include "server/explain/proposals.h"
#include "server/explain/side_effects.h"

namespace warpwatch {
namespace {

// A workaround that recovers less of the regression than this is no help.
constexpr double kHelpingShare = 0.4;
constexpr int kMaxConfirmations = 3;
constexpr char kPurpose[] = "workaround";

struct TriedProposal {
  Proposal proposal;
  v1::Workaround workaround;
};

// Smaller is better. Returning to the old version is the last resort among those that help.
auto RankOf(const TriedProposal& tried) {
  const v1::Workaround& workaround = tried.workaround;
  const bool helps = workaround.state() == v1::WORKAROUND_STATE_CONFIRMED ||
                     workaround.state() == v1::WORKAROUND_STATE_HELPS;
  const bool last_resort = helps && workaround.kind() == v1::WORKAROUND_KIND_REVERT;
  const bool restores = workaround.recovered() >= kRestoringShare;
  const bool has_costs = helps && !workaround.costs().empty();
  const v1::WorkaroundState state = last_resort ? v1::WORKAROUND_STATE_HELPS : workaround.state();
  // The kind decides only among those that restore the kernel.
  const v1::WorkaroundKind kind = restores ? workaround.kind() : v1::WORKAROUND_KIND_UNSPECIFIED;
  return std::tuple(state, last_resort, !restores, has_costs, kind, -workaround.recovered());
}

std::multiset<std::string> MacrosOf(const v1::Variant& variant) {
  std::multiset<std::string> macros;
  for (const std::string& flag : variant.flags()) {
    if (flag.find("-D") != std::string::npos) macros.insert(flag);
  }
  return macros;
}

// Each method that returns a bool returns false while it waits for results.
class WorkaroundSearch {
 public:
  WorkaroundSearch(Symptom& symptom, v1::Explanation& explanation)
      : symptom_(symptom),
        lab_(symptom.lab()),
        explanation_(explanation),
        timed_(lab_.inquiry().has_benchmark()) {}

  bool Run(const Cause& cause) {
    const std::vector<Proposal> proposals = ProposeWorkarounds(symptom_, cause);
    base_ = Build(lab_.base());
    candidate_ = Build(lab_.candidate());
    bool complete = base_ != nullptr && candidate_ != nullptr;
    for (const Proposal& proposal : proposals) complete &= Build(proposal.variant) != nullptr;
    if (!complete) return false;
    for (const Proposal& proposal : proposals) complete &= Screen(proposal);
    if (!complete || !ConfirmBest()) return false;
    for (TriedProposal& tried : tried_)
      *explanation_.add_workarounds() = std::move(tried.workaround);
    return true;
  }

 private:
  const Result* Build(const v1::Variant& variant) {
    return lab_.Try(variant, v1::CARE_BUILD, kPurpose);
  }

  // Whether it may behave differently from the candidate even if its kernels' machine code is
  // equal.
  bool MayChangeMoreThanKernels(const Proposal& proposal) const {
    const v1::Variant& variant = proposal.variant;
    const v1::Variant& candidate = lab_.candidate();
    for (const Axis& axis : Axes()) {
      if (axis.has_versions() && axis.reach != Reach::kDeviceCode &&
          SettingOf(axis, variant) != SettingOf(axis, candidate))
        return true;
    }
    if (!variant.library_toolkit().empty() || MacrosOf(variant) != MacrosOf(candidate)) return true;
    const bool cause_is_outside_kernels = symptom_.CodeOf(*base_) == symptom_.CodeOf(*candidate_);
    return cause_is_outside_kernels && (variant.toolkit() != candidate.toolkit() ||
                                        proposal.kind == v1::WORKAROUND_KIND_SUGGESTED);
  }

  // Whether it has the candidate's machine code or an earlier proposal's, so that a run is
  // pointless.
  bool RepeatsKnownCode(const Proposal& proposal, const Result& built) {
    const std::string code = symptom_.CodeOf(built);
    if (code.empty() || (timed_ && MayChangeMoreThanKernels(proposal))) return false;
    return code == symptom_.CodeOf(*candidate_) ||
           !seen_programs_.insert(ProgramCodeOf(built)).second;
  }

  bool Screen(const Proposal& proposal) {
    const Result* result = Build(proposal.variant);
    const bool reverts =
        proposal.kind == v1::WORKAROUND_KIND_REVERT || IsSameVariant(proposal.variant, lab_.base());
    if (!reverts && Works(result->comparison.candidate())) {
      if (RepeatsKnownCode(proposal, *result)) {
        explanation_.add_same_code_cures(proposal.label);
        return true;
      }
      if (timed_) result = lab_.Try(proposal.variant, v1::CARE_QUICK, kPurpose);
      if (result == nullptr) return false;
    }
    v1::Workaround workaround = Assess(proposal, result->comparison, lab_.inquiry().comparison());
    if (reverts) {
      // The search for the cause has already measured this variant.
      const std::optional<v1::Trial> trial = symptom_.Probe(proposal.variant, kPurpose);
      if (!trial) return false;
      Grade(*trial, 1, workaround);
      workaround.clear_verification();
      workaround.clear_correctness();
      workaround.clear_costs();
    }
    tried_.push_back({proposal, workaround});
    return true;
  }

  // `candidate_harm` is the share of the regression that the candidate showed in the same run.
  void Grade(const v1::Trial& trial, double candidate_harm, v1::Workaround& workaround) const {
    workaround.set_text(trial.text());
    workaround.set_state(v1::WORKAROUND_STATE_NOT_TRIED);
    if (!trial.has_harm()) return;
    workaround.set_recovered(candidate_harm - trial.harm());
    workaround.set_state(workaround.recovered() >= kHelpingShare ? v1::WORKAROUND_STATE_HELPS
                                                                 : v1::WORKAROUND_STATE_NO_HELP);
    if (!trial.has_ratio()) return;
    const v1::KernelComparison& row = symptom_.row();
    workaround.set_ratio(trial.ratio());
    const double candidate_ratio = std::pow(row.ratio(), candidate_harm);
    if (row.base_seconds() > 0)
      workaround.set_recovered_seconds(row.base_seconds() * (candidate_ratio - trial.ratio()));
  }

  // Without times, a workaround for a kernel at risk is one only if the kernel is then at no risk.
  // It may otherwise have traded spills for arrays in local memory, which cost as much.
  const v1::Finding* RemainingRisk(const v1::Comparison& fixed) const {
    const v1::KernelComparison* row = FindRow(fixed, symptom_.row().name());
    if (symptom_.row().verdict() != v1::VERDICT_AT_RISK || row == nullptr) return nullptr;
    const auto risk = std::ranges::find_if(row->findings(), IsRisk);
    return risk == row->findings().end() ? nullptr : &*risk;
  }

  // Why a workaround that helps the kernel is none after all.
  std::optional<std::string> ObjectionTo(const v1::Comparison& fixed) const {
    if (const v1::Finding* risk = RemainingRisk(fixed))
      return "it is itself at risk: " + risk->text();
    for (const v1::KernelComparison& row : fixed.kernels()) {
      const v1::KernelComparison* before = FindRow(lab_.inquiry().comparison(), row);
      if (HasWrongOutput(row) && (before == nullptr || !HasWrongOutput(*before)))
        return fmt::format("it makes the output of {} wrong", ShortName(row.name()));
    }
    return std::nullopt;
  }

  v1::Workaround Assess(const Proposal& proposal, const v1::Comparison& fixed,
                        const v1::Comparison& regressed) const {
    v1::Workaround workaround;
    workaround.set_kind(proposal.kind);
    workaround.set_label(proposal.label);
    workaround.set_options(OptionsOf(proposal.variant));
    const v1::Trial candidate = symptom_.Judge(regressed);
    Grade(symptom_.Judge(fixed), candidate.has_harm() ? candidate.harm() : 1, workaround);
    if (fixed.candidate().state() == v1::SIDE_STATE_BROKEN) {
      workaround.set_state(v1::WORKAROUND_STATE_REJECTED);
      workaround.clear_recovered();
    }
    if (workaround.state() != v1::WORKAROUND_STATE_HELPS) return workaround;
    if (const std::optional<std::string> objection = ObjectionTo(fixed)) {
      workaround.set_state(v1::WORKAROUND_STATE_REJECTED);
      workaround.clear_recovered();
      workaround.set_text(*objection);
      return workaround;
    }
    SetVerification(symptom_, fixed, workaround);
    SetCosts(symptom_, fixed, regressed, workaround);
    return workaround;
  }

  // The best of many noisy results overestimates its gain, so it is measured again beside the
  // candidate. If it then drops in rank, the new best is measured too.
  bool ConfirmBest() {
    for (int confirmations = 0;; ++confirmations) {
      std::ranges::stable_sort(tried_, {}, RankOf);
      if (!timed_ || tried_.empty() || confirmations == kMaxConfirmations) return true;
      TriedProposal& best = tried_.front();
      if (best.workaround.state() != v1::WORKAROUND_STATE_HELPS ||
          best.workaround.verification() == v1::VERIFICATION_UNSPECIFIED)
        return true;
      // A candidate that does not build cannot be run beside it.
      const Result not_run;
      const Result* regressed =
          symptom_.needs_run() ? lab_.Try(lab_.candidate(), v1::CARE_CONFIRM, kPurpose) : &not_run;
      const Result* fixed = lab_.Try(best.proposal.variant, v1::CARE_CONFIRM, kPurpose);
      if (regressed == nullptr || fixed == nullptr) return false;
      v1::Workaround fresh = Assess(best.proposal, fixed->comparison, regressed->comparison);
      if (fresh.state() == v1::WORKAROUND_STATE_NOT_TRIED) return true;
      if (fresh.state() == v1::WORKAROUND_STATE_HELPS)
        fresh.set_state(v1::WORKAROUND_STATE_CONFIRMED);
      best.workaround = std::move(fresh);
    }
  }

  Symptom& symptom_;
  Lab& lab_;
  v1::Explanation& explanation_;
  const bool timed_;
  // The builds of the job's two sides.
  const Result* base_ = nullptr;
  const Result* candidate_ = nullptr;
  std::set<std::string> seen_programs_;
  std::vector<TriedProposal> tried_;
};

}  // namespace

bool FindWorkarounds(Symptom& symptom, const Cause& cause, v1::Explanation& explanation) {
  return WorkaroundSearch(symptom, explanation).Run(cause);
}

}  // namespace warpwatch
