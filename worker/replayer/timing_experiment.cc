#include "worker/replayer/timing_experiment.h"

#include <chrono>
#include <numeric>
#include <span>

namespace warpwatch {
namespace {

// A warm turn has as many launches as fit in this time, within a limit. Unless they are long, one
// more comes first, to bring in the kernel's code.
constexpr double kTurnNs = 400e3;
constexpr double kMaxLaunchesInTurn = 4;
// Passes are added until the loads of each build agree this well, or until either limit is reached.
constexpr double kWantedDeviation = 0.002;
constexpr int kMaxPasses = 8;
constexpr std::chrono::milliseconds kTimeForPasses(25);
// A cold launch of a long kernel stands for the program's if their durations differ by no more.
constexpr double kColdTolerance = 0.01;
// Otherwise launches are warm, unless that is this far from the program's, and cold is nearer.
constexpr double kWarmTolerance = 0.03;

double MeanOf(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

// The mean of the middle half.
double InterquartileMean(std::vector<double> values) {
  std::ranges::sort(values);
  const auto dropped = std::ssize(values) / 4 + (values.size() == 3 ? 1 : 0);
  return MeanOf({values.begin() + dropped, values.end() - dropped});
}

class TimingExperiment {
 public:
  TimingExperiment(Stage& stage, const LaunchPlan& plan, std::mt19937& random, LaunchReport& report)
      : stage_(stage), plan_(plan), random_(random), report_(report) {}

  void Run() {
    Load();
    const bool cold = ProgramRunsCold();
    const auto end = std::chrono::steady_clock::now() + kTimeForPasses;
    for (int pass = 0; pass < kMaxPasses; ++pass) {
      std::ranges::shuffle(turns_, random_);
      if (cold) {
        RunColdPass(/*is_first=*/pass == 0);
      } else {
        RunWarmPass();
      }
      for (const Turn& turn : turns_) *turn.result_ns = InterquartileMean(turn.durations_ns);
      if (LoadsAgree() || std::chrono::steady_clock::now() > end) break;
    }
    if (!cold) stage_.Restore();
  }

 private:
  // The launches of one load, or of the control.
  struct Turn {
    const BuildPlan* build = nullptr;
    std::uint32_t load = 0;
    double* result_ns = nullptr;
    Instance instance;
    std::vector<double> durations_ns;
  };

  // A kernel's speed depends on where its code lies, so the loads are made in a random order.
  void Load() {
    for (std::size_t i = 0; i < report_.builds.size(); ++i) {
      std::vector<double>& results = report_.builds[i].load_ns;
      results.resize(plan_.loads);
      for (std::uint32_t load = 0; load < plan_.loads; ++load)
        turns_.push_back({&stage_.kernel().builds[i], load, &results[load]});
    }
    std::ranges::shuffle(turns_, random_);
    for (Turn& turn : turns_) turn.instance = stage_.Load(*turn.build, turn.load);
    turns_.push_back({.result_ns = &report_.control_ns, .instance = stage_.control()});
  }

  // Whether the program's launch is more like one whose caches hashing has just emptied than like
  // one that follows itself. If not, the caches are left warm.
  bool ProgramRunsCold() {
    const auto distance = [&](double ns) { return std::abs(ns / plan_.expected_ns - 1); };
    const double cold_ns = *stage_.ColdDurationOf(stage_.control());
    launches_in_turn_ = static_cast<int>(std::clamp(kTurnNs / cold_ns, 1.0, kMaxLaunchesInTurn));
    if (cold_ns >= kLongLaunchNs && distance(cold_ns) <= kColdTolerance) return true;
    const double warm_ns = stage_.RunRepeatedly(stage_.control(), 2).back();
    if (distance(warm_ns) <= std::max(kWarmTolerance, distance(cold_ns))) return false;
    stage_.Restore();
    return true;
  }

  // A long launch that has already been made for its output is not made again.
  void RunColdPass(bool is_first) {
    for (Turn& turn : turns_) {
      const std::optional<double> earlier_ns = stage_.ColdDurationOf(turn.instance);
      if (!is_first || earlier_ns.value_or(0) < kLongLaunchNs)
        stage_.RunOnce(turn.instance, /*keep_contents=*/false);
      turn.durations_ns.push_back(*stage_.ColdDurationOf(turn.instance));
    }
  }

  void RunWarmPass() {
    const int untimed = plan_.expected_ns < kLongLaunchNs ? 1 : 0;
    for (Turn& turn : turns_) {
      const std::vector<double> ns =
          stage_.RunRepeatedly(turn.instance, untimed + launches_in_turn_);
      turn.durations_ns.insert(turn.durations_ns.end(), ns.begin() + untimed, ns.end());
    }
  }

  bool LoadsAgree() const {
    return std::ranges::all_of(report_.builds, [](const BuildReport& build) {
      const double mean = MeanOf(build.load_ns);
      double squares = 0;
      for (const double ns : build.load_ns) squares += std::pow(ns / mean - 1, 2);
      return std::sqrt(squares / static_cast<double>(build.load_ns.size())) <= kWantedDeviation;
    });
  }

  Stage& stage_;
  const LaunchPlan& plan_;
  std::mt19937& random_;
  LaunchReport& report_;
  std::vector<Turn> turns_;
  int launches_in_turn_ = 1;
};

}  // namespace

void TimeBuilds(Stage& stage, const LaunchPlan& plan, std::mt19937& random, LaunchReport& report) {
  TimingExperiment(stage, plan, random, report).Run();
}

}  // namespace warpwatch
