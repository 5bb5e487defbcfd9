#include "server/explain/cause.h"

#include <algorithm>

#include "lib/text/version.h"
#include "lib/variants/values.h"
#include "server/explain/stages.h"

namespace warpwatch {
namespace {

std::vector<const Axis*> AxesByBlameRank() {
  std::vector<const Axis*> axes;
  for (const Axis& axis : Axes()) axes.push_back(&axis);
  std::ranges::sort(axes, {}, &Axis::blame_rank);
  return axes;
}

// Each method that returns a bool returns false while it waits for results.
class CauseSearch {
 public:
  CauseSearch(Symptom& symptom, v1::Explanation& explanation)
      : symptom_(symptom),
        lab_(symptom.lab()),
        explanation_(explanation),
        regressed_(lab_.candidate()) {}

  std::optional<Cause> Run() {
    if (!ChooseAxis()) return std::nullopt;
    if (cause_.axis == nullptr) return cause_;
    if (!FindVersion()) return std::nullopt;
    explanation_.set_axis(axis().name);
    explanation_.set_last_good(EffectiveValue(axis(), cause_.good));
    explanation_.set_first_bad(EffectiveValue(axis(), cause_.bad));
    // Both ask for their results before either waits, so that their builds share a step.
    const bool searched_later_versions = FindGoodAgain();
    if (!FindStages() || !searched_later_versions) return std::nullopt;
    NameStages();
    return cause_;
  }

 private:
  const Axis& axis() const { return *cause_.axis; }

  // The regressed variant, with one axis put back as the base has it.
  struct Reversion {
    const Axis* axis;
    v1::Variant variant;
    v1::Trial trial;

    double recovered() const { return trial.has_harm() ? std::max(0.0, 1 - trial.harm()) : 0; }
  };

  // One for each axis that differs. No value while any is awaited.
  std::optional<std::vector<Reversion>> TryReversions() {
    std::vector<Reversion> reversions;
    bool complete = true;
    for (const Axis* axis : AxesByBlameRank()) {
      const v1::Variant variant = WithSettingOf(lab_.base(), regressed_, *axis);
      if (IsSameVariant(variant, regressed_)) continue;
      const std::optional<v1::Trial> trial = symptom_.Probe(variant, "axis");
      complete &= trial.has_value();
      if (trial) reversions.push_back({axis, variant, *trial});
    }
    if (!complete) return std::nullopt;
    if (reversions.size() > 1) {
      for (const Reversion& reversion : reversions) *explanation_.add_crossings() = reversion.trial;
    }
    return reversions;
  }

  // Blames the axis whose reversion recovers the most. It must beat an earlier one clearly.
  void Blame(const std::vector<Reversion>& reversions) {
    const Reversion* best = nullptr;
    double total = 0;
    for (const Reversion& reversion : reversions) {
      total += reversion.recovered();
      const double to_beat = best == nullptr ? 0 : best->recovered();
      if (reversion.recovered() >= to_beat + kBlamedShare) best = &reversion;
    }
    if (best == nullptr) return;
    cause_ = {.axis = best->axis,
              .good = best->variant,
              .bad = regressed_,
              .good_harm = best->trial.harm()};
    bad_from_ = (cause_.good_harm + 1) / 2;
    for (const Reversion& reversion : reversions)
      shares_[reversion.axis->stage] += reversion.recovered() / total;
  }

  bool ChooseAxis() {
    auto reversions = TryReversions();
    if (!reversions) return false;
    Blame(*reversions);
    const auto was_tried = [](const Reversion& reversion) { return reversion.trial.has_harm(); };
    if (cause_.axis != nullptr || std::ranges::all_of(*reversions, was_tried)) return true;
    // One axis may block another's reversion, as when an old toolkit refuses a new GCC. An axis
    // that made no difference therefore stays reverted, and the others are tried again.
    const auto harmless = std::ranges::find_if(*reversions, was_tried);
    if (harmless == reversions->end()) return true;
    regressed_ = harmless->variant;
    return ChooseAxis();
  }

  Strings VersionsOnOffer() const {
    switch (axis().catalog) {
      case Catalog::kToolkits:
        return {lab_.investigation().toolkits().begin(), lab_.investigation().toolkits().end()};
      case Catalog::kHostCompilers:
        return {lab_.investigation().host_compilers().begin(),
                lab_.investigation().host_compilers().end()};
      case Catalog::kDrivers:
        return {lab_.inquiry().drivers().begin(), lab_.inquiry().drivers().end()};
      case Catalog::kNone:
        break;
    }
    return {};
  }

  v1::Variant AtVersion(const std::string& version) const {
    return WithVersion(regressed_, axis(), version);
  }

  std::optional<v1::Trial> TryVersion(const std::string& version) {
    auto trial = symptom_.Probe(AtVersion(version), "version");
    if (!trial) return trial;
    trial->set_label(version);
    trials_[version] = *trial;
    explanation_.clear_trials();
    for (const auto& [tried_version, tried] : trials_) *explanation_.add_trials() = tried;
    return trial;
  }

  // The first and last of `versions` differ in whether they are bad. This narrows them down to the
  // two neighbours that do, and drops any version that cannot be tried.
  bool Bisect(Strings& versions, bool first_is_bad) {
    while (versions.size() > 2) {
      const auto middle = versions.begin() + std::ssize(versions) / 2;
      const std::optional<v1::Trial> trial = TryVersion(*middle);
      if (!trial) return false;
      if (!trial->has_harm()) {
        versions.erase(middle);
      } else if ((trial->harm() >= bad_from_) == first_is_bad) {
        versions.erase(versions.begin(), middle);
      } else {
        versions.erase(middle + 1, versions.end());
      }
    }
    return true;
  }

  bool FindVersion() {
    Strings versions = VersionsOnOffer();
    if (versions.empty()) return true;
    const std::string good = EffectiveValue(axis(), cause_.good);
    const std::string bad = EffectiveValue(axis(), cause_.bad);
    const auto [oldest, newest] = std::minmax(good, bad, OlderVersion());
    std::erase_if(versions, [&](const std::string& version) {
      return !OlderVersion()(oldest, version) || !OlderVersion()(version, newest);
    });
    versions.insert(versions.begin(), oldest);
    versions.push_back(newest);
    if (good != oldest) std::ranges::reverse(versions);
    if (!TryVersion(good) || !TryVersion(bad) || !Bisect(versions, /*first_is_bad=*/false))
      return false;
    cause_.good = AtVersion(versions[0]);
    cause_.bad = AtVersion(versions[1]);
    cause_.good_harm = trials_[versions[0]].harm();
    cause_.bad_harm = trials_[versions[1]].harm();
    return true;
  }

  // If the newest version that can be tried is good, bisects for the first good one.
  bool FindGoodAgain() {
    const std::string bad = EffectiveValue(axis(), regressed_);
    if (OlderVersion()(bad, EffectiveValue(axis(), cause_.good))) return true;
    Strings later = VersionsOnOffer();
    std::erase_if(later, [&](const std::string& version) { return !OlderVersion()(bad, version); });
    for (; !later.empty(); later.pop_back()) {
      const std::optional<v1::Trial> newest = TryVersion(later.back());
      if (!newest) return false;
      if (!newest->has_harm()) continue;
      if (newest->harm() >= bad_from_) return true;
      later.insert(later.begin(), bad);
      if (!Bisect(later, /*first_is_bad=*/true)) return false;
      explanation_.set_good_again(later[1]);
      cause_.good_again = AtVersion(later[1]);
      return true;
    }
    return true;
  }

  // A toolkit's share is divided among its stages. Every other axis has just one stage.
  bool FindStages() {
    const double toolkit_share = shares_[v1::STAGE_UNSPECIFIED];
    shares_.erase(v1::STAGE_UNSPECIFIED);
    if (axis().id != AxisId::kToolkit) return true;
    const std::optional<StageShares> split = SplitToolkitShare(symptom_, cause_, explanation_);
    if (!split) return false;
    for (const auto& [stage, share] : *split) {
      shares_[stage] += toolkit_share * share;
      if (stage == v1::STAGE_LIBRARY) cause_.libraries_are_to_blame = share >= kBlamedShare;
    }
    return true;
  }

  void NameStages() {
    std::vector<std::pair<v1::Stage, double>> ranked(shares_.begin(), shares_.end());
    std::ranges::stable_sort(ranked, std::greater(), &std::pair<v1::Stage, double>::second);
    for (const auto& [stage, share] : ranked) {
      v1::StageShare& entry = *explanation_.add_shares();
      entry.set_stage(stage);
      entry.set_share(share);
      if (share >= kBlamedShare) explanation_.add_stages(stage);
    }
  }

  Symptom& symptom_;
  Lab& lab_;
  v1::Explanation& explanation_;
  // The job's candidate, less any differences from the base that have been ruled out.
  v1::Variant regressed_;
  Cause cause_;
  // A version that shows at least this much of the regression counts as bad.
  double bad_from_ = 0.5;
  std::map<std::string, v1::Trial, OlderVersion> trials_;
  // The toolkit's share is kept under STAGE_UNSPECIFIED until it is divided.
  StageShares shares_;
};

}  // namespace

std::optional<Cause> FindCause(Symptom& symptom, v1::Explanation& explanation) {
  return CauseSearch(symptom, explanation).Run();
}

}  // namespace warpwatch
