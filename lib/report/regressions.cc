#include "lib/report/regressions.h"

#include <fmt/ranges.h>

#include <set>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/measure.h"
#include "lib/history/blame.h"
#include "lib/report/cells.h"
#include "lib/report/digest.h"
#include "lib/report/kernel_labels.h"
#include "lib/schedule/dates.h"
#include "lib/variants/differences.h"

namespace warpwatch {
namespace {

// While any kernel is still bad, only such kernels count.
std::size_t KernelCount(const v1::Regression& regression) {
  std::set<std::pair<std::string, std::string>> kernels;
  for (const v1::Suspect& suspect : regression.kernels()) {
    if (regression.closure() != v1::CLOSURE_UNSPECIFIED || EndingWords(suspect).empty())
      kernels.emplace(suspect.benchmark(), suspect.name());
  }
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

}  // namespace

std::string StateWords(v1::RegressionState state) {
  if (state == v1::REGRESSION_STATE_UNSPECIFIED) return "";
  return Lower(Split(v1::RegressionState_Name(state), "_").back());
}

std::string ClosureWords(v1::Closure closure) {
  if (closure == v1::CLOSURE_UNSPECIFIED) return "";
  return Lower(Split(v1::Closure_Name(closure), "_").back());
}

std::string StateWords(const v1::Regression& regression) {
  const bool is_fixed = regression.closure() == v1::CLOSURE_RECOVERED;
  if (is_fixed || regression.closure() == v1::CLOSURE_UNSPECIFIED)
    return StateWords(regression.state());
  return ClosureWords(regression.closure());
}

// Only a recovery that was measured is green.
Colour StateColour(const v1::Regression& regression) {
  if (regression.state() == v1::REGRESSION_STATE_OPEN) return Colour::kRed;
  if (regression.state() == v1::REGRESSION_STATE_ACKNOWLEDGED) return Colour::kYellow;
  return regression.closure() == v1::CLOSURE_RECOVERED ? Colour::kGreen : Colour::kPlain;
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

absl::Status AddStateFilter(const std::string& word, v1::ListRegressionsRequest& request) {
  for (const auto closure : {v1::CLOSURE_RECOVERED, v1::CLOSURE_GONE, v1::CLOSURE_WITHDRAWN}) {
    if (ClosureWords(closure) != Lower(word)) continue;
    request.add_closures(closure);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const v1::RegressionState state, ParseState(word));
  request.add_states(state);
  return absl::OkStatus();
}

std::string FormatValue(double value, const std::string& unit) {
  v1::MetricComparison metric;
  metric.set_unit(unit);
  metric.set_base(value);
  return MetricCell(metric);
}

std::string SubjectOf(const v1::Suspect& suspect) {
  if (suspect.name() != kTotalName) return ShortName(suspect.name());
  if (MeasureOf(suspect) == Measure::kBroken) return suspect.benchmark();
  return "the total of " + suspect.benchmark();
}

std::string EndingWords(const v1::Suspect& suspect) {
  if (suspect.gone()) return "gone";
  return suspect.recovered() ? "recovered" : "";
}

std::string LaneWords(const std::string& lane, const std::string& sweep, const std::string& suite) {
  return sweep.empty() || sweep == suite ? lane : fmt::format("{} (sweep {})", lane, sweep);
}

std::string TargetWords(const std::string& gpu, const std::string& arch) {
  if (gpu.empty()) return arch;
  const bool has_suffix = arch.ends_with('a') || arch.ends_with('f');
  return has_suffix ? fmt::format("{} ({})", gpu, arch) : gpu;
}

std::string SizeOf(const v1::Suspect& suspect) {
  if (!suspect.has_ratio()) return suspect.measure();
  return SignedChange(suspect.after() / suspect.before());
}

std::string ValuesOf(const v1::Suspect& suspect) {
  if (MeasureOf(suspect) == Measure::kBroken) return suspect.reason();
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
  if (regression.kernels().empty()) {
    const std::string& was = regression.announcement();
    return "Withdrawn: " + (was.empty() ? CauseOf(regression) + "." : was);
  }
  const v1::Suspect& worst = regression.kernels(0);
  constexpr std::size_t kMaxSubjectWidth = 80;
  std::string text = Elide(SubjectOf(worst), kMaxSubjectWidth) + " " + SymptomOf(worst);
  if (!worst.gpu().empty()) text += " on " + worst.gpu();
  if (worst.gpu().empty() && !worst.arch().empty()) text += " for " + worst.arch();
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
  if (!night.reopened_regressions().empty())
    text += fmt::format(" Reopened: {}.", fmt::join(night.reopened_regressions(), ", "));
  if (!night.gone_regressions().empty())
    text += fmt::format(" No longer measured: {}.", fmt::join(night.gone_regressions(), ", "));
  if (night.dismissed() != 0)
    text +=
        fmt::format(" A rerun did not confirm {}.", Count(night.dismissed(), "suspected change"));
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
    Strings notes = {regression.kernels().empty() ? Headline(regression)
                                                  : QualifiedCause(regression)};
    if (!regression.explanation().empty()) notes.push_back(regression.explanation());
    table.Add({StateWords(regression), std::to_string(regression.regression()),
               FormatDate(regression.first_seen()), regression.suite(), SubjectOf(worst),
               SizeOf(worst) + (worst.drift() ? " drift" : ""),
               std::to_string(KernelCount(regression)), TargetWords(worst.gpu(), worst.arch())},
              notes, StateColour(regression));
  }
  return table.Render(coloured);
}

std::string RenderRegression(const v1::Regression& regression, bool coloured) {
  const std::string title =
      fmt::format("Regression {} in {}, {}, first seen {}", regression.regression(),
                  regression.suite(), StateWords(regression), FormatDate(regression.first_seen()));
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
  const KernelLabels labels(regression.kernels());
  for (const v1::Suspect& suspect : regression.kernels()) {
    const bool is_broken = MeasureOf(suspect) == Measure::kBroken;
    kernels.Add({suspect.name() == kTotalName ? SubjectOf(suspect) : labels.Of(suspect.name()),
                 SizeOf(suspect), is_broken ? "" : ValuesOf(suspect), suspect.benchmark(),
                 LaneWords(suspect.lane(), suspect.sweep(), regression.suite()),
                 TargetWords(suspect.gpu(), suspect.arch()), EndingWords(suspect)},
                Split(suspect.reason(), "\n"));
  }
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
