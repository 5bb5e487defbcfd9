#include "lib/report/regressions.h"

#include <set>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/measure.h"
#include "lib/history/blame.h"
#include "lib/report/cells.h"
#include "lib/schedule/dates.h"
#include "lib/variants/differences.h"

namespace warpwatch {
namespace {

std::size_t KernelCount(const v1::Regression& regression) {
  std::set<std::pair<std::string, std::string>> kernels;
  for (const v1::Suspect& one : regression.kernels()) kernels.emplace(one.benchmark(), one.name());
  return kernels.size();
}

std::string Complaint(const v1::Suspect& suspect) {
  const MeasureInfo& info = InfoOf(MeasureOf(suspect));
  if (info.measure == Measure::kBroken) return "is broken";
  if (info.is_resource())
    return fmt::format("{} ({})", InfoOf(*info.finding).risk, ValuesOf(suspect));
  return fmt::format("{} {} {}", suspect.drift() ? "has crept to" : "is",
                     UnsignedChange(suspect.after() / suspect.before()),
                     suspect.unit() == "s" ? "slower" : "worse");
}

}  // namespace

std::string StateWords(v1::RegressionState state) {
  return state == v1::REGRESSION_STATE_UNSPECIFIED
             ? ""
             : Lower(Split(v1::RegressionState_Name(state), "_").back());
}

absl::StatusOr<v1::RegressionState> ParseState(const std::string& word) {
  for (const auto state : {v1::REGRESSION_STATE_OPEN, v1::REGRESSION_STATE_ACKNOWLEDGED,
                           v1::REGRESSION_STATE_IGNORED, v1::REGRESSION_STATE_FIXED}) {
    if (word.size() >= 3 && StateWords(state).starts_with(Lower(word))) return state;
  }
  return BadInput("\"{}\" is not a state; they are open, acknowledged, ignored and fixed", word);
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
    parts.push_back(change.what() == kGpuDifference
                        ? "one GPU, " + change.to()
                        : fmt::format("{} {} → {}", change.what(), change.from(), change.to()));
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
  return fmt::format("Confirmed{}: {}.",
                     regression.job() == 0 ? "" : fmt::format(" by job {}", regression.job()),
                     InfoOf(blame).evidence);
}

std::string Headline(const v1::Regression& regression) {
  if (regression.kernels().empty()) return CauseOf(regression) + ".";
  const v1::Suspect& worst = regression.kernels(0);
  const std::size_t more = KernelCount(regression) - 1;
  return fmt::format("{} {}{}{}; {}{}.", Elide(SubjectOf(worst), 80), Complaint(worst),
                     worst.gpu().empty() ? "" : " on " + worst.gpu(),
                     more == 0 ? "" : fmt::format(", and {} more got worse", more),
                     CauseOf(regression), regression.confirmed() ? "" : " (unconfirmed)");
}

std::string DescribeNight(const v1::Night& night) {
  const auto listed = [](const char* word, const auto& numbers) {
    return numbers.empty() ? "" : fmt::format(" {}: {}.", word, fmt::join(numbers, ", "));
  };
  std::string text = fmt::format("Sweep {} of {}: ", night.sweep(), DateOf(night.start_time()));
  if (night.state() != v1::NIGHT_STATE_ENDED)
    return text + (night.state() == v1::NIGHT_STATE_CONFIRMING ? "confirming what it found.\n"
                                                               : "running.\n");
  text += fmt::format(
      "covered {} of {}, with {}; {} compiled.\n{}{}{}{}\n", night.covered(),
      Count(night.planned(), "benchmark run"), Count(night.results(), "result"),
      Count(night.compiled_builds(), "build"),
      night.new_regressions().empty() ? "No new regression." : "New regressions: ",
      night.new_regressions().empty()
          ? ""
          : fmt::format("{}.", fmt::join(night.new_regressions(), ", ")),
      listed("Fixed", night.fixed_regressions()),
      night.dismissed() == 0
          ? ""
          : fmt::format(" {} did not show again.", Count(night.dismissed(), "suspected change")));
  for (const std::string& gap : night.not_covered()) text += "Not covered: " + gap + "\n";
  return text;
}

std::string RenderRegressions(const google::protobuf::RepeatedPtrField<v1::Regression>& regressions,
                              bool coloured) {
  Table table(
      {"STATE", ">NUMBER", "FIRST SEEN", "SUITE", "WORST KERNEL", ">CHANGE", ">KERNELS", "GPU"});
  for (const v1::Regression& one : regressions) {
    const v1::Suspect& worst =
        one.kernels().empty() ? v1::Suspect::default_instance() : one.kernels(0);
    Strings notes = {CauseOf(one) + (one.confirmed() ? "" : " (unconfirmed)")};
    if (!one.explanation().empty()) notes.push_back(one.explanation());
    table.Add({StateWords(one.state()), std::to_string(one.regression()), DateOf(one.first_seen()),
               one.suite(), SubjectOf(worst), SizeOf(worst) + (worst.drift() ? " drift" : ""),
               std::to_string(KernelCount(one)), worst.gpu()},
              notes,
              one.state() == v1::REGRESSION_STATE_OPEN    ? Colour::kRed
              : one.state() == v1::REGRESSION_STATE_FIXED ? Colour::kGreen
                                                          : Colour::kPlain);
  }
  return table.Render(coloured);
}

std::string RenderRegression(const v1::Regression& regression, bool coloured) {
  std::string text =
      Paint(Wrap(fmt::format("Regression {} in {}, {}, first seen {}", regression.regression(),
                             regression.suite(), StateWords(regression.state()),
                             DateOf(regression.first_seen())),
                 0),
            Colour::kBold, coloured);
  text += Wrap(Headline(regression), 0) + Wrap(ConfirmationOf(regression), 0) +
          Wrap(regression.explanation(), 0);
  if (regression.investigation() != 0) {
    text += Wrap(fmt::format("{}`warpwatch explain {}` has the evidence.",
                             regression.explanation().empty() ? "It is being investigated; " : "",
                             regression.job()),
                 0);
  }
  Table kernels({"KERNEL", ">CHANGE", ">VALUE", "BENCHMARK", "LANE", "GPU", "NOW"});
  for (const v1::Suspect& one : regression.kernels())
    kernels.Add({SubjectOf(one), SizeOf(one), ValuesOf(one), one.benchmark(), one.lane(), one.gpu(),
                 one.recovered() ? "recovered" : ""});
  text += "\n" + kernels.Render(coloured);
  for (const v1::RegressionEvent& event : regression.events()) {
    const std::string state = StateWords(event.state());
    text += "\n" +
            Wrap(fmt::format("{}, {}{}{}", DateOf(event.time()),
                             event.user().empty() ? "warpwatch" : event.user(),
                             state.empty() ? "" : ": ", state),
                 0) +
            Wrap(event.note(), 2);
  }
  return text + (regression.url().empty() ? "" : "\n" + regression.url() + "\n");
}

}  // namespace warpwatch
