#include "server/jobs/validate.h"

#include <re2/re2.h>
#include <algorithm>
#include <set>
#include "lib/blobs/tree.h"
#include "lib/suite/limits.h"
#include "lib/suite/no_build.h"
#include "lib/text/version.h"
#include "lib/toolkit/options.h"
#include "lib/variants/values.h"

namespace warpwatch {
namespace {

constexpr std::uint32_t kMaxRounds = 1000;

bool IsPattern(const std::string& text) { return RE2(text, RE2::Quiet).ok(); }
bool IsEmptyOrInside(const std::string& path) { return path.empty() || IsTreePath(path); }

absl::Status ValidateBuild(const v1::Build& build) {
  if (IsNoBuild(build)) return absl::OkStatus();
  if (!IsTreePath(build.name()) || build.sources().empty() == build.command().empty() ||
      !std::ranges::all_of(build.sources(), IsTreePath) ||
      !std::ranges::all_of(build.outputs(), IsTreePath)) {
    return BadInput(
        "build \"{}\" needs a name, either sources or a command, and paths inside the "
        "snapshot",
        build.name());
  }
  for (const std::string& source : build.sources()) RETURN_IF_ERROR(CheckSourcePath(source));
  return absl::OkStatus();
}

bool IsValid(const v1::Benchmark& benchmark) {
  const auto valid_check = [](const v1::OutputCheck& check) {
    return IsEmptyOrInside(check.file()) && IsEmptyOrInside(check.reference()) &&
           IsPattern(check.lines());
  };
  return !benchmark.command().empty() && IsPattern(benchmark.check().output_matches()) &&
         IsPattern(benchmark.check().known_fault()) &&
         (!benchmark.has_threshold() || benchmark.threshold() > 0) &&
         IsEmptyOrInside(benchmark.result_file()) &&
         std::ranges::all_of(benchmark.metrics(), IsPattern, &v1::Metric::pattern) &&
         std::ranges::all_of(benchmark.check().outputs(), valid_check);
}

absl::Status CheckLimits(const v1::JobRequest& request) {
  double variants = 1;
  for (const Axis& axis : Axes())
    variants *=
        static_cast<double>(std::max<std::size_t>(RequestedValues(axis, request).size(), 1));
  if (!request.variants().empty()) variants = request.variants_size();
  if (variants > kMaxVariants)
    return BadInput("{} variants are past the limit of {} for a job", variants, kMaxVariants);
  const v1::Suite& suite = request.suite();
  const double tasks = std::max(request.archs_size(), 1) *
                       (variants * suite.builds_size() + suite.benchmarks_size());
  if (tasks > kMaxTasks)
    return BadInput("{} builds and runs are past the limit of {} for a job", tasks, kMaxTasks);
  std::vector<double> times = {request.budget_seconds(), request.effort().budget_seconds()};
  for (const v1::Build& build : suite.builds()) times.push_back(build.timeout_seconds());
  for (const v1::Benchmark& benchmark : suite.benchmarks())
    times.push_back(benchmark.timeout_seconds());
  if (!std::ranges::all_of(times, [](double seconds) { return seconds <= kMaxSeconds; }))
    return BadInput("a timeout or budget is past the limit of {} hours", kMaxSeconds / 3600);
  return absl::OkStatus();
}

}  // namespace

absl::Status Validate(const v1::JobRequest& request) {
  const v1::Suite& suite = request.suite();
  if (suite.builds().empty()) return BadInput("the suite has no build");
  RETURN_IF_ERROR(CheckLimits(request));
  if (request.has_budget_seconds() && !(request.budget_seconds() > 0)) {
    return BadInput("the budget must be positive");
  }
  if (std::max(request.rounds(), request.effort().rounds()) > kMaxRounds)
    return BadInput("there can be at most {} rounds", kMaxRounds);
  if (!v1::Method_IsValid(request.method())) return BadInput("the method is unknown");
  if (request.rounds() > 0 && request.method() != v1::METHOD_UNSPECIFIED &&
      request.method() != v1::METHOD_PROCESS)
    return BadInput("--rounds counts whole runs, so it goes only with --method process");
  if (request.ptx_only() && !request.ptxas_toolkits().empty())
    return BadInput("a PTX-only build uses no ptxas");
  for (const std::string& driver : request.drivers()) {
    if (VersionNumbers(driver).empty())
      return BadInput("\"{}\" is not a driver version such as 580", driver);
  }
  if (!request.exact_builds().empty() &&
      (request.exact_builds_size() != request.variants_size() || suite.builds_size() > 1))
    return BadInput("exact builds need one variant each, and a suite with one build");
  for (int i = 0; i < request.exact_builds_size(); ++i) {
    RETURN_IF_ERROR(ValidateBuild(request.exact_builds(i).build()));
    if (request.exact_builds(i).snapshot() != request.variants(i).revision().snapshot())
      return BadInput("an exact build needs its variant's snapshot");
  }
  std::set<std::string> labels;
  for (const v1::Variant& variant : request.variants()) {
    if (!labels.insert(variant.label()).second)
      return BadInput("two variants are labelled \"{}\"", variant.label());
    for (const v1::Build& build : variant.revision().builds())
      RETURN_IF_ERROR(ValidateBuild(build));
  }
  std::set<std::string> builds;
  for (const v1::Build& build : suite.builds()) {
    RETURN_IF_ERROR(ValidateBuild(build));
    if (!builds.insert(build.name()).second)
      return BadInput("two builds are named {}", build.name());
  }
  for (const v1::Revision& revision : request.revisions()) {
    for (const v1::Build& build : revision.builds()) RETURN_IF_ERROR(ValidateBuild(build));
  }
  for (const v1::Benchmark& benchmark : suite.benchmarks()) {
    if (!builds.contains(benchmark.build()) || !IsValid(benchmark)) {
      return BadInput(
          "benchmark \"{}\" needs a known build, a command, valid patterns, and paths "
          "inside the snapshot",
          benchmark.name());
    }
    if (benchmark.untraced() && benchmark.has_quick()) {
      return BadInput("benchmark \"{}\" has trace = false, but only the tracer can end a quick run",
                      benchmark.name());
    }
  }
  return absl::OkStatus();
}

}  // namespace warpwatch
