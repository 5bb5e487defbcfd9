#include "server/explain/proposals.h"

#include <algorithm>

#include "lib/codegen/arch.h"
#include "lib/compare/origins.h"
#include "lib/compare/risk.h"
#include "lib/compare/verdict.h"
#include "lib/patch/setting.h"
#include "lib/suite/no_build.h"
#include "lib/text/version.h"
#include "lib/toolkit/options.h"
#include "lib/variants/values.h"
#include "server/explain/setting_builds.h"

namespace warpwatch {
namespace {

// Occupancy changes at these register counts.
constexpr std::array kRegisterLimits = {32U, 64U, 128U, 255U};
// Registers are allocated to a thread in multiples of this.
constexpr std::uint32_t kRegisterGranularity = 8;
// A lower limit leaves a kernel too few registers to be worth trying.
constexpr std::uint32_t kMinRegisterLimit = 24;

std::vector<NvccOption> NvccOptionsOf(const v1::Variant& variant) {
  return GroupNvccOptions({variant.flags().begin(), variant.flags().end()});
}

class Proposer {
 public:
  Proposer(const Symptom& symptom, const Cause& cause)
      : symptom_(symptom), lab_(symptom.lab()), cause_(cause), axis_(*cause.axis) {}

  std::vector<Proposal> Run() && {
    if (cause_.good_again) {
      const std::string variable =
          axis_.catalog == Catalog::kToolkits ? VariableForPtxasOf(*cause_.good_again) : "";
      Add(v1::WORKAROUND_KIND_UPGRADE,
          variable.empty() ? NameAlongAxis(*cause_.good_again) : variable, *cause_.good_again);
    }
    if (axis_.id != AxisId::kDriver) AddNewestDriver();
    for (const std::string& flags : lab_.investigation().cures())
      AddFlags(v1::WORKAROUND_KIND_SUGGESTED, flags);
    if (axis_.id == AxisId::kFlags) AddSingleFlags();
    // Another driver runs the same machine code, unless it compiles the PTX itself.
    const bool flags_may_help = axis_.reach != Reach::kRun || lab_.candidate().ptx_only();
    const v1::CodeOrigin origin = symptom_.row().origin();
    const bool has_build = !IsNoBuild(lab_.inquiry().candidate().spec().build());
    const bool nvcc_compiles_it =
        origin == v1::CODE_ORIGIN_NVCC || (has_build && origin == v1::CODE_ORIGIN_UNSPECIFIED);
    if (flags_may_help && nvcc_compiles_it) AddUsualFlags();
    if (flags_may_help && IsAssembledAtRunTime(origin)) AddVariables(origin);
    if (axis_.id == AxisId::kToolkit && !lab_.candidate().ptx_only() && nvcc_compiles_it)
      AddMixedToolchains();
    if (axis_.id == AxisId::kToolkit && cause_.libraries_are_to_blame) AddOldLibraries();
    Add(v1::WORKAROUND_KIND_REVERT, "going back to " + NameAlongAxis(cause_.good), cause_.good);
    return std::move(proposals_);
  }

 private:
  // "toolkit 12.4.131", "gcc 11.3.0", "no flags".
  std::string NameAlongAxis(const v1::Variant& variant) const {
    if (axis_.follows_toolkit) return lab_.LabelOf(variant);
    if (axis_.id == AxisId::kToolkit) return "toolkit " + variant.toolkit();
    return axis_.label_prefix + EffectiveValue(axis_, variant);
  }

  void Add(v1::WorkaroundKind kind, const std::string& label, const v1::Variant& variant) {
    const auto same = [&](const Proposal& earlier) {
      return IsSameVariant(earlier.variant, variant);
    };
    if (!IsSameVariant(variant, lab_.candidate()) && std::ranges::none_of(proposals_, same))
      proposals_.push_back({kind, label, variant});
  }

  void AddFlags(v1::WorkaroundKind kind, const std::string& line) {
    v1::Variant variant = lab_.candidate();
    for (const std::string& flag : ParseVariantFlags(line).value_or(Strings()))
      variant.add_flags(flag);
    Add(kind, line, variant);
  }

  void AddNewestDriver() {
    const auto& drivers = lab_.inquiry().drivers();
    if (drivers.empty() || !symptom_.needs_run()) return;
    const std::string& newest = *drivers.rbegin();
    if (OlderVersion()(lab_.candidate().driver(), newest))
      Add(v1::WORKAROUND_KIND_UPGRADE, "driver " + newest,
          WithVersion(lab_.candidate(), AxisOf(AxisId::kDriver), newest));
  }

  // Undoes each flag in which the sides differ, one at a time.
  void AddSingleFlags() {
    const std::vector<NvccOption> candidate = NvccOptionsOf(lab_.candidate());
    const std::vector<NvccOption> base = NvccOptionsOf(lab_.base());
    for (const NvccOption& added : candidate) {
      if (std::ranges::count(base, added.words, &NvccOption::words) > 0) continue;
      v1::Variant variant = lab_.candidate();
      variant.clear_flags();
      for (const NvccOption& kept : candidate) {
        if (&kept != &added) variant.mutable_flags()->Add(kept.words.begin(), kept.words.end());
      }
      Add(v1::WORKAROUND_KIND_SUGGESTED, "leaving out " + ShellJoin(added.words), variant);
    }
    for (const NvccOption& dropped : base) {
      if (std::ranges::count(candidate, dropped.words, &NvccOption::words) == 0)
        AddFlags(v1::WORKAROUND_KIND_SUGGESTED, ShellJoin(dropped.words));
    }
  }

  void AddRegisterLimit(std::uint32_t limit) {
    AddFlags(v1::WORKAROUND_KIND_FLAGS, fmt::format("-maxrregcount={}", limit));
  }

  void AddUsualFlags() {
    const v1::KernelComparison& row = symptom_.row();
    // ptxas also takes a limit as a target, so one above a side's count is worth trying too.
    for (const v1::Resources* side : {&row.base(), &row.candidate()}) {
      if (side->has_registers())
        AddRegisterLimit(*std::lower_bound(kRegisterLimits.begin(), kRegisterLimits.end() - 1,
                                           side->registers()));
    }
    const std::uint32_t base_allocation = (row.base().registers() + kRegisterGranularity - 1) /
                                          kRegisterGranularity * kRegisterGranularity;
    if (base_allocation >= kMinRegisterLimit && base_allocation < row.candidate().registers())
      AddRegisterLimit(base_allocation);
    for (const char* line :
         {"-Xptxas=--register-usage-level=0", "-Xptxas=--register-usage-level=10", "-Xptxas=-O2",
          "-Xptxas=-O1", "-Xcicc=-O2", "-Xcicc=-O1"}) {
      AddFlags(v1::WORKAROUND_KIND_FLAGS, line);
    }
    if (row.verdict() == v1::VERDICT_BROKEN) {
      // It is slow, but most miscompilations need the optimiser.
      AddFlags(v1::WORKAROUND_KIND_FLAGS, "-Xptxas=-O0");
    } else {
      AddFlags(v1::WORKAROUND_KIND_FAST_MATH, "--use_fast_math");
    }
  }

  // What makes the kernel's framework use the variant's ptxas, or "" if it is no known framework.
  std::string VariableForPtxasOf(const v1::Variant& variant) const {
    const Axis& ptxas = AxisOf(AxisId::kPtxas);
    const std::string root = ptxas.example_path + lab_.ShortName(EffectiveValue(ptxas, variant));
    if (symptom_.row().origin() == v1::CODE_ORIGIN_XLA)
      return fmt::format("CUDA_ROOT={} XLA_FLAGS='{}'", root, kXlaPtxasFlags);
    if (symptom_.row().origin() != v1::CODE_ORIGIN_TRITON) return "";
    constexpr int kBlackwell = 10;
    const bool is_blackwell =
        Arch::Parse(lab_.inquiry().comparison().arch()).value_or(Arch()).major >= kBlackwell;
    return fmt::format("TRITON_PTXAS{}_PATH={}/bin/ptxas", is_blackwell ? "_BLACKWELL" : "", root);
  }

  // Each is tried through the variant's options, which give ptxas what the variable would.
  void AddVariables(v1::CodeOrigin origin) {
    const Axis& ptxas = AxisOf(AxisId::kPtxas);
    if (const std::string variable = VariableForPtxasOf(cause_.good); !variable.empty()) {
      Add(v1::WORKAROUND_KIND_VARIABLE, variable,
          WithVersion(lab_.candidate(), ptxas, EffectiveValue(ptxas, cause_.good)));
    }
    const auto add_option = [&](const std::string& label, const std::string& option) {
      v1::Variant variant = lab_.candidate();
      variant.add_flags("-Xptxas=" + option);
      Add(v1::WORKAROUND_KIND_VARIABLE, label, variant);
    };
    const bool is_broken = symptom_.row().verdict() == v1::VERDICT_BROKEN;
    if (origin == v1::CODE_ORIGIN_XLA && is_broken)
      add_option("XLA_FLAGS=--xla_gpu_disable_gpuasm_optimizations=true", "-O0");
    if (origin != v1::CODE_ORIGIN_TRITON) return;
    Strings options = {"--register-usage-level=0", "--register-usage-level=10", "-O2", "-O1"};
    if (is_broken) options.emplace_back("-O0");
    for (const std::string& option : options) add_option("PTXAS_OPTIONS=" + option, option);
  }

  void AddMixedToolchains() {
    const std::string& good = cause_.good.toolkit();
    const std::string& bad = lab_.candidate().toolkit();
    for (const auto& [front_end, ptxas] : {std::pair(bad, good), std::pair(good, bad)}) {
      v1::Variant variant = front_end == good ? cause_.good : lab_.candidate();
      variant.set_ptxas_toolkit(ptxas);
      Add(v1::WORKAROUND_KIND_MIXED_TOOLCHAIN, lab_.MixedName(front_end, ptxas), variant);
    }
  }

  void AddOldLibraries() {
    const std::string& good = cause_.good.toolkit();
    const std::string& bad = lab_.candidate().toolkit();
    Add(v1::WORKAROUND_KIND_MIXED_TOOLCHAIN,
        fmt::format("{} with {}'s libraries", lab_.ShortName(bad), lab_.ShortName(good)),
        WithVersion(lab_.candidate(), AxisOf(AxisId::kLibraries), good));
  }

  const Symptom& symptom_;
  const Lab& lab_;
  const Cause& cause_;
  const Axis& axis_;
  std::vector<Proposal> proposals_;
};

// A failure that no kernel is known to have caused gives no kernel to work on.
bool MayHaveSettings(const Symptom& symptom) {
  const v1::KernelComparison& row = symptom.row();
  return IsSuspect(row) && WhyNoSettings(row).empty() &&
         (!symptom.is_unplaced_failure() || HasFinding(row, FindingKind::kRejectedLaunch));
}

bool NeedsProgram(const Symptom& symptom) { return symptom.needs_run() && !symptom.can_screen(); }

}  // namespace

std::optional<std::vector<Proposal>> ProposeSettings(const Symptom& symptom, const Cause& cause,
                                                     const ListedCode& code,
                                                     v1::Explanation& explanation) {
  Lab& lab = symptom.lab();
  std::vector<Proposal> proposals;
  // Another driver runs the same machine code.
  if (!lab.inquiry().has_settings() || cause.axis->reach == Reach::kRun) return proposals;
  // The inquiry's kernels share their builds, so this finds all that are tried in the same way.
  KernelRows rows;
  for (const int subject : lab.inquiry().subjects()) {
    const Symptom other(lab, subject);
    if (std::ssize(rows) < kMaxListedKernels && MayHaveSettings(other) &&
        NeedsProgram(other) == NeedsProgram(symptom))
      rows.push_back(&lab.inquiry().comparison().kernels(subject));
  }
  const auto own = std::ranges::find(rows, symptom.row().name(), &v1::KernelComparison::name);
  if (own == rows.end()) return proposals;
  const auto builds = SettingBuilds(lab, code, rows, NeedsProgram(symptom)).DistinctFor({*own});
  if (!builds) return std::nullopt;
  if (builds->usable.empty() && builds->failed > 0)
    explanation.set_other_settings(
        fmt::format("No setting for this kernel alone could be built: {}.", builds->reason));
  for (const SettingBuild& build : builds->usable) {
    proposals.push_back(
        {v1::WORKAROUND_KIND_PATCH, DescribeSetting(build.setting), build.variant, build.setting});
  }
  return proposals;
}

std::vector<Proposal> ProposeWorkarounds(const Symptom& symptom, const Cause& cause) {
  return Proposer(symptom, cause).Run();
}

bool IsUnsupported(const Proposal& proposal) {
  return proposal.kind == v1::WORKAROUND_KIND_MIXED_TOOLCHAIN ||
         (proposal.kind == v1::WORKAROUND_KIND_FLAGS && proposal.label.starts_with("-Xcicc"));
}

std::string OptionsOf(const v1::Variant& variant) {
  Strings words;
  for (const Axis& axis : Axes()) {
    const std::string setting = SettingOf(axis, variant);
    // --rev with one revision would compare it with the working tree.
    if (!setting.empty() && axis.id != AxisId::kSource)
      words.insert(words.end(), {axis.option, setting});
  }
  if (variant.ptx_only()) words.emplace_back("--ptx-only");
  return ShellJoin(words);
}

}  // namespace warpwatch
