#include "server/explain/tuning_search.h"

#include "lib/compare/verdict.h"
#include "lib/patch/setting.h"
#include "server/explain/setting_builds.h"
#include "server/explain/tuning_choice.h"

namespace warpwatch {
namespace {

// A setting that limits the kernel's blocks must save this much more than one that does not.
constexpr double kGainForSmallerBlocks = 0.01;
constexpr double kTuningPrecision = 0.005;

// The search for the instances of one definition, which can have only one setting.
class FamilySearch {
 public:
  FamilySearch(Lab& lab, KernelRows instances) : lab_(lab), instances_(std::move(instances)) {
    for (const v1::KernelComparison* instance : instances_) seconds_ += instance->base_seconds();
  }

  // False while results are awaited.
  bool Run(const DistinctSettings& settings) {
    untried_ = settings.failed;
    obstacle_ = settings.reason;
    bool complete = true;
    for (const SettingBuild& build : settings.usable) complete &= Screen(build);
    return complete;
  }

  std::optional<Winner> winner() const {
    const double min_gain = lab_.inquiry().comparison().threshold();
    if (!best_ || best_->seconds < min_gain * seconds_) return std::nullopt;
    return best_;
  }

  void Describe(v1::TunedKernel& kernel) const {
    kernel.set_builds(screened_);
    if (const std::optional<Winner> found = winner()) {
      kernel.set_state(v1::TUNING_STATE_UNCONFIRMED);
      kernel.set_setting(DescribeSetting(found->chosen.setting));
    } else if (screened_ == 0 && harmful_ == 0 && untried_ > 0) {
      kernel.set_state(v1::TUNING_STATE_NOT_TRIED);
      kernel.add_notes(obstacle_);
      return;
    } else {
      kernel.set_state(v1::TUNING_STATE_NO_GAIN);
      if (screened_ + harmful_ == 0) kernel.add_notes("no setting gave it other machine code");
    }
    if (untried_ > 0)
      kernel.add_notes(
          fmt::format("{} could not be tried: {}", Count(untried_, "setting"), obstacle_));
    if (harmful_ > 0)
      kernel.add_notes(fmt::format("{} failed, or changed its output", Count(harmful_, "setting")));
  }

 private:
  bool Screen(const SettingBuild& build) {
    std::vector<const Result*> results;
    for (const v1::KernelComparison* instance : instances_) {
      v1::FocusKernel kernel;
      kernel.set_name(instance->name());
      kernel.set_precision(kTuningPrecision);
      results.push_back(lab_.Try(build.variant, v1::CARE_SCREEN, "settings", {kernel}));
    }
    if (std::ranges::count(results, nullptr) > 0) return false;
    double saved = 0;
    bool limits_blocks = false;
    for (std::size_t i = 0; i < instances_.size(); ++i) {
      const v1::KernelComparison* row = FindRow(results[i]->comparison, *instances_[i]);
      if (row != nullptr && (row->verdict() == v1::VERDICT_BROKEN ||
                             row->output().state() >= v1::OUTPUT_STATE_DIFFERENT)) {
        ++harmful_;
        return true;
      }
      if (row == nullptr || !row->has_ratio()) {
        NoteObstacle(results[i]->comparison, instances_[i]->name());
        return true;
      }
      saved += instances_[i]->base_seconds() * (1 - row->ratio());
      limits_blocks |= BlockCaveat(*instances_[i], *row).has_value();
    }
    ++screened_;
    const double merit = saved - (limits_blocks ? kGainForSmallerBlocks * seconds_ : 0);
    if (!best_ || merit > best_merit_) {
      best_ = {{build.setting, instances_.front()}, instances_, saved};
      best_merit_ = merit;
    }
    return true;
  }

  void NoteObstacle(const v1::Comparison& screened, const std::string& name) {
    ++untried_;
    obstacle_ = screened.candidate().reason();
    for (const v1::Uncompared& group : screened.not_replayed()) {
      if (std::ranges::count(group.kernels(), name) > 0)
        obstacle_ = "it cannot be replayed, being a kernel that " + group.text();
    }
    if (obstacle_.empty()) obstacle_ = "it could not be replayed";
  }

  Lab& lab_;
  const KernelRows instances_;
  double seconds_ = 0;
  // Numbers of settings.
  std::size_t untried_ = 0;
  int screened_ = 0;
  int harmful_ = 0;
  std::string obstacle_;
  std::optional<Winner> best_;
  double best_merit_ = 0;
};

void ListLaunchedKernels(const Lab& lab, v1::TunedBenchmark& report) {
  const v1::Comparison& comparison = lab.inquiry().comparison();
  KernelRows launched;
  for (const v1::KernelComparison& row : comparison.kernels()) {
    if (row.base_launches() > 0) launched.push_back(&row);
  }
  std::ranges::stable_sort(launched, std::greater(), &v1::KernelComparison::base_seconds);
  for (const v1::KernelComparison* row : launched) {
    v1::TunedKernel& kernel = *report.add_kernels();
    kernel.set_name(row->name());
    kernel.set_share(ShareOfTime(comparison, *row));
    kernel.set_state(v1::TUNING_STATE_NOT_TRIED);
    kernel.add_notes(WhyNotChosen(lab.investigation(), lab.inquiry(), *row));
  }
}

}  // namespace

std::optional<std::vector<Winner>> SearchSettings(Lab& lab, const ListedCode& code,
                                                  v1::TunedBenchmark& report) {
  ListLaunchedKernels(lab, report);
  KernelRows rows;
  std::map<std::string, KernelRows> families;
  for (const int subject : lab.inquiry().subjects()) {
    rows.push_back(&lab.inquiry().comparison().kernels(subject));
    const std::string& name = rows.back()->name();
    families[code.PlaceOf(name) + " " + IdentifierOf(name)].push_back(rows.back());
  }
  const SettingBuilds builds(lab, code, rows, /*needs_program=*/false);
  if (code.is_awaited()) return std::nullopt;
  std::vector<Winner> winners;
  bool complete = true;
  for (const auto& [family, instances] : families) {
    const auto distinct = builds.DistinctFor(instances);
    FamilySearch search(lab, instances);
    complete &= distinct && search.Run(*distinct);
    if (const std::optional<Winner> winner = search.winner()) winners.push_back(*winner);
    for (v1::TunedKernel& kernel : *report.mutable_kernels()) {
      if (std::ranges::count(instances, kernel.name(), &v1::KernelComparison::name) == 0) continue;
      kernel.clear_notes();
      search.Describe(kernel);
    }
  }
  if (!complete) return std::nullopt;
  return winners;
}

}  // namespace warpwatch
