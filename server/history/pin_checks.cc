#include "server/history/pin_checks.h"

#include "lib/codegen/kernel_name.h"
#include "lib/compare/finding_kinds.h"
#include "lib/patch/setting.h"
#include "lib/text/version.h"
#include "server/jobs/report.h"

namespace warpwatch {

std::optional<v1::JobRequest> PinCheckOf(const StoredJob& job) {
  constexpr double kPinCheckSeconds = 120;
  const v1::JobRequest& night = job.plan.request();
  const auto& lanes = job.plan.variants();
  const auto lane = std::ranges::max_element(lanes, OlderVersion(), &v1::Variant::toolkit);
  std::set<std::string> benchmarks;
  for (const v1::PlannedComparison& planned : job.plan.comparisons()) {
    const Evidence side = SidesOf(job, planned).at(lane - lanes.begin());
    if (side.build->has_pins() && side.side.state() == v1::SIDE_STATE_TIMED)
      benchmarks.insert(planned.benchmark());
  }
  if (benchmarks.empty()) return std::nullopt;

  v1::JobRequest request = night;
  v1::Suite& suite = *request.mutable_suite();
  suite.clear_benchmarks();
  suite.clear_builds();
  std::set<std::string> builds;
  for (const v1::Benchmark& benchmark : night.suite().benchmarks()) {
    if (!benchmarks.contains(benchmark.name())) continue;
    *suite.add_benchmarks() = benchmark;
    builds.insert(benchmark.build());
  }
  for (const v1::Build& build : night.suite().builds()) {
    if (builds.contains(build.name())) *suite.add_builds() = build;
  }
  request.clear_variants();
  *request.add_variants() = *lane;
  v1::Variant& unpinned = *request.add_variants() = *lane;
  unpinned.add_flags(fmt::format("-D{}", kNoPinsMacro));
  unpinned.set_label(lane->label() + " without pins");
  request.clear_rounds();
  request.clear_effort();
  request.mutable_effort()->set_method(v1::METHOD_AUTO);
  request.mutable_effort()->set_budget_seconds(kPinCheckSeconds);
  request.set_purpose(fmt::format("to check the pinned settings of job {}", job.summary.job()));
  return request;
}

Strings StalePinsIn(const StoredJob& check) {
  Strings sentences;
  for (const v1::PlannedComparison& planned : check.plan.comparisons()) {
    for (const v1::Comparison& comparison : ComparisonsOf(check, planned)) {
      for (const v1::KernelComparison& row : comparison.kernels()) {
        for (const v1::Finding& finding : row.findings()) {
          if (KindOf(finding) != FindingKind::kStalePin) continue;
          sentences.push_back(fmt::format(
              "{} in {}, with {} on {}: {} (job {})", ShortName(row.name()), comparison.benchmark(),
              comparison.base().toolkit(), comparison.gpu(), finding.text(), check.summary.job()));
        }
      }
    }
  }
  return sentences;
}

}  // namespace warpwatch
