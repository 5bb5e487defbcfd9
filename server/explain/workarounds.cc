#include "server/explain/workarounds.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/verdict.h"
#include "lib/variants/values.h"
#include "server/explain/patches.h"
#include "server/explain/proposals.h"
#include "server/explain/side_effects.h"

namespace warpwatch {
namespace {

constexpr int kMaxConfirmations = 3;
constexpr int kMaxPatchConfirmations = 2;
constexpr std::size_t kMaxListedSettings = 3;
// To rank higher, an unsupported workaround must recover this much more than a supported one, and
// so must a setting that limits the kernel's blocks.
constexpr double kHandicap = 0.15;
constexpr char kPurpose[] = "workaround";

struct TriedProposal {
  Proposal proposal;
  v1::Workaround workaround;
  // Whether it has been built from a patch, or has been found to have none.
  bool is_settled = false;

  bool is_setting() const { return proposal.kind == v1::WORKAROUND_KIND_PATCH; }
};

// Smaller is better. Returning to the old version is the last resort among those that help.
auto RankOf(const TriedProposal& tried) {
  const v1::Workaround& workaround = tried.workaround;
  const bool helps = workaround.state() == v1::WORKAROUND_STATE_CONFIRMED ||
                     workaround.state() == v1::WORKAROUND_STATE_HELPS;
  const bool last_resort = helps && workaround.kind() == v1::WORKAROUND_KIND_REVERT;
  const bool limits_blocks = tried.is_setting() && !workaround.caveats().empty();
  const double merit =
      workaround.recovered() - (workaround.unsupported() || limits_blocks ? kHandicap : 0);
  const bool restores = merit >= kRestoringShare - (limits_blocks ? kHandicap : 0);
  const bool has_costs = helps && !workaround.costs().empty();
  const v1::WorkaroundState state = last_resort ? v1::WORKAROUND_STATE_HELPS : workaround.state();
  // The kind decides only among those that restore the kernel. Kinds rank as they are declared.
  const int kind =
      restores ? v1::WorkaroundKind_descriptor()->FindValueByNumber(workaround.kind())->index() : 0;
  return std::tuple(state, last_resort, !restores, has_costs, kind, -merit);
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
  WorkaroundSearch(Symptom& symptom, const ListedCode& code, v1::Explanation& explanation)
      : symptom_(symptom),
        lab_(symptom.lab()),
        code_(code),
        explanation_(explanation),
        timed_(lab_.inquiry().has_benchmark()) {}

  bool Run(const Cause& cause) {
    std::vector<Proposal> proposals = ProposeWorkarounds(symptom_, cause);
    base_ = Build(lab_.base());
    candidate_ = Build(lab_.candidate());
    bool complete = base_ != nullptr && candidate_ != nullptr;
    for (const Proposal& proposal : proposals) complete &= Build(proposal.variant) != nullptr;
    const std::optional<std::vector<Proposal>> settings =
        ProposeSettings(symptom_, cause, code_, explanation_);
    if (!complete || !settings) return false;
    proposals.insert(proposals.end(), settings->begin(), settings->end());
    for (const Proposal& proposal : proposals) complete &= Screen(proposal);
    if (!complete || !ConfirmBestSetting() || !ConfirmBest()) return false;
    Report();
    return true;
  }

 private:
  const Result* Build(const v1::Variant& variant) {
    return lab_.Try(variant, v1::CARE_BUILD, kPurpose);
  }

  // A kernel has a dozen settings, of which only the best few that help are listed.
  void Report() {
    std::size_t listed = 0;
    std::size_t unlisted = 0;
    for (TriedProposal& tried : tried_) {
      const bool helps = tried.workaround.state() <= v1::WORKAROUND_STATE_HELPS;
      if (tried.is_setting() && !tried.is_settled && (!helps || listed >= kMaxListedSettings)) {
        if (tried.workaround.state() != v1::WORKAROUND_STATE_NOT_TRIED) ++unlisted;
        continue;
      }
      if (tried.is_setting()) ++listed;
      if (tried.is_setting() && !tried.is_settled && &tried == &tried_.front()) {
        tried.workaround.set_advice(AdviceInPlaceOfPatch(
            tried.proposal.setting, "only two settings are confirmed, and those failed"));
      }
      *explanation_.add_workarounds() = std::move(tried.workaround);
    }
    if (unlisted == 0) return;
    explanation_.set_other_settings(fmt::format(
        "{} for this kernel alone {}.", Count(unlisted, listed == 0 ? "setting" : "other setting"),
        listed == 0 ? "did not help" : "did no better"));
  }

  // Whether it may behave differently from the candidate even if its kernels' machine code is
  // equal.
  bool MayChangeMoreThanKernels(const Proposal& proposal) const {
    const v1::Variant& variant = proposal.variant;
    const v1::Variant& candidate = lab_.candidate();
    for (const Axis& axis : Axes()) {
      if ((axis.has_versions() || axis.reach == Reach::kRun) && axis.reach != Reach::kDeviceCode &&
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
      if (proposal.kind != v1::WORKAROUND_KIND_PATCH && RepeatsKnownCode(proposal, *result)) {
        explanation_.add_same_code_cures(proposal.label);
        return true;
      }
      const auto prevented = LaunchItPrevents(lab_.inquiry().comparison(), result->comparison);
      // A screening launches no other kernel. A macro may change the blocks themselves.
      if (prevented && symptom_.can_screen() && proposal.kind != v1::WORKAROUND_KIND_PATCH &&
          MacrosOf(proposal.variant) == MacrosOf(lab_.candidate())) {
        tried_.push_back({proposal, Rejected(Named(proposal), *prevented)});
        return true;
      }
      if (timed_) result = symptom_.Measure(proposal.variant, v1::CARE_QUICK, kPurpose);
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
      workaround.clear_caveats();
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
    const v1::KernelComparison& row = symptom_.row();
    if (!trial.has_ratio() || row.verdict() != v1::VERDICT_SLOWER) return;
    workaround.set_ratio(trial.ratio());
    const double candidate_ratio = std::pow(row.ratio(), candidate_harm);
    if (row.base_seconds() > 0)
      workaround.set_recovered_seconds(row.base_seconds() * (candidate_ratio - trial.ratio()));
  }

  // Without times, a workaround for a kernel at risk is one only if the kernel is then at no risk.
  // It may otherwise have traded spills for arrays in local memory, which cost as much.
  const v1::Finding* RemainingRisk(const v1::Comparison& fixed) const {
    const v1::KernelComparison* row = FindRow(fixed, symptom_.row().name());
    if (!symptom_.is_risk() || row == nullptr) return nullptr;
    const auto risk = std::ranges::find_if(row->findings(), IsRisk);
    return risk == row->findings().end() ? nullptr : &*risk;
  }

  // Why a workaround that helps the kernel is none after all.
  std::optional<std::string> ObjectionTo(const Proposal& proposal,
                                         const v1::Comparison& fixed) const {
    if (const v1::Finding* risk = RemainingRisk(fixed))
      return "it is itself at risk: " + risk->text();
    for (const v1::KernelComparison& row : fixed.kernels()) {
      const v1::KernelComparison* before = FindRow(lab_.inquiry().comparison(), row);
      if (HasWrongOutput(row) && (before == nullptr || !HasWrongOutput(*before)))
        return fmt::format("it makes the output of {} wrong", ShortName(row.name()));
    }
    // Other kinds may be meant to change the arithmetic, and are left to the benchmark's checks.
    const bool keeps_arithmetic = proposal.kind == v1::WORKAROUND_KIND_PATCH ||
                                  proposal.kind == v1::WORKAROUND_KIND_FLAGS ||
                                  proposal.kind == v1::WORKAROUND_KIND_VARIABLE ||
                                  proposal.kind == v1::WORKAROUND_KIND_MIXED_TOOLCHAIN;
    const v1::KernelComparison* own = FindRow(fixed, symptom_.row());
    if (keeps_arithmetic && own != nullptr && own->output().state() == v1::OUTPUT_STATE_DIFFERENT &&
        symptom_.row().output().state() < v1::OUTPUT_STATE_UNREPEATABLE)
      return "it changes the kernel's output by more than rounding";
    return std::nullopt;
  }

  static v1::Workaround Named(const Proposal& proposal) {
    v1::Workaround workaround;
    workaround.set_kind(proposal.kind);
    workaround.set_label(proposal.label);
    workaround.set_options(OptionsOf(proposal.variant));
    workaround.set_unsupported(IsUnsupported(proposal));
    return workaround;
  }

  static v1::Workaround Rejected(v1::Workaround workaround, const std::string& reason) {
    workaround.set_state(v1::WORKAROUND_STATE_REJECTED);
    workaround.clear_recovered();
    workaround.set_text(reason);
    return workaround;
  }

  v1::Workaround Assess(const Proposal& proposal, const v1::Comparison& fixed,
                        const v1::Comparison& regressed) const {
    v1::Workaround workaround = Named(proposal);
    const v1::Trial candidate = symptom_.Judge(regressed);
    Grade(symptom_.Judge(fixed), candidate.has_harm() ? candidate.harm() : 1, workaround);
    const v1::KernelComparison* row = FindRow(fixed, symptom_.row());
    const bool was_screened = fixed.replays() > 0 && row != nullptr &&
                              fixed.candidate().state() == v1::SIDE_STATE_COMPILED;
    if (fixed.candidate().state() == v1::SIDE_STATE_BROKEN ||
        (was_screened && row->verdict() == v1::VERDICT_BROKEN))
      return Rejected(workaround, workaround.text());
    if (workaround.state() != v1::WORKAROUND_STATE_HELPS) return workaround;
    if (const std::optional<std::string> objection = ObjectionTo(proposal, fixed))
      return Rejected(workaround, *objection);
    if (was_screened) {
      SetScreenedEffects(symptom_, fixed, workaround);
    } else {
      SetVerification(symptom_, fixed, workaround);
      // The other settings of a variant that many kernels share are not this one's doing.
      if (proposal.variant.settings_size() < 2) SetCosts(symptom_, fixed, regressed, workaround);
    }
    if (proposal.kind == v1::WORKAROUND_KIND_PATCH && row != nullptr) {
      if (const auto caveat = BlockCaveat(symptom_.row(), *row)) workaround.add_caveats(*caveat);
    }
    return workaround;
  }

  // The best setting becomes a patch, which the project's own build compiles.
  bool ConfirmBestSetting() {
    for (int confirmations = 0; confirmations < kMaxPatchConfirmations; ++confirmations) {
      std::ranges::stable_sort(tried_, {}, RankOf);
      const auto best = std::ranges::find_if(tried_, &TriedProposal::is_setting);
      if (best == tried_.end() || best->is_settled ||
          best->workaround.state() != v1::WORKAROUND_STATE_HELPS)
        return true;
      if (!ConfirmSetting(*best)) return false;
      best->is_settled = true;
    }
    return true;
  }

  bool ConfirmSetting(TriedProposal& tried) {
    const v1::KernelComparison& row = symptom_.row();
    const std::optional<BuiltPatch> patch =
        BuildPatch(lab_, {{tried.proposal.setting, &row}}, code_);
    if (!patch) return false;
    if (!patch->failures.empty()) {
      tried.workaround.set_advice(
          AdviceInPlaceOfPatch(tried.proposal.setting, patch->failures.begin()->second));
      return true;
    }
    tried.proposal.variant = patch->variant;
    std::optional<v1::Workaround> fresh;
    if (!timed_) {
      fresh = Assess(tried.proposal, patch->built->comparison, lab_.inquiry().comparison());
    } else if (row.verdict() == v1::VERDICT_SLOWER) {
      const Result* whole = lab_.Try(patch->variant, v1::CARE_WHOLE, kPurpose, {symptom_.Focus()});
      if (whole != nullptr) fresh = AssessWholeRuns(symptom_, *whole, Named(tried.proposal));
    } else {
      fresh = MeasureAgain(tried.proposal);
    }
    if (!fresh) return false;
    if (fresh->state() == v1::WORKAROUND_STATE_NOT_TRIED) {
      tried.workaround.set_advice(AdviceInPlaceOfPatch(tried.proposal.setting, fresh->text()));
      return true;
    }
    tried.workaround = *std::move(fresh);
    if (tried.workaround.state() > v1::WORKAROUND_STATE_HELPS) return true;
    tried.workaround.set_patch(patch->built->build->patch());
    const Strings caveats = CaveatsOf(row.name(), lab_.inquiry().comparison(), *patch->built);
    tried.workaround.mutable_caveats()->Assign(caveats.begin(), caveats.end());
    return true;
  }

  // No value while it is awaited.
  std::optional<v1::Workaround> MeasureAgain(const Proposal& proposal) {
    // A candidate that does not build cannot be run beside it.
    Result earlier;
    // Nor would one whose autotuner chose differently show its wrong output again, and it could
    // only be timed by many whole runs.
    const v1::KernelComparison& row = symptom_.row();
    const bool hides_fault = HasWrongOutput(row) && HasFinding(row, FindingKind::kSpecialisation);
    if (hides_fault) earlier.comparison = lab_.inquiry().comparison();
    const Result* regressed = symptom_.needs_run() && !hides_fault
                                  ? lab_.Try(lab_.candidate(), v1::CARE_CONFIRM, kPurpose)
                                  : &earlier;
    const Result* fixed = lab_.Try(proposal.variant, v1::CARE_CONFIRM, kPurpose);
    if (regressed == nullptr || fixed == nullptr) return std::nullopt;
    v1::Workaround fresh = Assess(proposal, fixed->comparison, regressed->comparison);
    if (fresh.state() == v1::WORKAROUND_STATE_HELPS)
      fresh.set_state(v1::WORKAROUND_STATE_CONFIRMED);
    return fresh;
  }

  // The best of many noisy results overestimates its gain, so it is measured again beside the
  // candidate. If it then drops in rank, or proves to have costs, the next best is measured too.
  bool ConfirmBest() {
    for (int confirmations = 0;; ++confirmations) {
      std::ranges::stable_sort(tried_, {}, RankOf);
      const auto best = std::ranges::find_if(tried_, [](const TriedProposal& tried) {
        const bool is_confirmed = tried.workaround.state() == v1::WORKAROUND_STATE_CONFIRMED;
        return is_confirmed ? tried.workaround.costs().empty() : !tried.is_setting();
      });
      if (!timed_ || best == tried_.end() || confirmations == kMaxConfirmations) return true;
      const v1::Workaround& workaround = best->workaround;
      const bool cannot_be_better =
          tried_.front().workaround.state() == v1::WORKAROUND_STATE_CONFIRMED &&
          !workaround.costs().empty();
      if (cannot_be_better || workaround.state() != v1::WORKAROUND_STATE_HELPS ||
          workaround.verification() == v1::VERIFICATION_UNSPECIFIED)
        return true;
      std::optional<v1::Workaround> fresh = MeasureAgain(best->proposal);
      if (!fresh) return false;
      if (fresh->state() == v1::WORKAROUND_STATE_NOT_TRIED) return true;
      best->workaround = *std::move(fresh);
    }
  }

  Symptom& symptom_;
  Lab& lab_;
  const ListedCode& code_;
  v1::Explanation& explanation_;
  const bool timed_;
  // The builds of the job's two sides.
  const Result* base_ = nullptr;
  const Result* candidate_ = nullptr;
  std::set<std::string> seen_programs_;
  std::vector<TriedProposal> tried_;
};

}  // namespace

bool FindWorkarounds(Symptom& symptom, const Cause& cause, const ListedCode& code,
                     v1::Explanation& explanation) {
  return WorkaroundSearch(symptom, code, explanation).Run(cause);
}

}  // namespace warpwatch
