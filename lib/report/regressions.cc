#include "lib/report/regressions.h"

#include <fmt/ranges.h>

#include <set>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/measure.h"
#include "lib/history/blame.h"
#include "lib/report/cells.h"
#include "lib/report/digest.h"
#include "lib/schedule/dates.h"
#include "lib/variants/differences.h"

namespace warpwatch {
namespace {

std::size_t KernelCount(const v1::Regression& regression) {
  std::set<std::pair<std::string, std::string>> kernels;
  for (const v1::Suspect& suspect : regression.kernels())
    kernels.emplace(suspect.benchmark(), suspect.name());
  return kernels.size();
}

// Completes a sentence whose subject is the kernel: "is 9.9% slower".
std::string SymptomOf(const v1::Suspect& suspect) {
  const MeasureInfo& info = InfoOf(MeasureOf(suspect));
  if (info.measure == Measure::kBroken) return "is broken";
  if (info.is_resource())
    return fmt::format("{} ({})", InfoOf(*info.finding).risk, ValuesOf(suspect));
  return fmt::format("{} {} {}", suspect.drift() ? "has crept to" : "is",
                     UnsignedChange(suspect.after() / suspect.before()),
                     suspect.unit() == "s" ? "slower" : "worse");
}

std::string QualifiedCause(const v1::Regression& regression) {
  return CauseOf(regression) + (regression.confirmed() ? "" : " (unconfirmed)");
}

Colour StateColour(v1::RegressionState state) {
  if (state == v1::REGRESSION_STATE_OPEN) return Colour::kRed;
  if (state == v1::REGRESSION_STATE_FIXED) return Colour::kGreen;
  return Colour::kPlain;
}

}  // namespace

std::string StateWords(v1::RegressionState state) {
  if (state == v1::REGRESSION_STATE_UNSPECIFIED) return "";
  return Lower(Split(v1::RegressionState_Name(state), "_").back());
}

absl::StatusOr<v1::RegressionState> ParseState(const std::string& word) {
  constexpr std::size_t kMinPrefixLength = 3;
  for (const auto state : {v1::REGRESSION_STATE_OPEN, v1::REGRESSION_STATE_ACKNOWLEDGED,
                           v1::REGRESSION_STATE_IGNORED, v1::REGRESSION_STATE_FIXED}) {
    if (word.size() >= kMinPrefixLength && StateWords(state).starts_with(Lower(word))) return state;
  }
  return BadInput("\"{}\" is not a state; the states are open, acknowledged, ignored and fixed",
                  word);
}

std::string FormatValue(double value, const std::string& unit) {
  v1::MetricComparison metric;
  metric.set_unit(unit);
  metric.set_base(value);
  return MetricCell(metric);
}

std::string SubjectOf(const v1::Suspect& suspect) {
  if (MeasureOf(suspect) == Measure::kBroken) return suspect.benchmark();
  return suspect.name() == kTotalName ? "the total of " + suspect.benchmark()
                                      : ShortName(suspect.name());
}

std::string SizeOf(const v1::Suspect& suspect) {
  if (!suspect.has_ratio()) return suspect.measure();
  return SignedChange(suspect.after() / suspect.before());
}

std::string ValuesOf(const v1::Suspect& suspect) {
  if (MeasureOf(suspect) == Measure::kBroken) return "";
  if (MeasureOf(suspect) == Measure::kOccupancy)
    return PercentCell({suspect.before(), suspect.after()});
  if (!suspect.has_ratio()) return CountCell({suspect.before(), suspect.after()}) + " B";
  v1::MetricComparison metric;
  metric.set_unit(suspect.unit());
  metric.set_base(suspect.before());
  metric.set_candidate(suspect.after());
  return MetricCell(metric);
}

std::string CauseOf(const v1::Regression& regression) {
  Strings parts;
  for (const v1::Difference& change : regression.changed()) {
    parts.push_back(change.what() == kGpuDifference ? "one GPU, " + change.to()
                                                    : DescribeDifference(change));
  }
  if (parts.empty())
    return ParseBlame(regression.blame()) == Blame::kMachine ? "the machine"
                                                             : "nothing that is recorded changed";
  return fmt::to_string(fmt::join(parts, "; "));
}

std::string ConfirmationOf(const v1::Regression& regression) {
  const Blame blame = ParseBlame(regression.blame());
  if (blame == Blame::kUnconfirmed)
    return regression.imported() ? "Unconfirmed: imported results cannot be rerun."
                                 : "Unconfirmed: it could not be rerun.";
  if (regression.job() == 0) return fmt::format("Confirmed: {}.", InfoOf(blame).evidence);
  return fmt::format("Confirmed by job {}: {}.", regression.job(), InfoOf(blame).evidence);
}

std::string Headline(const v1::Regression& regression) {
  if (regression.kernels().empty()) return CauseOf(regression) + ".";
  const v1::Suspect& worst = regression.kernels(0);
  constexpr std::size_t kMaxSubjectWidth = 80;
  std::string text = Elide(SubjectOf(worst), kMaxSubjectWidth) + " " + SymptomOf(worst);
  if (!worst.gpu().empty()) text += " on " + worst.gpu();
  const std::size_t others = KernelCount(regression) - 1;
  if (others > 0) text += fmt::format(", and {} more got worse", others);
  return fmt::format("{}; {}.", text, QualifiedCause(regression));
}

std::string DescribeNight(const v1::Night& night) {
  std::string text = fmt::format("Sweep {} of {}: ", night.sweep(), FormatDate(night.start_time()));
  if (night.state() == v1::NIGHT_STATE_CONFIRMING) return text + "confirming what it found.\n";
  if (night.state() != v1::NIGHT_STATE_ENDED) return text + "running.\n";
  text += fmt::format("covered {} of {}, with {}; {} compiled.\n", night.covered(),
                      Count(night.planned(), "benchmark run"), Count(night.results(), "result"),
                      Count(night.compiled_builds(), "build"));
  if (!night.error().empty()) {
    text += "It was set aside before it could report regressions.";
  } else if (night.new_regressions().empty()) {
    text += "No new regression.";
  } else {
    text += fmt::format("New regressions: {}.", fmt::join(night.new_regressions(), ", "));
  }
  if (!night.fixed_regressions().empty())
    text += fmt::format(" Fixed: {}.", fmt::join(night.fixed_regressions(), ", "));
  if (night.dismissed() != 0)
    text += fmt::format(" {} did not show again.", Count(night.dismissed(), "suspected change"));
  text += "\n";
  for (const std::string& pin : night.stale_pins()) text += "Stale pin: " + pin + "\n";
  for (const std::string& gap : night.not_covered()) text += "Not covered: " + gap + "\n";
  return text;
}

std::string RenderRegressions(const google::protobuf::RepeatedPtrField<v1::Regression>& regressions,
                              bool coloured) {
  Table table(
      {"STATE", ">NUMBER", "FIRST SEEN", "SUITE", "WORST KERNEL", ">CHANGE", ">KERNELS", "GPU"});
  for (const v1::Regression& regression : regressions) {
    const v1::Suspect& worst =
        regression.kernels().empty() ? v1::Suspect::default_instance() : regression.kernels(0);
    Strings notes = {QualifiedCause(regression)};
    if (!regression.explanation().empty()) notes.push_back(regression.explanation());
    table.Add({StateWords(regression.state()), std::to_string(regression.regression()),
               FormatDate(regression.first_seen()), regression.suite(), SubjectOf(worst),
               SizeOf(worst) + (worst.drift() ? " drift" : ""),
               std::to_string(KernelCount(regression)), worst.gpu()},
              notes, StateColour(regression.state()));
  }
  return table.Render(coloured);
}

std::string RenderRegression(const v1::Regression& regression, bool coloured) {
  const std::string title = fmt::format(
      "Regression {} in {}, {}, first seen {}", regression.regression(), regression.suite(),
      StateWords(regression.state()), FormatDate(regression.first_seen()));
  std::string text = Paint(Wrap(title, 0), Colour::kBold, coloured);
  text += Wrap(Headline(regression), 0) + Wrap(ConfirmationOf(regression), 0) +
          Wrap(regression.explanation(), 0);
  if (regression.investigation() != 0) {
    text += Wrap(fmt::format("{}`warpwatch explain {}` has the evidence.",
                             regression.explanation().empty() ? "It is being investigated; " : "",
                             regression.job()),
                 0);
  }
  Table kernels({"KERNEL", ">CHANGE", ">VALUE", "BENCHMARK", "LANE", "GPU", "NOW"});
  for (const v1::Suspect& suspect : regression.kernels())
    kernels.Add({SubjectOf(suspect), SizeOf(suspect), ValuesOf(suspect), suspect.benchmark(),
                 suspect.lane(), suspect.gpu(), suspect.recovered() ? "recovered" : ""});
  text += "\n" + kernels.Render(coloured);
  for (const v1::RegressionEvent& event : regression.events()) {
    const std::string author = event.user().empty() ? "warpwatch" : event.user();
    std::string heading = fmt::format("{}, {}", FormatDate(event.time()), author);
    if (event.state() != v1::REGRESSION_STATE_UNSPECIFIED)
      heading += ": " + StateWords(event.state());
    text += "\n" + Wrap(heading, 0) + Wrap(event.note(), 2);
  }
  if (!regression.url().empty()) text += "\n" + regression.url() + "\n";
  return text;
}

}  // namespace warpwatch
