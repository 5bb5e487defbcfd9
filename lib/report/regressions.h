// Describes regressions and the nightly runs of sweeps in text.
#pragma once

#include "lib/report/table.h"
#include "warpwatch/v1/history_service.pb.h"
#include "warpwatch/v1/sweep_service.pb.h"

namespace warpwatch {

// "open", "fixed".
std::string StateWords(v1::RegressionState state);
// "recovered", "gone" or "withdrawn"; empty for none.
std::string ClosureWords(v1::Closure closure);
// Like the first, but a regression that was closed without recovering is not called fixed.
std::string StateWords(const v1::Regression& regression);
Colour StateColour(const v1::Regression& regression);
// Also accepts a prefix of three letters or more, such as "ack".
absl::StatusOr<v1::RegressionState> ParseState(const std::string& word);
// Makes the request include a state or a closure, such as "open" or "gone".
absl::Status AddStateFilter(const std::string& word, v1::ListRegressionsRequest& request);

// "1.20 ms", "412 Mop/s".
std::string FormatValue(double value, const std::string& unit);

// The kernel's short name, or the benchmark's if the suspect concerns the whole benchmark.
std::string SubjectOf(const v1::Suspect& suspect);
// "recovered" or "gone"; empty while it is still bad.
std::string EndingWords(const v1::Suspect& suspect);
// "12.6", or "12.6 (sweep fast)" if the sweep is not named after the suite.
std::string LaneWords(const std::string& lane, const std::string& sweep, const std::string& suite);
// The GPU model or, for a result that was only compiled, the arch. A suffix, as in sm_90a, is
// shown.
std::string TargetWords(const std::string& gpu, const std::string& arch);
// "+9.9%", "spills" or "broken".
std::string SizeOf(const v1::Suspect& suspect);
// "304 → 334 µs", "0 → 48 B", or why it is broken.
std::string ValuesOf(const v1::Suspect& suspect);

// "toolkit 12.4.131 → 12.6.85", or "the machine" if that is to blame and nothing else changed.
std::string CauseOf(const v1::Regression& regression);

// What the rerun showed, or why there was none.
std::string ConfirmationOf(const v1::Regression& regression);

// "walk is 9.9% slower on NVIDIA H200, and 2 more kernels got worse; toolkit 12.4.131 → 12.6.85."
std::string Headline(const v1::Regression& regression);

// A few lines that say what the night covered, what it found and what it did not cover.
std::string DescribeNight(const v1::Night& night);

std::string RenderRegressions(const google::protobuf::RepeatedPtrField<v1::Regression>& regressions,
                              bool coloured);
// Lists every kernel and event of the regression.
std::string RenderRegression(const v1::Regression& regression, bool coloured);

}  // namespace warpwatch
