#include "lib/compare/sides.h"

#include <fmt/ranges.h>

#include <algorithm>

#include <absl/time/time.h>
#include <vector>

#include <cmath>
#include <map>
#include <set>
#include "lib/compare/code_findings.h"
#include "lib/compare/findings.h"
#include "lib/stats/decision.h"
#include "lib/stats/interval.h"
#include "lib/text/text.h"

namespace warpwatch {
namespace {

void Add(v1::Comparison& comparison, const std::string& kind, const std::string& text) {
  if (std::ranges::count(comparison.findings(), text, &v1::Finding::text) == 0) {
    *comparison.add_findings() = MakeFinding(kind, text);
  }
}

void DescribeCalls(const v1::Side& side, v1::Comparison& comparison) {
  std::set<std::string> replaced;
  for (const v1::CompilerCall& call : side.calls()) {
    replaced.insert(call.replaced().begin(), call.replaced().end());
    for (const std::string& argument : call.arguments()) {
      if (argument != "-G" && argument != "--device-debug") continue;
      Add(comparison, "debug_build",
          fmt::format("with {} it is a debug build (-G), whose kernels are not optimised",
                      side.label()));
    }
  }
  if (replaced.empty()) return;
  Add(comparison, "rewritten",
      fmt::format("built for {}, without its own {}", comparison.arch(),
                  fmt::join(replaced, ", ")));
}

void DescribeVariables(const v1::VariantRun& run, v1::Comparison& comparison) {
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
    Add(comparison, "environment",
        fmt::format("it ran with {}, which {}", variable, effect->second));
  }
}

v1::Side Describe(const Evidence& evidence, v1::Comparison& comparison) {
  v1::Side side = evidence.side;
  side.set_toolkit(evidence.spec->toolkit());
  side.set_host_compiler(evidence.spec->host_compiler());
  *side.mutable_flags() = evidence.spec->flags();
  *side.mutable_calls() = evidence.build->calls();
  *side.mutable_stages() = evidence.build->stages();
  side.set_ptx_only(evidence.spec->ptx_only());
  side.set_driver(RunOf(evidence).driver());
  if (evidence.build->outcome() == v1::BUILD_OUTCOME_BUILT) {
    side.set_compile_seconds(evidence.build->seconds());
  }
  DescribeCalls(side, comparison);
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
  }
  if (untimed > 0) {
    Add(comparison, "untimed_launches",
        fmt::format("with {}, up to {} in a process had no time: CUPTI dropped the records, or the "
                    "program did not synchronize before it exited",
                    side.label(), Count(untimed, "launch")));
  }
  for (const v1::Finding& found : evidence.run->findings())
    Add(comparison, found.kind(), found.text());
  for (const v1::Finding& found : RunOf(evidence).findings()) {
    Add(comparison, found.kind(), fmt::format("with {}, {}", side.label(), found.text()));
  }
  DescribeVariables(RunOf(evidence), comparison);
  return side;
}

// What a side is made of, by name. Only what both sides know is compared.
std::vector<std::pair<std::string, std::string>> Ingredients(const Evidence& evidence) {
  const v1::BuildSpec& spec = *evidence.spec;
  const Strings flags(spec.flags().begin(), spec.flags().end());
  std::vector<std::pair<std::string, std::string>> parts = {
      {"source", evidence.side.revision()},
      {"toolkit", spec.toolkit()},
      {"flags", flags.empty() ? "none" : ShellJoin(flags)},
      {"host compiler", spec.host_compiler()},
      {"build system", spec.platform().os()},
      {"compiled by", spec.ptx_only() ? "the driver" : "ptxas"},
      {"driver", RunOf(evidence).driver()}};
  if (evidence.run != nullptr) {
    const v1::RunEnvironment& machine = evidence.run->environment();
    parts.insert(parts.end(), {{"GPU", machine.gpu().uuid()}, {"system", machine.platform().os()}});
  }
  for (const v1::Library& library : spec.libraries()) {
    parts.emplace_back(library.name(), library.version());
  }
  return parts;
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

void DescribeSides(const Evidence& base, const Evidence* candidate, v1::Comparison& comparison) {
  *comparison.mutable_base() = Describe(base, comparison);
  if (candidate == nullptr) return;
  *comparison.mutable_candidate() = Describe(*candidate, comparison);
  const auto differ = [&](const std::string& what, const std::string& from, const std::string& to) {
    if (from == to || from.empty() || to.empty()) return;
    v1::Difference& difference = *comparison.add_differences();
    difference.set_what(what);
    difference.set_from(from);
    difference.set_to(to);
  };
  const auto theirs = Ingredients(*candidate);
  for (const auto& [what, from] : Ingredients(base)) {
    for (const auto& [same, to] : theirs) {
      if (what == same) differ(what, from, to);
    }
  }
  CompareStages(comparison);
  if (base.run != nullptr && candidate->run != nullptr && base.run != candidate->run) {
    comparison.set_unpaired(true);
    Add(comparison, "unpaired",
        "no worker has both drivers, so the sides ran on different machines, which may themselves "
        "differ in speed");
  }
  // Worth a line only where it is not simply the toolkit's own.
  if (base.spec->ptxas_version() != base.spec->toolkit() ||
      candidate->spec->ptxas_version() != candidate->spec->toolkit()) {
    differ("ptxas", base.spec->ptxas_version(), candidate->spec->ptxas_version());
  }
  const auto only_in = [](const Evidence& one, const Evidence& other) {
    Strings libraries;
    std::ranges::set_difference(RunOf(one).loaded_libraries(), RunOf(other).loaded_libraries(),
                                std::back_inserter(libraries));
    std::erase_if(libraries,
                  [](const std::string& name) { return name.starts_with("libcuda.so"); });
    return libraries.empty() ? "none" : fmt::to_string(fmt::join(libraries, " "));
  };
  if (comparison.base().processes() > 0 && comparison.candidate().processes() > 0) {
    differ("loaded libraries", only_in(base, *candidate), only_in(*candidate, base));
  }
}

void AddCostOfMore(const Evidence& base, double processes_needed, v1::Comparison& comparison) {
  const auto open = std::ranges::count(comparison.kernels(), v1::VERDICT_INCONCLUSIVE,
                                       &v1::KernelComparison::verdict);
  double spent = 0;
  for (const v1::ProcessRecord& process : base.run->processes()) spent += process.wall_seconds();
  if (open == 0 || processes_needed == 0 || spent == 0) return;
  // Rounded up, to a length that can be typed.
  const double seconds = 1.1 * spent * processes_needed / comparison.base().processes();
  const double unit = seconds < 110 ? 10 : 60;
  comparison.set_settling_seconds(unit * std::ceil(seconds / unit));
  // A narrow interval far from zero would otherwise look like an answer.
  const int processes =
      static_cast<int>(std::min(comparison.base().processes(), comparison.candidate().processes()));
  const std::string too_few =
      processes >= kProcessesForAChange
          ? ""
          : fmt::format(" (a change under {:.0f}% needs {} processes a side, and this had {})",
                        100 * kBeyondTwoSpeeds, kProcessesForAChange, processes);
  Add(comparison, "inconclusive",
      fmt::format("{} inconclusive after {} of GPU time{}; about --budget {} would settle {}", open,
                  FormatSeconds(spent), too_few,
                  absl::FormatDuration(absl::Seconds(comparison.settling_seconds())),
                  open == 1 ? "it" : "most"));
}

}  // namespace warpwatch
