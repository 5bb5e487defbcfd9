#include "lib/report/explanation.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/verdict.h"
#include "lib/report/cells.h"
#include "lib/report/code.h"
#include "lib/report/table.h"

namespace warpwatch {
namespace {

// Beyond this many kernels of one cause, the rest are only named.
constexpr std::size_t kToldKernels = 2;
constexpr std::size_t kLongestCell = 44;

// Adding zero turns −0 into 0.
std::string Percent(double fraction) {
  return fmt::format("{:.0f}%", std::round(100 * fraction) + 0.0);
}

std::string TrialTable(const std::string& heading,
                       const google::protobuf::RepeatedPtrField<v1::Trial>& trials,
                       const v1::Explanation& explanation, bool coloured) {
  Table table({"  " + heading, "RESULT", ""});
  for (const v1::Trial& trial : trials) {
    const bool is_long = Width(trial.text()) > kLongestCell;
    const char* mark = trial.label() == explanation.last_good()    ? "last good"
                       : trial.label() == explanation.first_bad()  ? "first bad"
                       : trial.label() == explanation.good_again() ? "good again"
                       : trial.has_harm()                          ? ""
                                                                   : "skipped";
    table.Add(
        {"  " + trial.label(), is_long ? (trial.has_harm() ? "broken" : "") : trial.text(), mark},
        is_long ? Strings{trial.text()} : Strings());
  }
  return table.Render(coloured);
}

std::string Shares(const v1::Explanation& explanation) {
  Strings parts;
  for (const v1::StageShare& share : explanation.shares())
    parts.push_back(StageWords(share.stage()) + " " + Percent(share.share()));
  return parts.size() < 2 ? "" : Wrap(fmt::format("Shares: {}", fmt::join(parts, ", ")), 2);
}

// These follow from the benchmark and from whether it was run, and not from the workaround.
bool HoldsForEveryWorkaround(v1::Verification verification) {
  return verification == v1::VERIFICATION_NOT_RUN || verification == v1::VERIFICATION_NO_CHECK ||
         verification == v1::VERIFICATION_CHECK_PASSED;
}

std::string CureTable(const v1::Explanation& explanation, bool coloured) {
  Table table({"  STATE", "WORKAROUND", "RESULT", ">RECOVERED"});
  for (const v1::Workaround& cure : explanation.workarounds()) {
    const bool measured = cure.has_recovered() && cure.state() != v1::WORKAROUND_STATE_REJECTED;
    const bool helps = cure.state() <= v1::WORKAROUND_STATE_HELPS;
    Strings notes;
    if (!measured) notes.push_back(cure.text());
    for (const std::string& cost : cure.costs()) notes.push_back("cost: " + cost);
    // What holds for every cure alike is said once, in the summary.
    if (!cure.correctness().empty() && !HoldsForEveryWorkaround(cure.verification()))
      notes.push_back(cure.correctness());
    const std::string time =
        helps && cure.has_recovered_seconds()
            ? fmt::format(" ({} a run)", FormatSeconds(cure.recovered_seconds()))
            : "";
    table.Add({"  " + StateWords(cure.state()), cure.label(), measured ? cure.text() : "",
               helps ? Percent(cure.recovered()) + time : ""},
              notes,
              helps                                           ? Colour::kGreen
              : cure.state() == v1::WORKAROUND_STATE_REJECTED ? Colour::kRed
                                                              : Colour::kPlain);
  }
  if (explanation.same_code_cures().empty()) return table.Render(coloured);
  return table.Render(coloured) + Wrap(fmt::format("Skipped, for giving no new machine code: {}",
                                                   fmt::join(explanation.same_code_cures(), ", ")),
                                       2);
}

// Kernels that got worse for one reason, worst first.
std::vector<std::vector<const v1::Explanation*>> ByCause(
    const v1::GetInvestigationResponse& investigation) {
  std::vector<std::vector<const v1::Explanation*>> groups;
  std::map<std::string, std::size_t> places;
  for (const v1::Explanation& one : investigation.kernels()) {
    const std::string key = fmt::format(
        "{}\n{}\n{}\n{}\n{}", one.axis().empty() ? one.summary() : one.axis(), one.last_good(),
        one.first_bad(), fmt::join(one.stages(), " "), static_cast<int>(one.verdict()));
    if (places.emplace(key, groups.size()).second) groups.emplace_back();
    groups[places[key]].push_back(&one);
  }
  return groups;
}

}  // namespace

std::string StageWords(v1::Stage stage) {
  static const std::map<v1::Stage, std::string> kWords = {
      {v1::STAGE_FRONT_END, "the front end"},
      {v1::STAGE_PTXAS, "ptxas"},
      {v1::STAGE_DRIVER, "the driver"},
      {v1::STAGE_LIBRARY, "the libraries"},
      {v1::STAGE_FLAGS, "the flags"},
      {v1::STAGE_SOURCE, "the source"},
      {v1::STAGE_HOST_COMPILER, "the host compiler"}};
  return kWords.contains(stage) ? kWords.at(stage) : "an unknown stage";
}

std::string StateWords(v1::WorkaroundState state) {
  const Strings words = Split(Lower(v1::WorkaroundState_Name(state)), "_");
  return words.size() < 3 ? "unknown"
                          : fmt::to_string(fmt::join(words.begin() + 2, words.end(), " "));
}

std::string RenderExplanation(const v1::Explanation& explanation, bool coloured) {
  Strings heading = {explanation.benchmark(), explanation.gpu(), explanation.arch(),
                     explanation.base() + " → " + explanation.candidate(),
                     VerdictWords(explanation.verdict())};
  std::erase(heading, "");
  std::string text = Paint(Wrap(explanation.name(), 0), Colour::kBold, coloured) +
                     Wrap(fmt::to_string(fmt::join(heading, " · ")), 0);
  for (const v1::Finding& finding : explanation.findings()) text += Wrap(finding.text(), 2);
  const auto& code = explanation.code();
  const bool with_lines = !code.empty() && !code[0].lines().empty();
  if (!code.empty() && !with_lines) text += Wrap(DescribeMix(code[0]), 2);
  for (const std::string& part :
       {TrialTable("VERSION", explanation.trials(), explanation, coloured),
        TrialTable("COMBINATION", explanation.crossings(), explanation, coloured) +
            Shares(explanation),
        CureTable(explanation, coloured)}) {
    if (!part.empty()) text += "\n" + part;
  }
  for (const v1::CodeDiff& diff : code)
    text += with_lines ? "\n" + RenderCodeDiff(diff, coloured) : "";
  return text;
}

std::string RenderInvestigation(const v1::GetInvestigationResponse& investigation,
                                const TerminalOptions& options) {
  std::string evidence, conclusions;
  for (const auto& group : ByCause(investigation)) {
    const std::size_t told = options.all || group.size() == kToldKernels + 1
                                 ? group.size()
                                 : std::min(group.size(), kToldKernels);
    Strings others;
    for (std::size_t i = 0; i < group.size(); ++i) {
      if (i >= told) {
        others.push_back(ShortName(group[i]->name()));
        continue;
      }
      evidence += RenderExplanation(*group[i], options.coloured) + "\n";
      conclusions += Paint(Wrap(group[i]->summary(), 0), Colour::kBold, options.coloured);
    }
    if (!others.empty())
      conclusions += Wrap(fmt::format("{} more have the same cause, and --all tells of each: {}.",
                                      others.size(), fmt::join(others, ", ")),
                          0);
  }
  for (const std::string& note : investigation.notes()) conclusions += Wrap(note, 0);
  return evidence + conclusions;
}

}  // namespace warpwatch
