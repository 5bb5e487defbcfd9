#include "server/explain/side_effects.h"

#include "lib/codegen/kernel_name.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/verdict.h"
#include "server/explain/correctness.h"
#include "server/explain/kernel_settings.h"

namespace warpwatch {
namespace {

constexpr std::size_t kMaxListedCosts = 3;
// Workarounds are screened with few samples, which cannot show a change under twice the threshold,
// nor one that costs less than this share of the GPU time.
constexpr double kMinCostShare = 0.001;

// Each kernel's first risk that the candidate does not have too.
Strings RiskCosts(const v1::Comparison& fixed, const v1::Comparison& regressed) {
  Strings costs;
  for (const v1::KernelComparison& row : fixed.kernels()) {
    const v1::KernelComparison* before = FindRow(regressed, row);
    const auto risk = std::ranges::find_if(row.findings(), [&](const v1::Finding& finding) {
      return IsRisk(finding) && (before == nullptr || !HasFinding(*before, *KindOf(finding)));
    });
    if (risk != row.findings().end())
      costs.push_back(fmt::format("{}: {}", ShortName(row.name()), risk->text()));
  }
  return costs;
}

}  // namespace

// Both comparisons have the same base, so the ratio of their ratios is the workaround's own effect.
Strings TimeCosts(const v1::Comparison& fixed, const v1::Comparison& regressed,
                  const std::string& skipped_kernel) {
  std::multimap<double, std::string, std::greater<>> by_time_lost;
  for (const v1::KernelComparison& row : fixed.kernels()) {
    if (BaseNameOf(row) == skipped_kernel || !row.has_ratio() || row.has_metric()) continue;
    const v1::KernelComparison* before = FindRow(regressed, row);
    if (before != nullptr && !row.code_digest().empty() &&
        before->code_digest() == row.code_digest())
      continue;
    // A broken candidate has no times, so the workaround is then compared with the base.
    const bool candidate_was_timed = before != nullptr && before->has_ratio();
    if (!candidate_was_timed && row.same_code()) continue;
    const double candidate_ratio = candidate_was_timed ? before->ratio() : 1;
    const double ratio = row.ratio() / candidate_ratio;
    const double lost = (ratio - 1) * row.base_seconds();
    if (ratio < 1 + 2 * fixed.threshold() || lost < kMinCostShare * fixed.gpu_time().base_seconds())
      continue;
    const bool significant = row.ratio_low() > candidate_ratio;
    by_time_lost.emplace(lost, fmt::format("{} {} {:.0f}% slower{}", ShortName(row.name()),
                                           significant ? "gets" : "may get", 100 * (ratio - 1),
                                           significant ? "" : ", though that is within the noise"));
  }
  Strings costs;
  for (const auto& [lost, cost] : by_time_lost) costs.push_back(cost);
  return costs;
}

void SetCosts(const Symptom& symptom, const v1::Comparison& fixed, const v1::Comparison& regressed,
              v1::Workaround& workaround) {
  // A broken kernel had no time to recover, so its own slowdown is a cost too.
  const std::string skipped =
      symptom.row().verdict() == v1::VERDICT_BROKEN ? "" : BaseNameOf(symptom.row());
  Strings costs = symptom.lab().inquiry().has_benchmark() ? TimeCosts(fixed, regressed, skipped)
                                                          : RiskCosts(fixed, regressed);
  if (costs.size() > kMaxListedCosts + 1) {
    const std::size_t unlisted = costs.size() - kMaxListedCosts;
    costs.resize(kMaxListedCosts);
    costs.push_back(fmt::format("and {} more", unlisted));
  }
  workaround.mutable_costs()->Assign(costs.begin(), costs.end());
}

void SetScreenedEffects(const Symptom& symptom, const v1::Comparison& screened,
                        v1::Workaround& workaround) {
  const v1::OutputState output = FindRow(screened, symptom.row())->output().state();
  workaround.set_verification(v1::VERIFICATION_NO_CHECK);
  if (output == v1::OUTPUT_STATE_IDENTICAL || output == v1::OUTPUT_STATE_ROUNDING) {
    workaround.set_correctness(
        "correctness is verified in part: the kernel's output agrees with the base's in a replay, "
        "but the program was not run");
  } else {
    workaround.set_correctness("correctness is unverified: the program was not run");
  }
  const auto is_changed = [&](const v1::KernelComparison& before) {
    const v1::KernelComparison* row = FindRow(screened, before);
    return row != nullptr && before.name() != symptom.row().name() && before.base_launches() > 0 &&
           row->code_digest() != before.code_digest();
  };
  const auto changed =
      std::ranges::count_if(symptom.lab().inquiry().comparison().kernels(), is_changed);
  if (changed > 0 && workaround.kind() != v1::WORKAROUND_KIND_PATCH)
    workaround.add_caveats(
        fmt::format("it also changes {}, unmeasured", Count(changed, "other kernel")));
}

std::optional<std::string> LaunchItPrevents(const v1::Comparison& job,
                                            const v1::Comparison& built) {
  for (const v1::KernelComparison& before : job.kernels()) {
    const v1::KernelComparison* row = FindRow(built, before);
    const std::uint32_t threads = LargestBlockLaunched(before);
    if (row == nullptr || !row->candidate().has_max_block_threads() ||
        row->candidate().max_block_threads() >= threads ||
        row->code_digest() == before.code_digest())
      continue;
    return fmt::format("{} could no longer be launched in blocks of {}", ShortName(row->name()),
                       threads);
  }
  return std::nullopt;
}

void SetVerification(const Symptom& symptom, const v1::Comparison& fixed,
                     v1::Workaround& workaround) {
  const v1::Inquiry& inquiry = symptom.lab().inquiry();
  // The exit status is a real check if the candidate fails it.
  const bool candidate_fails =
      symptom.needs_run() && inquiry.comparison().candidate().state() == v1::SIDE_STATE_BROKEN;
  const Correctness correctness =
      CorrectnessOf(fixed, inquiry.benchmark().check(), candidate_fails);
  workaround.set_verification(correctness.verification);
  workaround.set_correctness(correctness.words);
}

}  // namespace warpwatch
