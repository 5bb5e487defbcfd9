// Puts one series to the statistics as a question, and writes the decision in a report's terms.
#pragma once

#include <string>

#include "lib/compare/series.h"
#include "lib/stats/decision.h"
#include "warpwatch/v1/comparison.pb.h"

namespace warpwatch {

Question QuestionAbout(const Series& series, double weight, const Noise& known = {});

// Sets only the verdict, the ratio and its interval.
v1::Timing TimingOf(const Series& series, const Question& question, const Decision& decision);

// Also sets each side's seconds and launches.
v1::Timing TimingWithSeconds(const Series& launched, const Question& question,
                             const Decision& decision);

v1::KernelComparison MetricRow(const std::string& name, const MetricSeries& metric,
                               const v1::Timing& timing);

// Replay measures only the ratio for each launch, so the candidate's time follows from the base's.
void DeriveCandidateSeconds(v1::Timing& timing);

}  // namespace warpwatch
