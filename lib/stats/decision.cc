#include "lib/stats/decision.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace warpwatch {
namespace {

// Of a false "worse" or "better", over all questions and all looks.
constexpr double kFalseAlarmRisk = 0.001;
// "Same" is two one-sided tests, each at half of this. It needs no sharing out: a wrong one is a
// change that barely passes the threshold.
constexpr double kSameRisk = 0.1;

// Looks come at every second round. Their shares add up to 1, and the first gets the largest.
double ShareOfLook(int processes) {
  const auto left = [](int count) { return std::pow(1.0 * kProcessesForAChange / count, 3); };
  const int look = std::max(processes, kProcessesForAChange);
  return left(look) - left(look + 2);
}

double ProcessesNeeded(const Estimate& estimate, double limit, double risk) {
  const double size = std::abs(estimate.change);
  const auto to_narrow = [&](double at_risk, double room) {
    Estimate later = estimate;
    later.freedom = std::max(later.freedom, 20.0);
    const double spread = later.Margin(at_risk) - estimate.resolution;
    if (room <= estimate.resolution) return std::numeric_limits<double>::infinity();
    return estimate.processes * std::pow(spread / (room - estimate.resolution), 2);
  };
  // An estimate beyond the threshold may prove true, or may be noise.
  const double needed = size > limit
                            ? std::min(to_narrow(risk, size), to_narrow(kSameRisk, limit / 2))
                            : to_narrow(kSameRisk, std::max(limit - size, limit / 4));
  if (std::isinf(needed)) return 0;
  return std::max({needed, estimate.processes + 2.0, 1.0 * kProcessesForAChange});
}

Decision DecideOne(const Estimate& estimate, double limit, double risk) {
  const double size = std::abs(estimate.change);
  const double loose = estimate.Margin(kSameRisk);
  if (size + loose <= limit) return {Answer::kSame, loose, 1 - kSameRisk};
  Decision decision{Answer::kOpen, estimate.Margin(risk), 1 - risk};
  const bool enough = estimate.processes >= kProcessesForAChange || size > kBeyondTwoSpeeds;
  if (size > limit && size > decision.margin && enough) {
    decision.answer = estimate.change > 0 ? Answer::kWorse : Answer::kBetter;
  } else if (estimate.freedom > 0) {
    decision.leaning = size > limit && size > loose;
    decision.processes_needed = ProcessesNeeded(estimate, limit, risk);
    decision.reach = size + loose;
  }
  return decision;
}

}  // namespace

std::vector<Decision> Decide(std::span<const Question> questions, double threshold) {
  const double limit = std::log1p(threshold);
  const auto risk_at = [](const Question& question, double share) {
    return kFalseAlarmRisk * ShareOfLook(question.estimate->processes) * share;
  };
  const double even_share = 1.0 / static_cast<double>(questions.size());
  // Chance cannot carry a quiet estimate past the threshold, so only noisy ones use up risk. They
  // share it: a quarter evenly, and the rest by what is at stake.
  const auto is_noisy = [&](const Question& question) {
    return question.estimate && question.estimate->Margin(risk_at(question, even_share)) > limit;
  };
  double noisy = 0;
  double noisy_weight = 0;
  for (const Question& question : questions) {
    if (!is_noisy(question)) continue;
    ++noisy;
    noisy_weight += question.weight;
  }
  std::vector<Decision> decisions;
  for (const Question& question : questions) {
    if (!question.estimate) {
      decisions.push_back({.margin = std::numeric_limits<double>::infinity()});
      continue;
    }
    const double share = !is_noisy(question) ? even_share
                         : noisy_weight > 0  ? 0.25 / noisy + 0.75 * question.weight / noisy_weight
                                             : 1 / noisy;
    decisions.push_back(DecideOne(*question.estimate, limit, risk_at(question, share)));
  }
  return decisions;
}

}  // namespace warpwatch
