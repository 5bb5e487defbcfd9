#include "server/explain/summary.h"

#include <absl/strings/ascii.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/risk.h"
#include "lib/compare/verdict.h"
#include "lib/report/cells.h"
#include "lib/report/explanation.h"
#include "lib/text/version.h"
#include "server/explain/proposals.h"
#include "server/explain/workarounds.h"

namespace warpwatch {
namespace {

// "since 12.6.85", "with -G than with no flags".
std::string When(const Axis& axis, const v1::Explanation& explanation) {
  const std::string& good = explanation.last_good();
  const std::string& bad = explanation.first_bad();
  if (!axis.has_versions()) {
    if (explanation.verdict() != v1::VERDICT_SLOWER) return "with " + bad;
    return fmt::format("with {} than with {}", bad, good);
  }
  if (OlderVersion()(bad, good)) return fmt::format("up to {}{}", axis.label_prefix, bad);
  Strings untried;
  for (const v1::Trial& trial : explanation.trials()) {
    if (OlderVersion()(good, trial.label()) && OlderVersion()(trial.label(), bad))
      untried.push_back(trial.label());
  }
  std::string text = fmt::format("since {}{}", axis.label_prefix, bad);
  if (!untried.empty())
    text += fmt::format(" (or {}, which could not be tried)", fmt::join(untried, ", "));
  return text;
}

std::string Responsibility(const v1::Explanation& explanation) {
  if (explanation.stages().empty())
    return "the stage is unknown, since no mixed toolchain could be tried";
  if (explanation.stages_size() == 1) {
    const v1::Stage stage = explanation.stages(0);
    const bool plural = stage == v1::STAGE_FLAGS || stage == v1::STAGE_LIBRARY;
    return fmt::format("{} {} responsible", StageWords(stage), plural ? "are" : "is");
  }
  Strings parts;
  for (int i = 0; i < explanation.stages_size(); ++i) {
    parts.push_back(fmt::format("{} ({:.0f}%)", StageWords(explanation.stages(i)),
                                100 * explanation.shares(i).share()));
  }
  return fmt::format("{} share the blame", fmt::join(parts, " and "));
}

bool Helps(const v1::Workaround& workaround) {
  return workaround.state() == v1::WORKAROUND_STATE_CONFIRMED ||
         workaround.state() == v1::WORKAROUND_STATE_HELPS;
}

// Null if none helps.
const v1::Workaround* BestWorkaround(const v1::Explanation& explanation) {
  if (explanation.workarounds().empty()) return nullptr;
  return Helps(explanation.workarounds(0)) ? &explanation.workarounds(0) : nullptr;
}

std::string EffectOf(const v1::Workaround& workaround) {
  std::string subject = workaround.label();
  if (workaround.kind() == v1::WORKAROUND_KIND_PATCH)
    subject = workaround.patch().empty() ? subject + " for this kernel" : "a patch with " + subject;
  std::string text =
      workaround.recovered() >= kRestoringShare
          ? subject + " restores it"
          : fmt::format("{} recovers {:.0f}% of it", subject, 100 * workaround.recovered());
  if (!workaround.costs().empty()) text += fmt::format(", at a cost ({})", workaround.costs(0));
  return text;
}

std::string Advice(const v1::Workaround* best) {
  if (best == nullptr) return "nothing that was tried helps.";
  if (best->kind() == v1::WORKAROUND_KIND_REVERT) {
    const std::string effect =
        best->recovered() >= kRestoringShare
            ? "restores it"
            : fmt::format("helps, by {:.0f}% of it", 100 * best->recovered());
    return fmt::format("of all that was tried, only {} {}.", best->label(), effect);
  }
  std::string text = EffectOf(*best);
  if (best->has_kernel_time()) {
    text += ": in whole runs, the kernel changes by " + ChangeCell(best->kernel_time());
    text += best->gpu_time().has_ratio() ? ", and all GPU time by " + ChangeCell(best->gpu_time())
                                         : ", but all GPU time was not compared";
  }
  if (best->verification() == v1::VERIFICATION_UNSPECIFIED) return text + ".";
  if (best->state() == v1::WORKAROUND_STATE_HELPS && best->has_ratio())
    text += ", judging by a few samples";
  std::string correctness = best->correctness();
  // This one starts with the name of the user's file, which keeps its case.
  if (best->verification() != v1::VERIFICATION_OUTPUT_WITHIN_TOLERANCE)
    correctness[0] = absl::ascii_toupper(correctness[0]);
  return fmt::format("{}. {}.", text, correctness);
}

// Each sentence starts with a space.
std::string Warnings(const v1::Workaround& best, const v1::Explanation& explanation) {
  std::string text;
  if (best.unsupported()) {
    text += " NVIDIA does not support this workaround.";
    const auto other =
        std::ranges::find_if(explanation.workarounds(), [](const v1::Workaround& tried) {
          return Helps(tried) && !tried.unsupported() && tried.kind() != v1::WORKAROUND_KIND_REVERT;
        });
    if (other != explanation.workarounds().end())
      text += fmt::format(" Of those that it supports, {}.", EffectOf(*other));
  }
  if (!best.caveats().empty())
    text += fmt::format(" Note that {}.", fmt::join(best.caveats(), ", and "));
  if (!best.advice().empty()) text += " " + best.advice();
  return text;
}

std::string SubjectName(const Symptom& symptom) {
  const v1::KernelComparison& row = symptom.row();
  if (row.has_metric()) return "The metric " + row.name();
  return symptom.is_whole() ? row.name() : ShortName(row.name());
}

std::string NothingToExplain(const Symptom& symptom, const v1::Explanation& explanation) {
  const v1::Verdict verdict = explanation.verdict();
  std::string text = fmt::format("{} is \"{}\" from {} to {}, so there is nothing to explain",
                                 SubjectName(symptom), VerdictWords(verdict), explanation.base(),
                                 explanation.candidate());
  if (verdict == v1::VERDICT_INCONCLUSIVE) text += "; a larger --budget for `submit` may settle it";
  if (verdict == v1::VERDICT_CHANGED_CODE && !symptom.lab().inquiry().has_benchmark())
    text += "; only timing it can tell whether it is slower";
  return text + ".";
}

const char* WhyNoAxis(const v1::Explanation& explanation) {
  if (explanation.crossings().empty())
    return "the sides are built and run alike: suspect the machine, or a race condition";
  if (!std::ranges::all_of(explanation.crossings(), &v1::Trial::has_harm))
    return "not all the things that differ could be tried alone";
  return "putting back any one of the things that differ does not help";
}

}  // namespace

std::string Summarise(const Symptom& symptom, const Cause& cause,
                      const v1::Explanation& explanation) {
  if (!IsSuspect(symptom.row())) return NothingToExplain(symptom, explanation);
  const std::string complaint = SubjectName(symptom) + " " + symptom.Complaint();
  if (symptom.lab().investigation().code_only()) {
    const bool is_graded = explanation.verdict() == v1::VERDICT_SLOWER;
    return fmt::format("{} with {}{} {}.", complaint, explanation.candidate(),
                       is_graded ? " than with" : ", compared with", explanation.base());
  }
  if (cause.axis == nullptr) return fmt::format("{}, but {}.", complaint, WhyNoAxis(explanation));

  const v1::Workaround* best = BestWorkaround(explanation);
  std::string text = fmt::format("{} {}; {}; {}", complaint, When(*cause.axis, explanation),
                                 Responsibility(explanation), Advice(best));
  if (best != nullptr) text += Warnings(*best, explanation);
  const std::string measured = ShortVersion(symptom.lab().candidate().toolkit());
  if (best != nullptr && !best->patch().empty() && cause.axis->id == AxisId::kToolkit &&
      OlderVersion()(ShortVersion(explanation.first_bad()), measured))
    text += fmt::format(" The patch does nothing before {}, with which it was tried.", measured);
  if (!explanation.trials().empty() && cause.good_harm > 1 - kRestoringShare)
    text += fmt::format(" {:.0f}% of it had come by {}.", 100 * cause.good_harm,
                        explanation.last_good());
  if (cause.good_again && (best == nullptr || best->kind() == v1::WORKAROUND_KIND_PATCH ||
                           best->options() != OptionsOf(*cause.good_again)))
    text += fmt::format(" It is good again from {}.", explanation.good_again());
  if (cause.axis->id == AxisId::kSource)
    text += " `git bisect run` with `warpwatch submit --rev` finds the commit.";
  if (symptom.lab().inquiry().comparison().unpaired())
    text += " The sides ran on different machines, which may themselves differ.";
  return text;
}

}  // namespace warpwatch
