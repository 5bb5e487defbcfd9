#include "lib/compare/effect.h"

#include <re2/re2.h>

#include <algorithm>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/origins.h"
#include "lib/compare/sides.h"
#include "lib/compare/verdict.h"
#include "lib/toolkit/options.h"
#include "lib/variants/values.h"

namespace warpwatch {
namespace {

// Which of the toolkit's libraries that hold or compile kernels the words name, as "-lcufft_static"
// and "libcufft.so.11" both name cufft.
template <class Words>
std::set<std::string> KernelLibrariesIn(const Words& words) {
  static const LazyRE2 kLibrary = {
      R"((?:-l|lib|,)(cublas|cufft|curand|cusolver|cusparse|npp|nvjpeg|nvrtc|nvJitLink))"
      R"([[:alpha:]]*(?:_static\w*)?(?:$|,|\.a$|\.so))"};
  std::set<std::string> libraries;
  for (const std::string& word : words) {
    std::string library;
    if (RE2::PartialMatch(word, *kLibrary, &library)) libraries.insert(library);
  }
  return libraries;
}

std::set<std::string> LinkedKernelLibraries(const Evidence& side) {
  Strings words(side.build->toolkit_libraries().begin(), side.build->toolkit_libraries().end());
  for (const v1::Library& library : side.spec->libraries()) words.push_back("-l" + library.name());
  for (const v1::CompilerCall& call : side.build->calls())
    words.insert(words.end(), call.arguments().begin(), call.arguments().end());
  return KernelLibrariesIn(words);
}

// Whether kernels that the build did not compile can have come from the variant's libraries. A run
// finds the libraries that the build links before the machine's.
bool UsesOwnLibraries(const Evidence& side) {
  const std::set<std::string> linked = LinkedKernelLibraries(side);
  const std::set<std::string> loaded = KernelLibrariesIn(RunOf(side).loaded_libraries());
  // A static library is not among those loaded.
  if (loaded.empty()) return !linked.empty();
  // A project's own build may link with the host compiler, whose arguments are not recorded, and
  // release 0.1.0 did not list the libraries that the outputs need.
  constexpr std::uint32_t kFirstRecipeWithLibraries = 2;
  const bool links_are_unknown =
      !side.spec->build().command().empty() && side.spec->recipe() < kFirstRecipeWithLibraries;
  return links_are_unknown || std::ranges::find_first_of(loaded, linked) != loaded.end();
}

// Where the kernels that the two sides launched came from.
struct KernelOrigins {
  KernelOrigins(const Evidence& base, const Evidence& candidate) {
    Add(base);
    Add(candidate);
  }

  void Add(const Evidence& side) {
    std::set<std::string> launched = LaunchedBy(side);
    if (launched.empty() || side.build->is_no_build()) return;
    uses_own_libraries |= UsesOwnLibraries(side);
    // Most kernels are found by their mangled names, which saves demangling all of the build's.
    for (const v1::CompiledKernel& kernel : side.build->kernels()) {
      if (launched.erase(kernel.mangled_name()) == 0) continue;
      any_compiled |= !IsFromCompilerLibrary(kernel.origin());
      uses_own_libraries |= IsFromCompilerLibrary(kernel.origin());
    }
    if (launched.empty()) return;
    std::set<std::string> compiled;
    for (const v1::CompiledKernel& kernel : side.build->kernels())
      compiled.insert(ReadableName(kernel.mangled_name()));
    for (const v1::Uncompared& group : side.build->left_out())
      compiled.insert(group.kernels().begin(), group.kernels().end());
    // A worker of release 0.1.0 lists no kernel of a build that has only PTX.
    const bool compiled_are_unknown = side.spec->ptx_only() && compiled.empty();
    for (const std::string& mangled : launched) {
      std::string name = ReadableName(mangled);
      if (compiled_are_unknown || compiled.contains(name)) {
        any_compiled = true;
      } else {
        not_compiled.insert(std::move(name));
      }
    }
  }

  bool any_launched() const { return any_compiled || !not_compiled.empty(); }

  bool any_compiled = false;
  std::set<std::string> not_compiled;
  bool uses_own_libraries = false;
};

// The words of the side's flags that the other side lacks.
Strings FlagsOnlyOf(const Evidence& side, const Evidence& other) {
  Strings flags(side.spec->flags().begin(), side.spec->flags().end());
  for (const std::string& flag : other.spec->flags()) std::erase(flags, flag);
  return flags;
}

bool NvccReceivedAnyOf(const Strings& flags, const Evidence& side) {
  return std::ranges::any_of(side.build->calls(), [&](const v1::CompilerCall& call) {
    return std::ranges::find_first_of(call.arguments(), flags) != call.arguments().end();
  });
}

// The options among the side's flags that can change what ptxas makes of given PTX.
Strings PtxasFlagsOf(const Evidence& side) {
  Strings flags;
  for (const NvccOption& option :
       GroupNvccOptions({side.spec->flags().begin(), side.spec->flags().end()})) {
    if (option.ReachesPtxas() || option.Is({"-G", "--device-debug"}))
      flags.push_back(option.Text());
  }
  return flags;
}

// Whether the command is one plain call of the program that the worker itself compiled and linked.
bool RunsOnlyBuiltProgram(const v1::Benchmark& benchmark, const v1::Build& build) {
  const std::string call = fmt::format(R"(\./{}( +[\w=.,/+-]+)*)", RE2::QuoteMeta(build.name()));
  return !build.sources().empty() && RE2::FullMatch(benchmark.command(), call);
}

class EffectCheck {
 public:
  EffectCheck(const Evidence& base, const Evidence& candidate)
      : base_(base), candidate_(candidate), origins_(base, candidate) {}

  VariantEffect Run(const v1::Benchmark& benchmark) const {
    VariantEffect effect;
    bool any_differs = false;
    bool any_has_effect = false;
    bool builds_differ = false;
    std::vector<AxisId> differing;
    const std::string& label = candidate_.side.label();
    for (const Axis& axis : Axes()) {
      const bool differs = Differs(axis);
      // --ptxas and --libraries-from are also used to give all variants the same version.
      const bool is_pinned = axis.follows_toolkit && !SettingOf(axis, *candidate_.variant).empty();
      if (!differs && !is_pinned) continue;
      const std::string why = WhyNoEffect(axis.id);
      if (!why.empty()) {
        effect.findings.push_back(
            MakeFinding(FindingKind::kNoEffect,
                        fmt::format("with {}, {} had no effect: {}", label, axis.option, why)));
      }
      if (!differs) continue;
      any_differs = true;
      any_has_effect |= why.empty();
      builds_differ |= axis.decides_compilers();
      differing.push_back(axis.id);
    }
    effect.is_none = any_differs && !any_has_effect;
    effect.unreached_kernels = UnreachedAtRunTime(differing);
    if (builds_differ && !origins_.uses_own_libraries)
      effect.unreached_kernels.insert(origins_.not_compiled.begin(), origins_.not_compiled.end());
    const bool any_launched = !LaunchedBy(base_).empty() || !LaunchedBy(candidate_).empty();
    if (builds_differ && !any_launched && HasMetrics() && !effect.is_none &&
        !RunsOnlyBuiltProgram(benchmark, candidate_.spec->build())) {
      effect.findings.push_back(MakeFinding(
          FindingKind::kUnprovenEffect,
          fmt::format("no launch was traced, so nothing proves that the metrics of {} came from "
                      "its own build",
                      label)));
    }
    return effect;
  }

 private:
  bool timed() const { return candidate_.side.state() == v1::SIDE_STATE_TIMED; }

  bool has_no_build() const { return candidate_.build->is_no_build(); }

  // The readable names of the side's loaded kernels that a change along the axis can have changed.
  std::set<std::string> LoadedKernelsReached(AxisId axis, const Evidence& side) const {
    const bool passes_ptxas_by =
        axis == AxisId::kFlags && PtxasFlagsOf(base_) == PtxasFlagsOf(candidate_);
    std::set<std::string> names;
    for (const v1::CompiledKernel& kernel : RunOf(side).loaded_kernels()) {
      if (Reaches(axis, kernel.origin()) &&
          !(passes_ptxas_by && IsAssembledAtRunTime(kernel.origin())))
        names.insert(ReadableName(kernel.mangled_name()));
    }
    return names;
  }

  // Another source, environment or driver can change any kernel.
  std::set<std::string> UnreachedAtRunTime(const std::vector<AxisId>& differing) const {
    const auto decides_compilers = [](AxisId axis) { return AxisOf(axis).decides_compilers(); };
    if (differing.empty() || !std::ranges::all_of(differing, decides_compilers)) return {};
    std::set<std::string> unreached;
    for (const Evidence* side : {&base_, &candidate_}) {
      std::set<std::string> names = LoadedKernelsReached(AxisId::kToolkit, *side);
      if (has_no_build()) {
        for (const std::string& mangled : LaunchedBy(*side)) names.insert(ReadableName(mangled));
      }
      for (const AxisId axis : differing) {
        for (const std::string& reached : LoadedKernelsReached(axis, *side)) names.erase(reached);
      }
      unreached.merge(names);
    }
    return unreached;
  }

  std::string WhyNoEffectWithNoBuild(AxisId axis) const {
    if (!timed()) return "nothing was run";
    for (const Evidence* side : {&candidate_, &base_}) {
      const v1::VariantRun& run = RunOf(*side);
      // Without a trace, a call of the variant's compilers is all the evidence that there can be.
      if (LaunchedBy(*side).empty() && run.has_compile_seconds()) continue;
      if (!LoadedKernelsReached(axis, *side).empty()) continue;
      if (LoadedKernelsReached(AxisId::kToolkit, *side).empty()) return WhyNothingWasSupplied(run);
      return "it does not apply to the compilers that made the program's kernels";
    }
    return "";
  }

  bool HasMetrics() const {
    const auto has_metrics = [](const v1::ProcessRecord& process) {
      return !process.metrics().empty();
    };
    return timed() && std::ranges::any_of(candidate_.run->processes(), has_metrics);
  }

  bool Differs(const Axis& axis) const {
    const std::string from = EffectiveValue(axis, *base_.variant);
    const std::string to = EffectiveValue(axis, *candidate_.variant);
    // A toolkit's own ptxas and libraries are part of the difference in toolkit.
    const bool follows = axis.follows_toolkit && from == base_.variant->toolkit() &&
                         to == candidate_.variant->toolkit();
    return from != to && !follows;
  }

  // This and the functions below return "" if the setting took effect, or if that is unknown.
  std::string WhyNoEffect(AxisId axis) const {
    if (has_no_build() && AxisOf(axis).decides_compilers()) return WhyNoEffectWithNoBuild(axis);
    switch (axis) {
      case AxisId::kSource:
        // A run gets its own revision's scripts, whatever was built.
        return "";
      case AxisId::kFlags:
        return NvccReceivedFlags() ? WhyBuildHadNoEffect() : "no call of nvcc received the flags";
      case AxisId::kToolkit:
      case AxisId::kHostCompiler:
        return WhyBuildHadNoEffect();
      case AxisId::kPtxas:
        return WhyPtxasHadNoEffect();
      case AxisId::kLibraries:
        return WhyLibrariesHadNoEffect();
      case AxisId::kEnvironment:
        return timed() ? "" : "nothing was run";
      case AxisId::kDriver:
        return WhyDriverHadNoEffect();
    }
    return "";
  }

  bool NvccReceivedFlags() const {
    const Strings removed = FlagsOnlyOf(base_, candidate_);
    const Strings added = FlagsOnlyOf(candidate_, base_);
    if (candidate_.build->calls().empty() || (removed.empty() && added.empty())) return true;
    return NvccReceivedAnyOf(removed, base_) || NvccReceivedAnyOf(added, candidate_);
  }

  std::string WhyBuildHadNoEffect() const {
    if (!origins_.any_launched() || origins_.any_compiled || origins_.uses_own_libraries) return "";
    return "no kernel that the program launched was compiled by the build, or came from a toolkit "
           "library that the build links";
  }

  std::string WhyPtxasHadNoEffect() const {
    if (base_.spec->ptx_only() && candidate_.spec->ptx_only()) return "the driver compiles the PTX";
    if (!origins_.any_launched() || origins_.any_compiled) return "";
    return "no kernel that the program launched was compiled by the build";
  }

  std::string WhyLibrariesHadNoEffect() const {
    if (!timed()) return "nothing was run";
    if (!origins_.any_launched() || origins_.uses_own_libraries) return "";
    return "the program used no toolkit library that the build links";
  }

  // A worker itself refuses a process that loaded another driver than its variant's.
  std::string WhyDriverHadNoEffect() const {
    if (!timed()) return "nothing was run";
    const std::string& driver = RunOf(candidate_).driver();
    if (driver.empty() || driver != RunOf(base_).driver()) return "";
    return "both sides ran with driver " + driver;
  }

  const Evidence& base_;
  const Evidence& candidate_;
  const KernelOrigins origins_;
};

}  // namespace

VariantEffect EffectOf(const Evidence& base, const Evidence& candidate,
                       const v1::Benchmark& benchmark) {
  const bool can_be_compared = Works(base.side) && base.side.state() == candidate.side.state();
  if (base.variant == nullptr || candidate.variant == nullptr || !can_be_compared) return {};
  return EffectCheck(base, candidate).Run(benchmark);
}

}  // namespace warpwatch
