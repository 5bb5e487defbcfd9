#include "worker/replayer/output_experiment.h"

namespace warpwatch {
namespace {

// Before a referee contradicts a build, both must repeat themselves this often. Every second launch
// is disturbed, so that a race has a chance to end differently.
constexpr int kConfirmingLaunches = 12;
constexpr int kConfirmingLongLaunches = 4;

bool IsMoreThanRounding(const std::vector<DifferenceReport>& differences) {
  return !std::ranges::all_of(differences, IsRounding);
}

class OutputExperiment {
 public:
  OutputExperiment(Stage& stage, const LaunchPlan& plan, LaunchReport& report)
      : stage_(stage),
        builds_(stage.kernel().builds),
        plan_(plan),
        report_(report),
        control_(stage.RunOnce(stage.control(), /*keep_contents=*/true)) {}

  void Run() {
    for (std::size_t i = 0; i < builds_.size(); ++i) RunBuild(i);
    if (!report_.builds[0].differences.empty()) {
      const Output again = stage_.RunOnce(stage_.control(), /*keep_contents=*/true);
      report_.control_differences = stage_.Differences(again, control_);
    }
    report_.compared_outputs = true;
    if (WantsReferee()) Referee();
    report_.changed_memory = stage_.has_changed_memory();
  }

 private:
  // An output that equals the control's is not kept twice.
  const Output& OutputOf(std::size_t build) const {
    const auto own = outputs_.find(build);
    return own == outputs_.end() ? control_ : own->second;
  }

  void RunBuild(std::size_t build) {
    const Instance instance = stage_.Load(builds_[build], 0);
    Output output = stage_.RunOnce(instance, /*keep_contents=*/true);
    if (output.changes == control_.changes) return;
    BuildReport& report = report_.builds[build];
    report.differences = stage_.Differences(output, control_);
    report.unrepeatable = !Repeats(instance, output, 1);
    outputs_[build] = std::move(output);
  }

  bool Repeats(const Instance& instance, const Output& output, int launches) {
    for (int i = 0; i < launches; ++i) {
      const bool disturbed = i % 2 == 1;
      if (stage_.RunOnce(instance, /*keep_contents=*/false, disturbed).changes != output.changes)
        return false;
    }
    return true;
  }

  bool WantsReferee() const {
    if (builds_[0].referee.empty() || !report_.builds[0].differences.empty() ||
        stage_.reach().HasAlias())
      return false;
    return (plan_.always_referee && stage_.has_changed_memory()) ||
           std::ranges::any_of(report_.builds, IsMoreThanRounding, &BuildReport::differences);
  }

  void Referee() {
    const Instance referee = stage_.LoadReferee(builds_[0]);
    const Output verdict = stage_.RunOnce(referee, /*keep_contents=*/true);
    const std::vector<DifferenceReport> of_control = stage_.Differences(control_, verdict);
    for (std::size_t i = 0; i < builds_.size(); ++i) {
      if (builds_[i].referee.empty()) continue;
      report_.builds[i].refereed = true;
      report_.builds[i].referee_differences =
          outputs_.contains(i) ? stage_.Differences(OutputOf(i), verdict) : of_control;
    }
    if (std::ranges::none_of(report_.builds, IsMoreThanRounding, &BuildReport::referee_differences))
      return;
    const int launches =
        plan_.expected_ns < kLongLaunchNs ? kConfirmingLaunches : kConfirmingLongLaunches;
    for (std::size_t i = 0; i < builds_.size(); ++i) {
      BuildReport& report = report_.builds[i];
      if (!report.refereed) continue;
      report.referees_agree = Repeats(stage_.LoadReferee(builds_[i]), verdict, launches);
      if (report.referees_agree && !Repeats(stage_.Load(builds_[i], 0), OutputOf(i), launches))
        report.unrepeatable = true;
    }
  }

  Stage& stage_;
  const std::vector<BuildPlan>& builds_;
  const LaunchPlan& plan_;
  LaunchReport& report_;
  const Output control_;
  // By position in `builds_`.
  std::map<std::size_t, Output> outputs_;
};

}  // namespace

void CompareOutputs(Stage& stage, const LaunchPlan& plan, LaunchReport& report) {
  OutputExperiment(stage, plan, report).Run();
}

}  // namespace warpwatch
