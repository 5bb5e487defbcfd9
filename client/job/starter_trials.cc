#include "client/job/starter_trials.h"

#include <fmt/ranges.h>

#include "client/console/console.h"
#include "client/job/inputs.h"
#include "client/job/trial.h"
#include "client/local/local_farm.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/verdict.h"
#include "lib/files/locations.h"
#include "lib/starter/advice.h"
#include "lib/text/version.h"

namespace warpwatch {
namespace {

constexpr std::size_t kMaxStarterBenchmarks = 12;
constexpr double kTrialRunSeconds = 60;
constexpr std::size_t kShownErrorLines = 6;

bool HasKernels(const v1::Comparison& comparison) {
  return Works(comparison.base()) && !comparison.kernels().empty();
}

class StarterTrials {
 public:
  StarterTrials(const Project& project, const fs::path& folder, const std::string& toolkit,
                const Connection& farm, const Invocation& invocation)
      : project_(project),
        folder_(folder),
        toolkit_(toolkit),
        farm_(farm),
        invocation_(invocation) {}

  absl::StatusOr<TriedStarter> Run(std::vector<Starter> starters) {
    std::optional<TriedStarter> first;
    for (std::size_t i = 0; i < starters.size(); ++i) {
      TriedStarter tried{starters[i]};
      const v1::Build& build = tried.starter.builds[0].build;
      const bool has_one_command = tried.starter.builds.size() == 1 && !build.command().empty();
      Tell("Trying with {}: {}", toolkit_,
           has_one_command ? build.command() : Count(tried.starter.builds.size(), "build"));
      ASSIGN_OR_RETURN(const v1::GetReportResponse report, Submit(WithoutPrograms(tried.starter)));
      tried.works = std::ranges::any_of(report.comparisons(), HasKernels);
      NoteBuilds(report, tried);
      if (tried.works) {
        RETURN_IF_ERROR(TryBenchmarks(tried));
        return tried;
      }
      const v1::Side& side = report.comparisons(0).base();
      tried.errors = FirstLines(side.output(), kShownErrorLines);
      if (const std::optional<Starter> repaired = Repaired(tried.starter, side.output())) {
        starters.insert(starters.begin() + static_cast<std::ptrdiff_t>(i) + 1, *repaired);
      } else if (!first) {
        first = tried;
      }
      // No other command can make up for a library that the toolkit lacks.
      if (side.state() == v1::SIDE_STATE_UNSUPPORTED) return tried;
    }
    return *first;
  }

 private:
  static Starter WithoutPrograms(Starter starter) {
    for (StarterBuild& build : starter.builds) build.programs.clear();
    return starter;
  }

  absl::StatusOr<v1::GetReportResponse> Submit(const Starter& starter) {
    const std::string text = ManifestText(project_.Name(), starter);
    ASSIGN_OR_RETURN(LocalSuite suite, LoadManifest(text, folder_, {.keeps_manifest = false}));
    ASSIGN_OR_RETURN(const JobInputs inputs, JobInputs::Of(std::move(suite)));
    RETURN_IF_ERROR(inputs.Upload(farm_));
    v1::JobRequest request = inputs.request();
    request.add_toolkits(toolkit_);
    request.set_compile_only_without_gpu(true);
    request.set_rounds(1);
    request.set_user(UserName());
    for (v1::Benchmark& benchmark : *request.mutable_suite()->mutable_benchmarks())
      benchmark.set_timeout_seconds(kTrialRunSeconds);
    return RunTrial(farm_, request, invocation_);
  }

  std::string DescribeFailure(const v1::Comparison& comparison, std::int64_t job) const {
    const v1::Side& side = comparison.base();
    if (Works(side)) {
      return fmt::format(
          "{} builds, but has no kernels. Add the option that turns CUDA on to its `command`, or "
          "give --target.",
          comparison.benchmark());
    }
    if (side.state() != v1::SIDE_STATE_BROKEN)
      return fmt::format("{} was not built: {}", comparison.benchmark(), side.reason());
    return fmt::format("{} does not build with {}:\n{}\n{} `warpwatch logs {}` has all its output.",
                       comparison.benchmark(), side.toolkit(),
                       Trim(FirstLines(side.output(), kShownErrorLines)),
                       AdviceOn(project_, side.output()), job);
  }

  void NoteBuilds(const v1::GetReportResponse& report, TriedStarter& tried) const {
    std::size_t kernels = 0;
    std::size_t benchmarks = 0;
    for (StarterBuild& each : tried.starter.builds) {
      const auto comparison =
          std::ranges::find(report.comparisons(), each.build.name(), &v1::Comparison::benchmark);
      if (comparison == report.comparisons().end()) continue;
      if (!HasKernels(*comparison)) {
        const std::string failure = DescribeFailure(*comparison, report.job());
        if (tried.works) each.why_left_out = failure;
        tried.remarks.push_back(
            tried.works ? fmt::format("{} is left out; the manifest says why.", each.build.name())
                        : failure);
        continue;
      }
      kernels += comparison->kernels_size();
      for (const v1::Finding& finding : comparison->findings()) {
        if (KindOf(finding) != FindingKind::kDroppedArch || std::exchange(tried.drops_arch, true))
          continue;
        tried.remarks.push_back(fmt::format("But {}.", finding.text()));
      }
      for (const std::string& program : comparison->base().programs()) {
        if (!each.build.command().empty()) each.programs.push_back({program});
      }
      for (StarterProgram& program : each.programs) {
        if (++benchmarks > kMaxStarterBenchmarks) program.why_left_out = "It was not tried.";
      }
    }
    if (!tried.works) return;
    tried.remarks.insert(tried.remarks.begin(), fmt::format("With {} it builds {}.",
                                                            report.comparisons(0).base().toolkit(),
                                                            Count(kernels, "kernel")));
    if (benchmarks == 0)
      tried.remarks.push_back(
          "It makes no program. Add a [[benchmark]] to have its kernels timed.");
    if (benchmarks > kMaxStarterBenchmarks)
      tried.remarks.push_back(fmt::format("{} more programs are listed as comments.",
                                          benchmarks - kMaxStarterBenchmarks));
  }

  absl::Status TryBenchmarks(TriedStarter& tried) {
    const std::map<std::string, std::string> names = BenchmarkNames(tried.starter);
    if (names.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const v1::GetReportResponse report, Submit(tried.starter));
    bool ran = false;
    for (StarterBuild& build : tried.starter.builds) {
      for (StarterProgram& program : build.programs) {
        const auto comparison = std::ranges::find(report.comparisons(), names.at(program.path),
                                                  &v1::Comparison::benchmark);
        if (comparison == report.comparisons().end() || comparison->gpu().empty()) continue;
        ran = true;
        const v1::Side& side = comparison->base();
        if (Works(side)) continue;
        program.why_left_out = fmt::format("Without arguments, {}\n{}", side.reason(),
                                           LastLines(side.output(), kShownErrorLines));
        tried.remarks.push_back(
            fmt::format("{} is left out, since {}. It may need arguments or data.", program.path,
                        side.reason()));
      }
    }
    if (!ran)
      tried.remarks.push_back(
          "No GPU ran the benchmarks. Check whether their commands need arguments.");
    return absl::OkStatus();
  }

  const Project& project_;
  const fs::path& folder_;
  const std::string& toolkit_;
  const Connection& farm_;
  const Invocation& invocation_;
};

// The farm's newest toolkit of each major version, the newest first.
absl::StatusOr<Strings> NewestOfEachMajor(const Connection& farm) {
  ASSIGN_OR_RETURN(const auto fleet, farm.Call(v1::ListWorkersRequest()));
  std::map<int, std::string, std::greater<>> by_major;
  for (const v1::Worker& worker : fleet.workers()) {
    if (!worker.online()) continue;
    for (const v1::Toolkit& toolkit : worker.inventory().toolkits()) {
      std::string& newest = by_major[MajorVersion(toolkit.version())];
      newest = std::max(newest, toolkit.version(), OlderVersion());
    }
  }
  Strings versions;
  for (const auto& [major, version] : by_major) versions.push_back(version);
  return versions;
}

}  // namespace

absl::StatusOr<TriedStarter> TryStarters(const Project& project, const fs::path& folder,
                                         const std::vector<Starter>& starters,
                                         const std::string& toolkit, const Invocation& invocation) {
  if (invocation.local()) RETURN_IF_ERROR(LocalFarm(Home()).Up(LocalFarm::kRestartOutdated));
  ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
  const auto try_with = [&](const std::string& version) {
    return StarterTrials(project, folder, version, farm, invocation).Run(starters);
  };
  if (!toolkit.empty()) return try_with(toolkit);
  ASSIGN_OR_RETURN(const Strings versions, NewestOfEachMajor(farm));
  ASSIGN_OR_RETURN(TriedStarter newest, try_with(versions.empty() ? "newest" : versions[0]));
  // A project that has yet to upgrade may not build with the newest.
  for (std::size_t i = 1; i < versions.size() && (!newest.works || newest.drops_arch); ++i) {
    ASSIGN_OR_RETURN(TriedStarter older, try_with(versions[i]));
    if (!older.works && !newest.works && older.errors != newest.errors)
      newest.remarks.insert(newest.remarks.end(), older.remarks.begin(), older.remarks.end());
    if (!older.works || (newest.works && older.drops_arch)) continue;
    older.remarks.push_back(fmt::format("It does not build with {}.", versions[0]));
    older.toolkits = versions[i] + "," + versions[0];
    return older;
  }
  if (!newest.works && !versions.empty()) {
    newest.remarks.push_back(fmt::format(
        "It was tried with {}. If it needs an older toolkit, `warpwatch toolkit add` gets one, and "
        "--toolkit chooses it.",
        fmt::join(versions, " and ")));
  }
  return newest;
}

}  // namespace warpwatch
