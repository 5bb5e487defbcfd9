#include "lib/compare/sides.h"

#include <absl/time/time.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <vector>

#include "lib/codegen/warnings.h"
#include "lib/compare/code_findings.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/findings.h"
#include "lib/compare/origins.h"
#include "lib/stats/decision.h"
#include "lib/stats/interval.h"
#include "lib/text/text.h"
#include "lib/variants/differences.h"

namespace warpwatch {
namespace {

// Both sides often have the same finding, which is listed once.
void AddOnce(v1::Comparison& comparison, const v1::Finding& finding) {
  if (std::ranges::count(comparison.findings(), finding.text(), &v1::Finding::text) == 0)
    *comparison.add_findings() = finding;
}

void AddOnce(v1::Comparison& comparison, FindingKind kind, const std::string& text) {
  AddOnce(comparison, MakeFinding(kind, text));
}

void AddCompilerCallFindings(const v1::Side& side, bool keeps_own_archs,
                             v1::Comparison& comparison) {
  std::set<std::string> replaced;
  for (const v1::CompilerCall& call : side.calls()) {
    replaced.insert(call.replaced().begin(), call.replaced().end());
    for (const std::string& argument : call.arguments()) {
      if (argument != "-G" && argument != "--device-debug") continue;
      AddOnce(comparison, FindingKind::kDebugBuild,
              fmt::format("with {} it is a debug build (-G), whose kernels are not optimised",
                          side.label()));
    }
  }
  // The job's other comparisons have the other archs.
  if (keeps_own_archs) {
    std::erase_if(replaced, [](const std::string& option) {
      return RE2::PartialMatch(option, R"((sm|compute)_\d)");
    });
  }
  if (replaced.empty()) return;
  AddOnce(comparison, FindingKind::kRewritten,
          fmt::format("built for {}, without its own {}", comparison.arch(),
                      fmt::join(replaced, ", ")));
}

void AddEnvironmentFindings(const v1::VariantRun& run, v1::Comparison& comparison) {
  static const std::map<std::string, std::string> kEffects = {
      {"CUDA_LAUNCH_BLOCKING", "makes every launch wait for its kernel"},
      {"CUDA_DEVICE_MAX_CONNECTIONS", "changes how streams overlap"},
      {"CUDA_FORCE_PTX_JIT", "has the driver compile the kernels, in place of the toolkit's ptxas"},
      {"CUDA_FORCE_JIT", "has the driver compile the kernels, in place of the toolkit's ptxas"},
      {"CUDA_DEVICE_WAITS_ON_EXCEPTION", "is for debugging"},
      {"CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "is for debugging"},
      {"CUDA_MANAGED_FORCE_DEVICE_ALLOC", "changes where managed memory lives"},
      {"CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", "gives the program only part of the GPU"}};
  for (const std::string& variable : run.variables()) {
    const auto effect = kEffects.find(variable.substr(0, variable.find('=')));
    if (effect == kEffects.end() || variable.ends_with("=0") || variable.ends_with('=')) continue;
    AddOnce(comparison, FindingKind::kEnvironment,
            fmt::format("it ran with {}, which {}", variable, effect->second));
  }
}

bool LaunchedOnlyTritonKernels(const v1::VariantRun& run) {
  const auto& kernels = run.loaded_kernels();
  return !kernels.empty() && std::ranges::count(kernels, v1::CODE_ORIGIN_TRITON,
                                                &v1::CompiledKernel::origin) == kernels.size();
}

v1::Side DescribeSide(const Evidence& evidence, v1::Comparison& comparison) {
  v1::Side side = evidence.side;
  side.set_toolkit(evidence.spec->toolkit());
  side.set_host_compiler(evidence.spec->host_compiler());
  *side.mutable_flags() = evidence.spec->flags();
  *side.mutable_calls() = evidence.build->calls();
  *side.mutable_stages() = evidence.build->stages();
  *side.mutable_programs() = evidence.build->programs();
  side.set_ptx_only(evidence.spec->ptx_only());
  const v1::VariantRun& run = RunOf(evidence);
  side.set_driver(run.driver());
  side.set_environment(run.environment());
  if (run.has_compile_seconds()) side.set_jit_seconds(run.compile_seconds());
  if (run.has_load_seconds()) side.set_load_seconds(run.load_seconds());
  if (evidence.build->outcome() == v1::BUILD_OUTCOME_BUILT) {
    if (!evidence.build->is_no_build()) side.set_compile_seconds(evidence.build->seconds());
  }
  AddCompilerCallFindings(side, evidence.spec->keeps_own_archs(), comparison);
  for (v1::Finding finding : evidence.build->findings()) {
    if (KindOf(finding) == FindingKind::kFailedBuild)
      finding.set_text(fmt::format("with {}, {}", side.label(), finding.text()));
    if (KindOf(finding) == FindingKind::kDroppedArch) finding.set_side(side.label());
    AddOnce(comparison, finding);
  }
  if (side.state() != v1::SIDE_STATE_TIMED) return side;

  const TimedVariant variant{evidence.run, evidence.index};
  std::vector<double> wall_seconds;
  for (const v1::ProcessRecord* process : variant.HostTimedProcesses()) {
    if (process->wall_seconds() > 0) wall_seconds.push_back(process->wall_seconds());
  }
  if (!wall_seconds.empty()) side.set_wall_seconds(Median(wall_seconds));
  side.set_processes(
      std::max(variant.TracedProcesses().size(), variant.HostTimedProcesses().size()));
  std::uint64_t untimed = 0;
  for (const v1::ProcessRecord* process : variant.TracedProcesses()) {
    untimed = std::max(untimed, process->untimed_launches());
    if (!process->has_ended_after_launches() || HasFinding(comparison, FindingKind::kQuick))
      continue;
    AddFinding(
        comparison, FindingKind::kQuick,
        "a quick run ended the program after {}: nothing later was seen, its final checks "
        "were not run, and no metrics were read{}",
        Count(process->ended_after_launches(), "launch"),
        run.loaded_kernels().empty() ? "" : "; an autotuner may still have been trying kernels");
  }
  if (untimed > 0) {
    AddOnce(
        comparison, FindingKind::kUntimedLaunches,
        fmt::format("with {}, up to {} in a process had no time: CUPTI dropped the records, or the "
                    "program did not synchronize before it exited",
                    side.label(), Count(untimed, "launch")));
  }
  for (const v1::Finding& finding : evidence.run->findings()) AddOnce(comparison, finding);
  for (v1::Finding finding : RunOf(evidence).findings()) {
    finding.set_side(side.label());
    finding.set_detail(finding.text());
    finding.set_text(fmt::format("with {}, {}", side.label(), finding.detail()));
    AddOnce(comparison, finding);
  }
  AddEnvironmentFindings(run, comparison);
  // PyTorch loads its NVRTC even if it launches only Triton's kernels, which never pass through it.
  if (!run.compiler_hindrance().empty() && !LaunchedOnlyTritonKernels(run))
    AddOnce(comparison, FindingKind::kOwnCompiler, run.compiler_hindrance());
  return side;
}

void AddNewWarnings(const v1::BuildResult& base, const v1::BuildResult& candidate,
                    v1::Comparison& comparison) {
  if (!base.has_warnings()) return;
  for (const std::string& line : NewWarnings(base.warnings(), candidate.warnings()))
    AddFinding(comparison, FindingKind::kNewWarning, "new warning: {}", line).set_subject(line);
}

// With --arch own, a revision that no longer names an arch builds nothing for it.
void AddArchNoLongerNamed(const Evidence& base, const Evidence& candidate,
                          v1::Comparison& comparison) {
  if (!candidate.spec->keeps_own_archs() || !Works(comparison.candidate()) ||
      base.build->kernels().empty() || !candidate.build->kernels().empty())
    return;
  const std::string& arch = candidate.spec->arch();
  AddFinding(comparison, FindingKind::kDroppedArch, "{} builds nothing for {}",
             comparison.candidate().label(), arch)
      .set_subject(arch);
}

void AddAxisDifferences(const Evidence& base, const Evidence& candidate,
                        const v1::Comparison& comparison, Differences& differences) {
  for (const Axis& axis : Axes()) {
    const std::string from = axis.used(*base.spec, comparison.base());
    const std::string to = axis.used(*candidate.spec, comparison.candidate());
    // A toolkit's own ptxas and libraries are implied by the difference in toolkit.
    if (axis.follows_toolkit && from == base.spec->toolkit() && to == candidate.spec->toolkit())
      continue;
    AddDifference(axis.name, from, to, differences);
  }
}

// The differences that come with the machines and toolkits, and that a job cannot ask for.
void AddIncidentalDifferences(const Evidence& base, const Evidence& candidate,
                              Differences& differences) {
  const v1::BuildSpec& from = *base.spec;
  const v1::BuildSpec& to = *candidate.spec;
  const auto assembler = [](const v1::BuildSpec& spec) {
    return spec.ptx_only() ? "the driver" : "ptxas";
  };
  AddDifference("build system", from.platform().os(), to.platform().os(), differences);
  AddDifference("compiled by", assembler(from), assembler(to), differences);
  if (base.run != nullptr && candidate.run != nullptr) {
    const v1::RunEnvironment& first = base.run->environment();
    const v1::RunEnvironment& second = candidate.run->environment();
    AddDifference("GPU", first.gpu().uuid(), second.gpu().uuid(), differences);
    AddDifference("system", first.platform().os(), second.platform().os(), differences);
  }
  for (const v1::Library& library : from.libraries()) {
    const auto same = std::ranges::find(to.libraries(), library.name(), &v1::Library::name);
    if (same != to.libraries().end())
      AddDifference(library.name(), library.version(), same->version(), differences);
  }
}

// The CUDA libraries that `side` loaded and `other` did not. The driver is an axis of its own.
std::string LoadedOnlyBy(const Evidence& side, const Evidence& other) {
  Strings libraries;
  std::ranges::set_difference(RunOf(side).loaded_libraries(), RunOf(other).loaded_libraries(),
                              std::back_inserter(libraries));
  std::erase_if(libraries, [](const std::string& name) { return name.starts_with("libcuda.so"); });
  return libraries.empty() ? "none" : fmt::to_string(fmt::join(libraries, " "));
}

// The packages that `side` has and `other` lacks, or has in another version.
std::string PackagesOnlyOf(const Evidence& side, const Evidence& other) {
  constexpr std::size_t kMaxListed = 12;
  const auto& others = RunOf(other).packages();
  Strings packages;
  for (const auto& [name, version] : RunOf(side).packages()) {
    if (!others.contains(name) || others.at(name) != version)
      packages.push_back(name + " " + version);
  }
  // Those that hold or compile kernels come first.
  std::ranges::sort(packages, {}, [](const std::string& package) {
    return std::pair(!RE2::PartialMatch(package, "^(lib)?(nv|cu|nccl|(py)?torch|triton|jax|numba)"),
                     package);
  });
  if (packages.size() > kMaxListed) {
    packages[kMaxListed - 1] = fmt::format("and {} more", packages.size() - kMaxListed + 1);
    packages.resize(kMaxListed);
  }
  return packages.empty() ? "none" : fmt::to_string(fmt::join(packages, ", "));
}

}  // namespace

const v1::VariantRun& RunOf(const Evidence& evidence) {
  if (evidence.run != nullptr) {
    for (const v1::VariantRun& run : evidence.run->variants()) {
      if (run.index() == evidence.index) return run;
    }
  }
  return v1::VariantRun::default_instance();
}

std::set<std::string> LaunchedBy(const Evidence& evidence) {
  if (evidence.run == nullptr) return {};
  std::set<std::string> names;
  for (const v1::RejectedLaunch& launch : RunOf(evidence).rejected_launches()) {
    if (launch.mangled_name() != kUnnamedLaunch) names.insert(launch.mangled_name());
  }
  const auto& run_names = evidence.run->kernel_names();
  for (const v1::ProcessRecord& process : evidence.run->processes()) {
    if (process.variant() != evidence.index) continue;
    for (const v1::Sample& sample : process.samples()) {
      if (std::cmp_less(sample.kernel(), run_names.size()))
        names.insert(run_names[static_cast<int>(sample.kernel())]);
    }
  }
  return names;
}

void CompleteBuild(Evidence& evidence) {
  if (!evidence.build->is_no_build() && RunOf(evidence).loaded_kernels().empty()) return;
  auto completed = std::make_shared<v1::BuildResult>(*evidence.build);
  AddLoadedKernels(RunOf(evidence), *completed);
  evidence.build = completed.get();
  evidence.completed_build = std::move(completed);
}

void DescribeSides(const Evidence& base, const Evidence* candidate, v1::Comparison& comparison) {
  *comparison.mutable_base() = DescribeSide(base, comparison);
  if (candidate == nullptr) return;
  *comparison.mutable_candidate() = DescribeSide(*candidate, comparison);
  if (base.run != nullptr) {
    comparison.set_replays(
        std::ranges::count_if(base.run->processes(), &v1::ProcessRecord::has_replay));
  }
  Differences differences;
  AddAxisDifferences(base, *candidate, comparison, differences);
  AddIncidentalDifferences(base, *candidate, differences);
  if (!RunOf(base).packages().empty() && !RunOf(*candidate).packages().empty()) {
    AddDifference(kPackagesDifference, PackagesOnlyOf(base, *candidate),
                  PackagesOnlyOf(*candidate, base), differences);
  }
  if (comparison.base().processes() > 0 && comparison.candidate().processes() > 0) {
    AddDifference(kLoadedLibrariesDifference, LoadedOnlyBy(base, *candidate),
                  LoadedOnlyBy(*candidate, base), differences);
  }
  comparison.mutable_differences()->Assign(differences.begin(), differences.end());
  CompareStages(comparison);
  AddNewWarnings(*base.build, *candidate->build, comparison);
  AddArchNoLongerNamed(base, *candidate, comparison);
  if (base.run != nullptr && candidate->run != nullptr && base.run != candidate->run) {
    comparison.set_unpaired(true);
    AddOnce(
        comparison, FindingKind::kUnpaired,
        "no worker has both drivers, so the sides ran on different machines, which may themselves "
        "differ in speed");
  }
}

void AddCostOfMore(const Evidence& base, double effort_needed, v1::Comparison& comparison) {
  const auto inconclusive = std::ranges::count(comparison.kernels(), v1::VERDICT_INCONCLUSIVE,
                                               &v1::KernelComparison::verdict);
  double spent = 0;
  for (const v1::ProcessRecord& process : base.run->processes()) spent += process.wall_seconds();
  if (inconclusive == 0 || effort_needed == 0 || spent == 0) return;
  constexpr double kHeadroom = 1.1;
  const double seconds = kHeadroom * spent * effort_needed;
  // Round up to tens of seconds or to whole minutes, since the user will type the value.
  constexpr double kMaxSecondsInTens = 110;
  const double unit = seconds < kMaxSecondsInTens ? 10 : 60;
  comparison.set_settling_seconds(unit * std::ceil(seconds / unit));
  // Without this remark, a narrow interval far from zero would look conclusive.
  const int processes =
      static_cast<int>(std::min(comparison.base().processes(), comparison.candidate().processes()));
  std::string too_few;
  const auto awaits_whole_runs = [](const v1::KernelComparison& row) {
    return row.verdict() == v1::VERDICT_INCONCLUSIVE && row.method() != v1::METHOD_LAUNCH;
  };
  if (processes < kMinProcessesForChange &&
      std::ranges::any_of(comparison.kernels(), awaits_whole_runs)) {
    too_few = fmt::format(" (a change under {:.0f}% needs {} processes a side, and this had {})",
                          100 * kMaxBimodalGap, kMinProcessesForChange, processes);
  }
  AddOnce(comparison, FindingKind::kInconclusive,
          fmt::format("{} inconclusive after {} of GPU time{}; about --budget {} would settle {}",
                      inconclusive, FormatSeconds(spent), too_few,
                      absl::FormatDuration(absl::Seconds(comparison.settling_seconds())),
                      inconclusive == 1 ? "it" : "most"));
}

}  // namespace warpwatch
