#include "lib/compare/timing.h"

#include <algorithm>
#include <cmath>

#include "lib/compare/replayed_times.h"
#include "lib/compare/series_timing.h"
#include "lib/compare/trials.h"
#include "lib/compare/verdict.h"
#include "lib/stats/decision.h"

namespace warpwatch {
namespace {

constexpr double kDefaultThreshold = 0.01;
constexpr double kLaunchCountTolerance = 0.005;
// Below this share of the GPU time, even a likely change is not worth a long run.
constexpr double kNoticeableShare = 0.001;
// An inconclusive kernel matters if it could move the total by this fraction of the threshold.
constexpr double kMaterialFraction = 0.25;
// Even in a single pair of whole runs, a log ratio beyond this is worth looking into.
constexpr double kStrikingChange = 0.25;
// A doubt is pursued if about this many replays in all would settle it.
constexpr double kReplaysForMinorDoubt = 3.5;
constexpr double kReplaysForMaterialDoubt = 16;
// If replay leaves a material doubt about a kernel with this many launches, this many rounds of
// whole runs show whether they are more precise.
constexpr double kLaunchesWorthAveraging = 8;
constexpr int kRoundsToJudgeNoise = 4;
// A kernel whose smallest provable change is larger than this takes only a few microseconds.
constexpr double kMinChangeOfTinyKernel = 0.1;

bool EndedEarly(const TimedVariant& variant) {
  return std::ranges::any_of(variant.TracedProcesses(),
                             &v1::ProcessRecord::has_ended_after_launches);
}

Trials FindTrials(const std::map<std::string, KernelSeries>& kernels, const CodeLookup& code_of) {
  std::vector<KernelUse> uses;
  for (const auto& [name, kernel] : kernels) {
    const KnownCode code = code_of(name);
    if (!code.may_be_autotuned && !code.is_beyond_reach) continue;
    KernelUse& use = uses.emplace_back(KernelUse{name, code.may_be_autotuned});
    for (const int side : {kBaseSide, kCandidateSide}) {
      use.launches[side] = Mean(kernel.launched.launches[side]);
      use.seconds[side] = Mean(kernel.launched.values[side]) / 1e9;
    }
  }
  return Trials(uses);
}

// Decides all of a benchmark's verdicts as one family of tests.
class TimeComparer {
 public:
  TimeComparer(const TimedVariant& base, const TimedVariant& candidate, const v1::RunSpec& spec)
      : spec_(spec),
        threshold_(ThresholdOf(spec.benchmark())),
        kernels_(GatherKernels(base, candidate)),
        metrics_(GatherMetrics(base, candidate)),
        replays_(GatherReplays(base, candidate, kernels_)),
        ended_early_(EndedEarly(base) || EndedEarly(candidate)) {
    for (const auto& [name, kernel] : kernels_) total_.Add(kernel.launched);
    DecideQuestions();
    if (HandOverNoisyKernels()) DecideQuestions();
  }

  BenchmarkTiming Run(const CodeLookup& code_of) && {
    trials_ = FindTrials(kernels_, code_of);
    std::size_t i = 0;
    for (const auto& [name, series] : kernels_) JudgeKernel(name, series, code_of(name), i++);
    for (const auto& [name, metric] : metrics_) {
      result_.metrics.push_back(
          MetricRow(name, metric, TimingOf(metric.series, questions_[i], decisions_[i])));
      result_.doubts.needs_whole_runs = true;
      RecordWholeRunDoubt(i++);
    }
    JudgeTotal(i);
    JudgeShapes();
    result_.effort_needed = Median(efforts_needed_);
    return std::move(result_);
  }

 private:
  // Null unless the kernel is timed by replay.
  const ReplayedKernel* ReplayOf(const std::string& name) const {
    const auto found = replays_.find(name);
    return found == replays_.end() || found->second.obstacle ? nullptr : &found->second;
  }

  // The time in one side's process, as a fraction of the base's GPU time.
  double ShareOf(const KernelSeries& kernel, int side) const {
    return Mean(kernel.launched.values[side]) / std::max(Mean(total_.values[kBaseSide]), 1.0);
  }

  // The questions are in this order: kernels, metrics, the total.
  void DecideQuestions() {
    questions_.clear();
    std::map<std::string, Noise> known;
    for (const v1::KnownNoise& noise : spec_.known_noise())
      known[noise.name()] = {noise.variance(), noise.freedom()};
    std::vector<ReplayedPart> replayed;
    Series rest;
    for (const auto& [name, kernel] : kernels_) {
      const double share = ShareOf(kernel, kBaseSide);
      const ReplayedKernel* replay = ReplayOf(name);
      questions_.push_back(replay != nullptr ? Question{replay->estimate, share}
                                             : QuestionAbout(kernel.compared, share, known[name]));
      // Only whole runs show what more launches, or fewer, add to the total.
      const auto& launches = kernel.launched.launches;
      if (replay != nullptr &&
          !LaunchCountsDiffer(Mean(launches[kBaseSide]), Mean(launches[kCandidateSide]))) {
        replayed.push_back({Mean(kernel.launched.values[kBaseSide]), replay->estimate});
      } else {
        rest.Add(kernel.launched);
      }
    }
    for (const auto& [name, metric] : metrics_) {
      questions_.push_back(QuestionAbout(metric.series, /*weight=*/1, known[name]));
      std::optional<Estimate>& estimate = questions_.back().estimate;
      if (estimate && metric.sample->higher_is_better()) estimate->change = -estimate->change;
    }
    total_is_replayed_ = !replayed.empty();
    questions_.push_back(total_is_replayed_ ? Question{EstimateTotal(replayed, rest), /*weight=*/1}
                                            : QuestionAbout(total_, /*weight=*/1));
    decisions_ = Decide(questions_, threshold_);
  }

  // A whole run averages many launches, so it can decide a kernel whose launches vary too much for
  // replay. Returns whether any kernel is now timed by whole runs for that reason.
  bool HandOverNoisyKernels() {
    bool any = false;
    std::size_t i = 0;
    for (const auto& [name, kernel] : kernels_) {
      const bool undecided = decisions_[i++].answer == Answer::kUndecided;
      const ReplayedKernel* replay = ReplayOf(name);
      if (!undecided || replay == nullptr) continue;
      const std::optional<Estimate> whole = QuestionAbout(kernel.compared, /*weight=*/1).estimate;
      if (!whole || whole->processes < kRoundsToJudgeNoise ||
          whole->standard_error >= replay->estimate.standard_error)
        continue;
      replays_.at(name).obstacle = Obstacle::kNoisy;
      any = true;
    }
    return any;
  }

  Doubt DoubtAbout(std::size_t i) {
    const Decision& decision = decisions_[i];
    if (decision.answer != Answer::kUndecided || decision.processes_needed == 0)
      return Doubt::kNone;
    efforts_needed_.push_back(decision.processes_needed / questions_[i].estimate->processes);
    const double share = questions_[i].weight;
    const bool material = (decision.leaning && share >= kNoticeableShare) ||
                          decision.reach * share > kMaterialFraction * threshold_;
    return material ? Doubt::kMaterial : Doubt::kMinor;
  }

  void RecordWholeRunDoubt(std::size_t i) {
    result_.doubts.whole_runs = std::max(result_.doubts.whole_runs, DoubtAbout(i));
  }

  // Many short kernels are too noisy ever to be decided, and are not worth many processes.
  void RecordReplayDoubt(const ReplayedKernel& replay, const KernelTiming& kernel, int rounds,
                         std::size_t i) {
    if (decisions_[i].answer != Answer::kUndecided) return;
    Doubt doubt = DoubtAbout(i);
    if (doubt == Doubt::kMaterial && rounds < kRoundsToJudgeNoise &&
        kernel.timing.base_launches() >= kLaunchesWorthAveraging) {
      result_.doubts.needs_whole_runs = true;
      result_.doubts.whole_runs = Doubt::kMaterial;
    }
    const double effort = decisions_[i].processes_needed / replay.estimate.processes;
    const double replays_needed = effort * static_cast<double>(replay.processes);
    if (replay.processes == 1) {
      const Estimate& estimate = replay.estimate;
      const bool is_tiny = estimate.min_change > kMinChangeOfTinyKernel &&
                           std::abs(estimate.change) < estimate.min_change;
      if (is_tiny && doubt == Doubt::kMinor && !spec_.effort().thorough()) return;
      // Its interval so far rests on the whole runs' ratio, which may be far noisier than a
      // replay's.
      doubt = Doubt::kMaterial;
    } else if (!spec_.effort().thorough() &&
               replays_needed >
                   (doubt == Doubt::kMaterial ? kReplaysForMaterialDoubt : kReplaysForMinorDoubt)) {
      return;
    }
    if (doubt != Doubt::kNone) result_.doubts.replays.insert(replay.kernel);
  }

  void JudgeKernel(const std::string& name, const KernelSeries& series, const KnownCode& code,
                   std::size_t i) {
    KernelTiming& kernel = result_.kernels[name];
    kernel.base_sample = series.longest[kBaseSide];
    kernel.candidate_sample = series.longest[kCandidateSide];
    kernel.shapes_match = series.shapes_match;
    kernel.timing = TimingWithSeconds(series.launched, questions_[i], decisions_[i]);
    if (replays_.contains(name)) kernel.obstacle = replays_.at(name).obstacle;
    const ReplayedKernel* replay = ReplayOf(name);
    if (replay != nullptr) {
      kernel.method = v1::METHOD_LAUNCH;
      DeriveCandidateSeconds(kernel.timing);
    }
    kernel.has_trials = replay == nullptr && kernel.timing.has_ratio() &&
                        trials_.BlurKernel(name, kernel.timing.ratio(), threshold_);
    if (kernel.has_trials) {
      kernel.timing.set_verdict(v1::VERDICT_INCONCLUSIVE);
      return;
    }
    const std::optional<Estimate>& estimate = questions_[i].estimate;
    const bool is_striking = estimate && std::abs(estimate->change) > kStrikingChange;
    const double share = std::max(ShareOf(series, kBaseSide), ShareOf(series, kCandidateSide));
    if (replay == nullptr && !code.is_beyond_reach &&
        (share >= kNoticeableShare || is_striking || spec_.effort().thorough()))
      result_.doubts.needs_whole_runs = true;
    // Without an interval, the times cannot lean towards a change, but they can be striking.
    const bool suggests_change = decisions_[i].leaning || (is_striking && estimate->freedom == 0);
    kernel.same_by_code = kernel.timing.verdict() == v1::VERDICT_INCONCLUSIVE && !suggests_change &&
                          series.shapes_match && !spec_.effort().samples_only() && code.is_same;
    if (kernel.same_by_code) {
      kernel.timing.set_verdict(v1::VERDICT_SAME);
    } else if (ended_early_ && !series.shapes_match && kernel.timing.has_ratio()) {
      // Its total time depends on where each side was ended.
      kernel.timing.set_verdict(v1::VERDICT_INCONCLUSIVE);
    } else if (replay == nullptr) {
      if (!code.is_beyond_reach) RecordWholeRunDoubt(i);
    } else {
      RecordReplayDoubt(*replay, kernel, static_cast<int>(series.compared.values[kBaseSide].size()),
                        i);
    }
    const auto& focus = spec_.effort().focus().kernels();
    if (kernel.timing.verdict() == v1::VERDICT_INCONCLUSIVE &&
        std::ranges::count(focus, name, &v1::FocusKernel::name) > 0)
      result_.doubts.in_focus = true;
  }

  void JudgeTotal(std::size_t i) {
    v1::Timing& total = result_.total;
    total = TimingWithSeconds(total_, questions_[i], decisions_[i]);
    if (total_is_replayed_ && total.has_ratio())
      total.set_candidate_seconds(total.base_seconds() * total.ratio());
    bool all_same = !kernels_.empty();
    bool same_launches = true;
    for (const auto& [name, kernel] : result_.kernels) {
      all_same &= kernel.timing.verdict() == v1::VERDICT_SAME;
      same_launches &= kernel.timing.base_launches() == kernel.timing.candidate_launches();
    }
    const std::string blur = trials_.WhyTotalIsBlurred(total, threshold_);
    if (ended_early_ && !same_launches && total.has_ratio()) {
      result_.other_work = "the sides were ended after different launches";
      // An empty question has neither a ratio nor an interval.
      total = TimingWithSeconds(total_, {}, {});
      total.set_verdict(v1::VERDICT_NOT_MEASURED);
    } else if (!blur.empty()) {
      result_.other_work = blur;
      total.set_verdict(v1::VERDICT_INCONCLUSIVE);
    } else if (all_same && same_launches && total.verdict() == v1::VERDICT_INCONCLUSIVE) {
      total.set_verdict(v1::VERDICT_SAME);
    } else {
      RecordWholeRunDoubt(i);
      // Only the total can show what an autotuner's choice has cost.
      if (!trials_.empty()) result_.doubts.needs_whole_runs = true;
      // Two rounds may decide a kernel's large change, and by chance not the total's.
      if (total.verdict() == v1::VERDICT_INCONCLUSIVE && total.has_ratio() &&
          std::abs(questions_[i].estimate->change) > kMaxBimodalGap)
        result_.doubts.in_focus = true;
    }
  }

  // The verdicts on launch shapes only explain their kernel's verdict. They are decided as a
  // separate family of tests, so that they do not widen the kernels' intervals.
  void JudgeShapes() {
    std::vector<Question> questions;
    for (const auto& [name, kernel] : kernels_) {
      const ReplayedKernel* replay = ReplayOf(name);
      for (const ShapeSeries& shape : kernel.shapes) {
        const double weight = Mean(shape.launched.values[kBaseSide]);
        questions.push_back(replay != nullptr ? Question{replay->EstimateAt(shape.shape), weight}
                                              : QuestionAbout(shape.compared, weight));
      }
    }
    const std::vector<Decision> decisions = Decide(questions, threshold_);
    std::size_t i = 0;
    for (const auto& [name, kernel] : kernels_) {
      KernelTiming& timing = result_.kernels[name];
      for (const ShapeSeries& series : kernel.shapes) {
        v1::ShapeComparison& shape = timing.shapes.emplace_back();
        *shape.mutable_shape() = series.shape;
        *shape.mutable_timing() = TimingWithSeconds(series.launched, questions[i], decisions[i]);
        if (timing.method == v1::METHOD_LAUNCH) {
          DeriveCandidateSeconds(*shape.mutable_timing());
          if (!questions[i].estimate) shape.mutable_timing()->set_verdict(v1::VERDICT_NOT_MEASURED);
        }
        ++i;
      }
      if (timing.shapes.size() == 1) *timing.shapes[0].mutable_timing() = timing.timing;
      std::ranges::stable_sort(timing.shapes, std::greater(), [](const v1::ShapeComparison& shape) {
        return shape.timing().base_seconds() + shape.timing().candidate_seconds();
      });
    }
  }

  const v1::RunSpec& spec_;
  const double threshold_;
  const std::map<std::string, KernelSeries> kernels_;
  const std::map<std::string, MetricSeries> metrics_;
  std::map<std::string, ReplayedKernel> replays_;
  const bool ended_early_;
  Trials trials_;
  Series total_;
  bool total_is_replayed_ = false;
  // A kernel's question has its share of the GPU time as its weight.
  std::vector<Question> questions_;
  std::vector<Decision> decisions_;
  std::vector<double> efforts_needed_;
  BenchmarkTiming result_;
};

}  // namespace

double ThresholdOf(const v1::Benchmark& benchmark) {
  return benchmark.has_threshold() ? benchmark.threshold() : kDefaultThreshold;
}

bool LaunchCountsDiffer(double base, double candidate) {
  return std::abs(candidate / base - 1) > kLaunchCountTolerance;
}

void CopyVerdict(const v1::Timing& timing, v1::KernelComparison& row) {
  row.set_verdict(timing.verdict());
  if (timing.has_ratio()) row.set_ratio(timing.ratio());
  if (!timing.has_confidence()) return;
  row.set_ratio_low(timing.ratio_low());
  row.set_ratio_high(timing.ratio_high());
  row.set_confidence(timing.confidence());
}

BenchmarkTiming CompareTimes(const TimedVariant& base, const TimedVariant& candidate,
                             const v1::RunSpec& spec, const CodeLookup& code_of) {
  return TimeComparer(base, candidate, spec).Run(code_of);
}

}  // namespace warpwatch
