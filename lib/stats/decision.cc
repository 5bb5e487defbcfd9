#include "lib/stats/decision.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace warpwatch {
namespace {

// The family-wise error rate: the probability of any false "worse" or "better", over all questions
// and all interim analyses.
constexpr double kFamilyAlpha = 0.001;
// "Same" is an equivalence test (TOST): two one-sided tests, each at half of this level. It is not
// corrected for multiple comparisons, because a wrong "same" only misses a change that barely
// exceeds the threshold.
constexpr double kEquivalenceAlpha = 0.1;
// The data are analysed after every second round, and a round adds one process to each side.
constexpr int kProcessesBetweenAnalyses = 2;

// The alpha-spending function: the fraction of the family's alpha that the analysis with this many
// processes may use. The fractions add up to 1, and the first is the largest.
double AlphaSpentAt(int processes) {
  const auto unspent = [](int count) { return std::pow(1.0 * kMinProcessesForChange / count, 3); };
  const int count = std::max(processes, kMinProcessesForChange);
  return unspent(count) - unspent(count + kProcessesBetweenAnalyses);
}

// The sample size at which the interval's half-width would shrink to `target`, given that the
// standard error falls with the square root of the sample size. Infinite if the clock's resolution
// alone exceeds the target.
double ProcessesForMargin(Estimate estimate, double alpha, double target) {
  // The larger sample will also have more degrees of freedom.
  constexpr double kMinFutureFreedom = 20;
  if (target <= estimate.resolution) return std::numeric_limits<double>::infinity();
  estimate.freedom = std::max(estimate.freedom, kMinFutureFreedom);
  const double sampling_margin = estimate.Margin(alpha) - estimate.resolution;
  return estimate.processes * std::pow(sampling_margin / (target - estimate.resolution), 2);
}

// About how many processes on each side would decide an open question; 0 if no number would.
double ProcessesNeeded(const Estimate& estimate, double log_threshold, double alpha) {
  const double effect = std::abs(estimate.change);
  double needed = 0;
  if (effect > log_threshold) {
    // The effect may prove significant, or may prove to be noise. Either result decides.
    needed = std::min(ProcessesForMargin(estimate, alpha, effect),
                      ProcessesForMargin(estimate, kEquivalenceAlpha, log_threshold / 2));
  } else {
    // An effect just under the threshold would need endless processes, so the target has a floor.
    const double target = std::max(log_threshold - effect, log_threshold / 4);
    needed = ProcessesForMargin(estimate, kEquivalenceAlpha, target);
  }
  if (std::isinf(needed)) return 0;
  const int next_analysis =
      std::max(estimate.processes + kProcessesBetweenAnalyses, kMinProcessesForChange);
  return std::max<double>(needed, next_analysis);
}

Decision DecideOne(const Estimate& estimate, double log_threshold, double alpha) {
  const double effect = std::abs(estimate.change);
  const double equivalence_margin = estimate.Margin(kEquivalenceAlpha);
  const double margin = estimate.Margin(alpha);
  const Answer answer = AnswerFor(estimate.change, equivalence_margin, margin, log_threshold);
  if (answer == Answer::kSame) return {answer, equivalence_margin, 1 - kEquivalenceAlpha};
  Decision decision{Answer::kUndecided, margin, 1 - alpha};
  const bool rules_out_bimodality =
      estimate.processes >= kMinProcessesForChange || effect > kMaxBimodalGap;
  if (answer != Answer::kUndecided && rules_out_bimodality && effect > estimate.min_change) {
    decision.answer = answer;
  } else if (estimate.freedom > 0) {
    decision.leaning = effect > log_threshold && effect > equivalence_margin;
    decision.processes_needed = ProcessesNeeded(estimate, log_threshold, alpha);
    decision.reach = effect + equivalence_margin;
  }
  return decision;
}

}  // namespace

Answer AnswerFor(double change, double equivalence_margin, double margin, double log_threshold) {
  const double effect = std::abs(change);
  if (effect + equivalence_margin <= log_threshold) return Answer::kSame;
  if (effect > log_threshold && effect > margin)
    return change > 0 ? Answer::kWorse : Answer::kBetter;
  return Answer::kUndecided;
}

std::vector<Decision> Decide(std::span<const Question> questions, double threshold) {
  const double log_threshold = std::log1p(threshold);
  const auto alpha_for = [](const Question& question, double share) {
    return kFamilyAlpha * AlphaSpentAt(question.estimate->processes) * share;
  };
  const double equal_share = 1.0 / static_cast<double>(questions.size());
  // Chance cannot carry a precise estimate past the threshold, so only noisy estimates use up
  // alpha.
  const auto is_noisy = [&](const Question& question) {
    return question.estimate &&
           question.estimate->Margin(alpha_for(question, equal_share)) > log_threshold;
  };
  double noisy_count = 0;
  double noisy_weight = 0;
  for (const Question& question : questions) {
    if (!is_noisy(question)) continue;
    ++noisy_count;
    noisy_weight += question.weight;
  }
  // A weighted Bonferroni correction: a quarter of alpha is split equally, and the rest by weight.
  const auto share_of = [&](const Question& question) {
    if (!is_noisy(question)) return equal_share;
    if (noisy_weight > 0) return 0.25 / noisy_count + 0.75 * question.weight / noisy_weight;
    return 1 / noisy_count;
  };
  std::vector<Decision> decisions;
  for (const Question& question : questions) {
    if (!question.estimate) {
      decisions.push_back({.margin = std::numeric_limits<double>::infinity()});
      continue;
    }
    const double alpha = alpha_for(question, share_of(question));
    decisions.push_back(DecideOne(*question.estimate, log_threshold, alpha));
  }
  return decisions;
}

}  // namespace warpwatch
