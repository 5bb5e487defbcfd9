#include "lib/report/explanation.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/verdict.h"
#include "lib/report/breakdown.h"
#include "lib/report/cells.h"
#include "lib/report/code.h"
#include "lib/report/printable.h"
#include "lib/report/states.h"
#include "lib/report/table.h"

namespace warpwatch {
namespace {

// This many kernels of each cause are explained in full, and the others are only named.
constexpr std::size_t kExplainedKernels = 2;
// A longer result is printed below its row.
constexpr std::size_t kMaxResultWidth = 44;

// Adding zero turns −0 into 0.
std::string Percent(double fraction) {
  return fmt::format("{:.0f}%", std::round(100 * fraction) + 0.0);
}

std::string TrialTable(const std::string& heading,
                       const google::protobuf::RepeatedPtrField<v1::Trial>& trials,
                       const v1::Explanation& explanation, bool coloured) {
  Table table({"  " + heading, "RESULT", ""});
  for (const v1::Trial& trial : trials) {
    std::string result = trial.text();
    Strings notes;
    if (Width(result) > kMaxResultWidth) {
      notes.push_back(result);
      result = trial.has_harm() ? "broken" : "";
    }
    table.Add({"  " + trial.label(), result, MarkOf(trial, explanation)}, notes);
  }
  return table.Render(coloured);
}

// These follow from the benchmark and from whether it was run, and not from the workaround.
bool HoldsForEveryWorkaround(v1::Verification verification) {
  return verification == v1::VERIFICATION_NOT_RUN || verification == v1::VERIFICATION_NO_CHECK ||
         verification == v1::VERIFICATION_CHECK_PASSED;
}

std::string WorkaroundTable(const v1::Explanation& explanation, bool coloured) {
  Table table({"  STATE", "WORKAROUND", "RESULT", ">RECOVERED"});
  for (const v1::Workaround& workaround : explanation.workarounds()) {
    const bool measured =
        workaround.has_recovered() && workaround.state() != v1::WORKAROUND_STATE_REJECTED;
    // The states are numbered from best to worst.
    const bool helps = workaround.state() <= v1::WORKAROUND_STATE_HELPS;
    Strings notes;
    if (!measured) notes.push_back(workaround.text());
    for (const std::string& cost : workaround.costs()) notes.push_back("cost: " + cost);
    for (const std::string& caveat : workaround.caveats()) notes.push_back(caveat);
    // The summary has the remarks on correctness that apply to every workaround.
    if (!workaround.correctness().empty() && !HoldsForEveryWorkaround(workaround.verification()))
      notes.push_back(workaround.correctness());
    std::string recovered;
    Colour colour = Colour::kPlain;
    if (helps) {
      recovered = Percent(workaround.recovered());
      if (workaround.has_recovered_seconds())
        recovered += fmt::format(" ({} a run)", FormatSeconds(workaround.recovered_seconds()));
      colour = Colour::kGreen;
    } else if (workaround.state() == v1::WORKAROUND_STATE_REJECTED) {
      colour = Colour::kRed;
    }
    table.Add({"  " + StateWords(workaround.state()), WorkaroundWords(workaround),
               measured ? workaround.text() : "", recovered},
              notes, colour);
  }
  std::string text = table.Render(coloured);
  if (!explanation.other_settings().empty()) text += Wrap(explanation.other_settings(), 2);
  text += Wrap(SkippedWorkarounds(explanation), 2);
  return text;
}

// Groups the kernels that got worse for the same reason. The worst come first.
std::vector<std::vector<const v1::Explanation*>> ByCause(
    const v1::GetInvestigationResponse& investigation) {
  std::vector<std::vector<const v1::Explanation*>> groups;
  std::map<std::string, std::size_t> group_of_cause;
  for (const v1::Explanation& kernel : investigation.kernels()) {
    const std::string key =
        fmt::format("{}\n{}\n{}\n{}\n{}", kernel.axis().empty() ? kernel.summary() : kernel.axis(),
                    kernel.last_good(), kernel.first_bad(), fmt::join(kernel.stages(), " "),
                    static_cast<int>(kernel.verdict()));
    if (group_of_cause.emplace(key, groups.size()).second) groups.emplace_back();
    groups[group_of_cause[key]].push_back(&kernel);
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
      {v1::STAGE_HOST_COMPILER, "the host compiler"},
      {v1::STAGE_ENVIRONMENT, "the environment"}};
  return kWords.contains(stage) ? kWords.at(stage) : "an unknown stage";
}

std::string StateWords(v1::WorkaroundState state) {
  return WordsOfState(v1::WorkaroundState_Name(state));
}

std::string WorkaroundWords(const v1::Workaround& workaround) {
  if (workaround.kind() == v1::WORKAROUND_KIND_PATCH)
    return workaround.label() + ", for this kernel";
  return workaround.label();
}

const char* MarkOf(const v1::Trial& trial, const v1::Explanation& explanation) {
  if (trial.label() == explanation.last_good()) return "last good";
  if (trial.label() == explanation.first_bad()) return "first bad";
  if (trial.label() == explanation.good_again()) return "good again";
  return trial.has_harm() ? "" : "skipped";
}

std::string DescribeShares(const v1::Explanation& explanation) {
  Strings parts;
  for (const v1::StageShare& share : explanation.shares())
    parts.push_back(StageWords(share.stage()) + " " + Percent(share.share()));
  return parts.size() < 2 ? "" : fmt::format("Shares: {}", fmt::join(parts, ", "));
}

std::string SkippedWorkarounds(const v1::Explanation& explanation) {
  if (explanation.same_code_cures().empty()) return "";
  return fmt::format("Skipped because they give no new machine code: {}",
                     fmt::join(explanation.same_code_cures(), ", "));
}

std::string PatchOf(const v1::Explanation& explanation) {
  for (const v1::Workaround& workaround : explanation.workarounds()) {
    if (!workaround.patch().empty()) return workaround.patch();
  }
  return "";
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
       {RenderBreakdown(explanation.breakdown(), coloured),
        with_lines ? "" : RenderDifferingInstructions(explanation.differing(), coloured),
        TrialTable("VERSION", explanation.trials(), explanation, coloured),
        TrialTable("COMBINATION", explanation.crossings(), explanation, coloured) +
            Wrap(DescribeShares(explanation), 2),
        WorkaroundTable(explanation, coloured), Printable(PatchOf(explanation))}) {
    if (!part.empty()) text += "\n" + part;
  }
  if (with_lines) {
    for (const v1::CodeDiff& diff : code) text += "\n" + RenderCodeDiff(diff, coloured);
  }
  return text;
}

std::string RenderInvestigation(const v1::GetInvestigationResponse& investigation,
                                const TerminalOptions& options) {
  std::string evidence;
  std::string conclusions;
  for (const auto& group : ByCause(investigation)) {
    // A single kernel beyond the limit is explained too.
    const bool explain_all = options.all || group.size() <= kExplainedKernels + 1;
    Strings others;
    for (std::size_t i = 0; i < group.size(); ++i) {
      if (!explain_all && i >= kExplainedKernels) {
        others.push_back(ShortName(group[i]->name()));
        continue;
      }
      evidence += RenderExplanation(*group[i], options.coloured) + "\n";
      conclusions += Paint(Wrap(group[i]->summary(), 0), Colour::kBold, options.coloured);
    }
    if (!others.empty())
      conclusions += Wrap(fmt::format("{} more have the same cause, and --all explains each: {}.",
                                      others.size(), fmt::join(others, ", ")),
                          0);
  }
  for (const std::string& note : investigation.notes()) conclusions += Wrap(note, 0);
  return evidence + conclusions;
}

}  // namespace warpwatch
