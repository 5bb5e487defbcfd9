#include "server/explain/patches.h"

#include <absl/strings/ascii.h>

#include <cmath>
#include <set>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/verdict.h"
#include "lib/patch/setting.h"
#include "lib/patch/source_patch.h"
#include "lib/report/cells.h"
#include "lib/text/version.h"
#include "server/explain/correctness.h"
#include "server/explain/side_effects.h"
#include "server/explain/workarounds.h"

namespace warpwatch {
namespace {

// Of the kernels that the setting changes, the one that is left with the smallest block.
std::optional<std::string> WorstBlockCaveat(const std::string& kernel, const v1::Comparison& job,
                                            const Result& built) {
  std::map<std::uint32_t, std::string> by_block;
  for (const v1::KernelComparison* before : KernelsChangedFor(kernel, job, built)) {
    const v1::KernelComparison& after = *FindRow(built.comparison, *before);
    if (const auto caveat = BlockCaveat(*before, after))
      by_block[after.candidate().max_block_threads()] = *caveat;
  }
  if (by_block.empty()) return std::nullopt;
  return by_block.begin()->second;
}

std::string CommentFor(const Lab& lab, const v1::KernelComparison& row,
                       const std::optional<std::string>& caveat) {
  const v1::Comparison& job = lab.inquiry().comparison();
  std::string comment = fmt::format(
      "Pinned by warpwatch, {} with CUDA {} on {}.",
      row.verdict() == v1::VERDICT_BROKEN ? "to avoid a failure" : "for speed",
      ShortVersion(job.candidate().toolkit()), job.gpu().empty() ? job.arch() : job.gpu());
  if (caveat)
    comment += fmt::format(" {}{}.", absl::ascii_toupper((*caveat)[0]), caveat->substr(1));
  return comment;
}

std::optional<std::string> WhyNoEffect(const v1::KernelComparison& row, const Result& built) {
  if (std::optional<std::string> reason = WhyNotBuilt(row, built)) return reason;
  if (FindRow(built.comparison, row)->code_digest() != row.code_digest()) return std::nullopt;
  return "the patch that was tried left its machine code as it was";
}

}  // namespace

std::optional<std::string> WhyNotBuilt(const v1::KernelComparison& row, const Result& built) {
  const v1::Side& side = built.comparison.candidate();
  if (side.build_failed())
    return "it does not build with the setting: " + FirstLines(side.output(), 1);
  if (!Works(side)) return side.reason();
  const auto& unpatched = built.build->unpatched();
  if (unpatched.contains(row.name())) return unpatched.at(row.name());
  const v1::KernelComparison* after = FindRow(built.comparison, row);
  if (after == nullptr || after->code_digest().empty())
    return "ptxas did not assemble it with the setting";
  return std::nullopt;
}

std::optional<BuiltPatch> BuildPatch(Lab& lab, const std::vector<ChosenSetting>& chosen,
                                     const ListedCode& code) {
  if (code.is_awaited()) return std::nullopt;
  BuiltPatch patch;
  // Only a build shows whether a comment must warn of smaller blocks. If so, a second one follows.
  for (int attempt = 0; attempt < 2; ++attempt) {
    patch.variant = lab.candidate();
    for (const auto& [setting, row] : chosen) {
      v1::KernelSetting& placed = *patch.variant.add_settings() = setting;
      placed.set_place(code.PlaceOf(row->name()));
      std::optional<std::string> caveat;
      if (patch.built != nullptr)
        caveat = WorstBlockCaveat(row->name(), lab.inquiry().comparison(), *patch.built);
      placed.set_comment(CommentFor(lab, *row, caveat));
    }
    patch.built = lab.Try(patch.variant, v1::CARE_BUILD, "patch");
    if (patch.built == nullptr) return std::nullopt;
  }
  for (const ChosenSetting& each : chosen) {
    if (const auto reason = WhyNoEffect(*each.row, *patch.built))
      patch.failures[each.row->name()] = *reason;
  }
  return patch;
}

// Kernels that share a definition have one identifier, unless a macro renames some. Those are put
// down to every setting.
KernelRows KernelsChangedFor(const std::string& kernel, const v1::Comparison& job,
                             const Result& built) {
  std::set<std::string> others;
  for (const v1::KernelSetting& setting : built.spec->settings())
    others.insert(IdentifierOf(setting.kernel()));
  others.erase(IdentifierOf(kernel));
  KernelRows changed;
  for (const v1::KernelComparison& before : job.kernels()) {
    const v1::KernelComparison* after = FindRow(built.comparison, before);
    if (after != nullptr && after->has_candidate() &&
        after->code_digest() != before.code_digest() &&
        !others.contains(IdentifierOf(before.name())))
      changed.push_back(&before);
  }
  return changed;
}

Strings CaveatsOf(const std::string& kernel, const v1::Comparison& job, const Result& built) {
  Strings caveats;
  if (const auto caveat = WorstBlockCaveat(kernel, job, built)) caveats.push_back(*caveat);
  Strings unmeasured;
  for (const v1::KernelComparison* row : KernelsChangedFor(kernel, job, built)) {
    if (row->name() != kernel && row->base_launches() == 0)
      unmeasured.push_back(ShortName(row->name()));
  }
  if (unmeasured.empty()) return caveats;
  const std::string more =
      unmeasured.size() == 1 ? "" : " and " + Count(unmeasured.size() - 1, "other kernel");
  caveats.push_back(fmt::format("it also changes {}{} of the same definition, which did not run",
                                unmeasured[0], more));
  return caveats;
}

std::string AdviceInPlaceOfPatch(const v1::KernelSetting& setting, const std::string& reason) {
  return fmt::format("There is no confirmed patch, since {}. To try the setting, {}.", reason,
                     WhatToWrite(setting));
}

std::optional<std::string> HarmDoneByPatch(const v1::Comparison& whole, const KernelRows& changed) {
  if (whole.candidate().state() == v1::SIDE_STATE_BROKEN)
    return "the patched program fails: " + whole.candidate().reason();
  for (const v1::KernelComparison* before : changed) {
    const v1::KernelComparison* row = FindRow(whole, before->name());
    if (row != nullptr &&
        (row->output().state() == v1::OUTPUT_STATE_DIFFERENT || HasWrongOutput(*row)))
      return fmt::format("it changes the output of {} by more than rounding",
                         ShortName(row->name()));
  }
  return std::nullopt;
}

v1::Timing TimingOfRow(const v1::KernelComparison& row) {
  v1::Timing timing;
  timing.set_verdict(row.verdict());
  timing.set_ratio(row.ratio());
  if (row.has_confidence()) {
    timing.set_ratio_low(row.ratio_low());
    timing.set_ratio_high(row.ratio_high());
    timing.set_confidence(row.confidence());
  }
  timing.set_base_seconds(row.base_seconds());
  timing.set_candidate_seconds(row.candidate_seconds());
  timing.set_base_launches(row.base_launches());
  timing.set_candidate_launches(row.candidate_launches());
  return timing;
}

v1::Workaround AssessWholeRuns(const Symptom& symptom, const Result& result,
                               v1::Workaround workaround) {
  const v1::KernelComparison& regressed = symptom.row();
  const v1::Comparison& whole = result.comparison;
  const KernelRows changed =
      KernelsChangedFor(regressed.name(), symptom.lab().inquiry().comparison(), result);
  if (const auto harm = HarmDoneByPatch(whole, changed)) {
    workaround.set_state(v1::WORKAROUND_STATE_REJECTED);
    workaround.set_text(*harm);
    return workaround;
  }
  const v1::KernelComparison* row = FindRow(whole, regressed.name());
  if (row == nullptr || !row->has_ratio()) {
    workaround.set_state(v1::WORKAROUND_STATE_NOT_TRIED);
    const std::string& reason = whole.candidate().reason();
    workaround.set_text(reason.empty() ? "its whole runs gave no times" : reason);
    return workaround;
  }
  *workaround.mutable_kernel_time() = TimingOfRow(*row);
  *workaround.mutable_gpu_time() = whole.gpu_time();
  workaround.set_ratio(regressed.ratio() * row->ratio());
  workaround.set_text(SignedChange(workaround.ratio()));
  workaround.set_recovered(-std::log(row->ratio()) / std::log(regressed.ratio()));
  workaround.set_recovered_seconds(row->base_seconds() - row->candidate_seconds());
  workaround.set_state(v1::WORKAROUND_STATE_NO_HELP);
  if (workaround.recovered() < kHelpingShare) return workaround;
  workaround.set_state(row->verdict() == v1::VERDICT_FASTER ? v1::WORKAROUND_STATE_CONFIRMED
                                                            : v1::WORKAROUND_STATE_HELPS);
  for (const std::string& cost : TimeCosts(whole, v1::Comparison(), regressed.name()))
    workaround.add_costs(cost);
  const Correctness correctness = CorrectnessOf(whole, symptom.lab().inquiry().benchmark().check(),
                                                /*status_is_a_check=*/false, "the unpatched build");
  workaround.set_verification(correctness.verification);
  workaround.set_correctness(correctness.words);
  return workaround;
}

}  // namespace warpwatch
