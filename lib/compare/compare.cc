#include "lib/compare/compare.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "lib/compare/effect.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/findings.h"
#include "lib/compare/kernel_match.h"
#include "lib/compare/known_fault.h"
#include "lib/compare/origins.h"
#include "lib/compare/outputs.h"
#include "lib/compare/pins.h"
#include "lib/compare/risk.h"
#include "lib/compare/sides.h"
#include "lib/compare/timing.h"
#include "lib/compare/uncompared.h"
#include "lib/compare/verdict.h"
#include "lib/suite/no_build.h"

namespace warpwatch {
namespace {

// The verdict that every kernel gets because of the sides' states, such as a failed build. There is
// no value if the kernels can be compared.
std::optional<v1::Verdict> ForcedVerdict(const v1::Comparison& comparison) {
  const v1::Side& base = comparison.base();
  const v1::Side& candidate = comparison.candidate();
  if (!comparison.has_candidate()) return v1::VERDICT_UNSPECIFIED;
  if (HasFinding(comparison, FindingKind::kKnownFault)) return v1::VERDICT_NOT_MEASURED;
  if (candidate.state() == v1::SIDE_STATE_BROKEN) return v1::VERDICT_BROKEN;
  if (base.state() == v1::SIDE_STATE_UNSUPPORTED ||
      candidate.state() == v1::SIDE_STATE_UNSUPPORTED) {
    return v1::VERDICT_UNSUPPORTED;
  }
  if (!Works(base) || base.state() != candidate.state()) return v1::VERDICT_NOT_MEASURED;
  return std::nullopt;
}

// A library's kernel is not compiled by the build, so its resources are known only from the trace.
std::optional<v1::Resources> ResourcesOf(const v1::CompiledKernel* compiled,
                                         const v1::Sample* sample) {
  if (compiled != nullptr) return compiled->resources();
  if (sample == nullptr) return std::nullopt;
  v1::Resources resources;
  resources.set_registers(sample->registers());
  resources.set_shared_bytes(sample->shared_bytes());
  return resources;
}

void CopyTiming(const KernelTiming& kernel, v1::KernelComparison& row) {
  const v1::Timing& timing = kernel.timing;
  if (timing.has_base_seconds()) {
    row.set_base_seconds(timing.base_seconds());
    row.set_base_launches(timing.base_launches());
  }
  if (timing.has_candidate_seconds()) {
    row.set_candidate_seconds(timing.candidate_seconds());
    row.set_candidate_launches(timing.candidate_launches());
  }
  CopyVerdict(timing, row);
  if (timing.has_base_seconds() || timing.has_candidate_seconds()) row.set_method(kernel.method);
  row.mutable_shapes()->Add(kernel.shapes.begin(), kernel.shapes.end());
}

void OverrideVerdict(v1::Verdict verdict, v1::KernelComparison& row) {
  row.set_verdict(verdict);
  for (v1::ShapeComparison& shape : *row.mutable_shapes())
    shape.mutable_timing()->set_verdict(verdict);
}

// Whether two kernels have identical machine code, or no value if that is unknown. Without digests,
// differing resources still prove that the code differs.
std::optional<bool> SameCode(const v1::CompiledKernel* base, const v1::CompiledKernel* candidate) {
  if (base == nullptr || candidate == nullptr) return std::nullopt;
  if (base->code_digest().empty() || candidate->code_digest().empty()) {
    if (FiguresDiffer(base->resources(), candidate->resources())) return false;
    return std::nullopt;
  }
  return base->code_digest() == candidate->code_digest();
}

// Whether the sides have no build, and differ at most in their compilers.
bool DifferOnlyInCompilers(const Evidence& base, const Evidence& candidate,
                           const v1::RunSpec& spec) {
  const auto first = std::ranges::find(spec.variants(), base.index, &v1::RunVariant::index);
  const auto second = std::ranges::find(spec.variants(), candidate.index, &v1::RunVariant::index);
  return first != spec.variants().end() && second != spec.variants().end() &&
         first->must_supply_kernels() && first->source_key() == second->source_key() &&
         first->driver() == second->driver();
}

BenchmarkTiming CompareMatchedTimes(const Evidence& base, const Evidence& candidate,
                                    const KernelMatch& match, const v1::RunSpec& spec) {
  // Identical code can differ in speed on another driver or machine.
  const bool same_conditions =
      base.run == candidate.run && RunOf(base).driver() == RunOf(candidate).driver();
  const bool only_compilers = DifferOnlyInCompilers(base, candidate, spec);
  const auto code_of = [&](const std::string& name) {
    const std::array sides = {match.Find(kBaseSide, name), match.Find(kCandidateSide, name)};
    const auto is_foreign = [](const v1::CompiledKernel* kernel) {
      return kernel == nullptr || kernel->origin() == v1::CODE_ORIGIN_ELSEWHERE;
    };
    const auto is_assembled = [](const v1::CompiledKernel* kernel) {
      return kernel != nullptr && IsAssembledAtRunTime(kernel->origin());
    };
    return KnownCode{
        .is_same = same_conditions && SameCode(sides[0], sides[1]) == true,
        .is_beyond_reach = only_compilers && std::ranges::all_of(sides, is_foreign),
        .may_be_autotuned = only_compilers && std::ranges::any_of(sides, is_assembled)};
  };
  return CompareTimes(match.Timed(kBaseSide), match.Timed(kCandidateSide), spec, code_of);
}

// The finding on a source that nvcc failed to compile for the candidate alone; null if there is
// none.
const v1::Finding* NewFailedCall(const v1::BuildResult& base, const v1::BuildResult& candidate) {
  for (const v1::Finding& finding : candidate.findings()) {
    if (KindOf(finding) == FindingKind::kFailedBuild &&
        std::ranges::count(base.findings(), finding.sources(), &v1::Finding::sources) == 0)
      return &finding;
  }
  return nullptr;
}

// Fills in a comparison's rows and its overall verdict.
class Comparer {
 public:
  Comparer(const Evidence& base, const Evidence& candidate, const v1::RunSpec& spec,
           const std::set<std::string>& unreached_kernels, v1::Comparison& comparison)
      : benchmark_(spec.benchmark()),
        builds_{base.build, candidate.build},
        same_source_(base.spec->snapshot() == candidate.spec->snapshot()),
        match_(base, candidate, spec.benchmark()),
        timing_(CompareMatchedTimes(base, candidate, match_, spec)),
        outputs_(JudgeOutputs(base, candidate, match_, spec)),
        unreached_kernels_(unreached_kernels),
        comparison_(comparison),
        forced_(ForcedVerdict(comparison)) {
    for (const v1::RejectedLaunch& launch : RunOf(candidate).rejected_launches()) {
      rejected_.emplace(match_.NameOf(kCandidateSide, launch.mangled_name()), &launch);
    }
  }

  const BenchmarkTiming& timing() const { return timing_; }

  void Run() {
    // A reassembly has only a few of the program's kernels, and has not removed the others.
    const bool is_partial = builds_[kCandidateSide]->reassembled();
    for (const std::string& name : match_.names()) {
      if (is_partial && match_.Find(kCandidateSide, name) == nullptr) continue;
      if (match_.IsIncluded(name) && HasFigures(name)) *comparison_.add_kernels() = Row(name);
    }
    for (const v1::KernelComparison& metric : timing_.metrics) {
      v1::KernelComparison& row = *comparison_.add_kernels();
      row = metric;
      row.set_arch(comparison_.arch());
      row.set_verdict(VerdictOfWholeRun(metric.verdict()));
    }
    auto& rows = *comparison_.mutable_kernels();
    SortWorstFirst(rows);
    v1::Verdict worst = rows.empty() ? v1::VERDICT_NOT_MEASURED : rows[0].verdict();
    if (!timing_.kernels.empty()) {
      *comparison_.mutable_gpu_time() = timing_.total;
      comparison_.mutable_gpu_time()->set_verdict(VerdictOfWholeRun(timing_.total.verdict()));
      worst = WorseOf(worst, comparison_.gpu_time().verdict());
    }
    if (!forced_ && !timing_.other_work.empty()) NoteOtherWork(timing_.other_work, comparison_);
    comparison_.set_verdict(forced_.value_or(worst));
    CountUncompared();
    CountObstacles();
    const bool nothing_timed = timing_.kernels.empty() && timing_.metrics.empty();
    const bool nothing_compared = timed() ? nothing_timed : rows.empty();
    if (Works(comparison_.base()) && nothing_compared)
      *comparison_.add_findings() = MakeFinding(FindingKind::kNoKernels, WhyNoKernels());
  }

 private:
  // The rows must be complete.
  void CountUncompared() {
    CountUncomparedRows(comparison_);
    const UncomparedReason why_no_figures =
        WhySidesWereNotCompared(comparison_).value_or(UncomparedReason::kUntimed);
    std::set<std::string> accounted;
    for (const std::string& name : match_.names()) {
      accounted.insert({WithoutFile(name), WithoutFile(match_.BaseNameOf(name))});
      if (!match_.IsIncluded(name)) {
        AddUncompared(MakeUncompared(UncomparedReason::kExcluded, {name}), comparison_);
      } else if (!HasFigures(name)) {
        AddUncompared(MakeUncompared(why_no_figures, {name}), comparison_);
      }
    }
    for (const v1::BuildResult* build : builds_) {
      for (v1::Uncompared group : build->left_out()) {
        for (const std::string& name : std::exchange(*group.mutable_kernels(), {})) {
          if (accounted.insert(WithoutFile(name)).second) group.add_kernels(name);
        }
        AddUncompared(group, comparison_);
      }
    }
  }

  void CountObstacles() {
    if (!timed() || comparison_.candidate().state() != v1::SIDE_STATE_TIMED) return;
    for (const auto& [name, kernel] : timing_.kernels) {
      if (kernel.obstacle && !IsForeign(name))
        AddToGroup(*kernel.obstacle, name, *comparison_.mutable_not_replayed());
    }
    for (const auto& [name, output] : outputs_) {
      if (output.obstacle && !IsForeign(name))
        AddToGroup(*output.obstacle, name, *comparison_.mutable_outputs_uncompared());
    }
  }

  // Returns whether the output shows that the candidate broke the kernel.
  bool AddOutput(v1::KernelComparison& row) const {
    const auto found = outputs_.find(row.name());
    if (found == outputs_.end() || found->second.obstacle) return false;
    const KernelOutput& output = found->second;
    *row.mutable_output() = output.comparison;
    if (output.finding) *row.add_findings() = *output.finding;
    return output.is_broken;
  }

  bool timed() const { return comparison_.base().state() == v1::SIDE_STATE_TIMED; }
  bool has_no_build() const { return builds_[kBaseSide]->is_no_build(); }

  // Whether the loaded code proves that the variant did not supply the kernel. It is then counted
  // as not compared, whatever its times.
  bool IsForeign(const std::string& name) const {
    return has_no_build() && unreached_kernels_.contains(name);
  }

  // The verdict on a metric or on the total time. "Same" means nothing if the variant reached none
  // of the kernels, whereas a change is real whatever its cause.
  v1::Verdict VerdictOfWholeRun(v1::Verdict measured) const {
    if (forced_) return *forced_;
    const auto is_unreached = [&](const auto& kernel) {
      return unreached_kernels_.contains(kernel.first);
    };
    const bool reached_none =
        !timing_.kernels.empty() && std::ranges::all_of(timing_.kernels, is_unreached);
    return reached_none && measured == v1::VERDICT_SAME ? v1::VERDICT_NOT_MEASURED : measured;
  }

  // A kernel has none if no side compiled it, and no process that counts launched it.
  bool HasFigures(const std::string& name) const {
    return timing_.kernels.contains(name) || match_.Find(kBaseSide, name) != nullptr ||
           match_.Find(kCandidateSide, name) != nullptr;
  }

  const char* WhyNoKernels() const {
    if (!benchmark_.include_kernels().empty() || !benchmark_.exclude_kernels().empty())
      return "kernels.include and kernels.exclude leave no kernel to compare";
    if (timed() && benchmark_.has_quick())
      return "no kernel was launched in the part of the program that a quick run was to measure";
    if (timed()) return "the program ended without launching a kernel";
    if (has_no_build()) return kWhyNoBuildNeedsGpu;
    if (comparison_.base().ptx_only())
      return "it is PTX alone, which has no figures until a driver compiles it";
    if (!comparison_.uncompared().empty()) return "none of its kernels has figures to compare";
    return "it has no kernels; a template must be instantiated to count";
  }

  v1::KernelComparison Row(const std::string& name) {
    const auto found = timing_.kernels.find(name);
    const bool launched = found != timing_.kernels.end();
    const KernelTiming never_launched;
    const KernelTiming& kernel = launched ? found->second : never_launched;
    KernelSide base{match_.Find(kBaseSide, name)};
    if (kernel.base_sample != nullptr) base.shape = &kernel.base_sample->shape();
    // A candidate that never launched the kernel is judged at the base's launch shape.
    KernelSide candidate{match_.Find(kCandidateSide, name), base.shape};
    if (kernel.candidate_sample != nullptr) candidate.shape = &kernel.candidate_sample->shape();
    v1::KernelComparison row;
    row.set_name(name);
    row.set_arch(comparison_.arch());
    if (auto known = ResourcesOf(base.compiled, kernel.base_sample)) *row.mutable_base() = *known;
    if (auto known = ResourcesOf(candidate.compiled, kernel.candidate_sample)) {
      *row.mutable_candidate() = *known;
    }
    if (const auto same = SameCode(base.compiled, candidate.compiled)) row.set_same_code(*same);
    if (base.compiled != nullptr) row.set_base_code_digest(base.compiled->code_digest());
    if (candidate.compiled != nullptr) row.set_code_digest(candidate.compiled->code_digest());
    for (const v1::CompiledKernel* compiled : {base.compiled, candidate.compiled}) {
      if (compiled != nullptr) row.set_origin(compiled->origin());
    }
    if (same_source_ && AreOtherSpecialisations(base.compiled, candidate.compiled)) {
      const bool same_packages =
          comparison_.base().environment() == comparison_.candidate().environment();
      AddFinding(
          row, FindingKind::kSpecialisation, "{}",
          same_packages
              ? "the sides ran different specialisations of it, as when an autotuner chooses "
                "differently"
              : "its PTX differs, because of the environment's compiler or an autotuner's choice");
    }
    CompareResources(base, candidate, comparison_.environment().gpu().multiprocessors(), row);
    CopyTiming(kernel, row);
    CompareLaunches(kernel, row);
    if (match_.BaseNameOf(name) != name) SetBaseName(match_.BaseNameOf(name), row);
    const v1::Finding* failed_call = NewFailedCall(*builds_[kBaseSide], *builds_[kCandidateSide]);
    const bool wrong_output = AddOutput(row);
    if (forced_) {
      OverrideVerdict(*forced_, row);
    } else if (wrong_output) {
      OverrideVerdict(v1::VERDICT_BROKEN, row);
    } else if (failed_call != nullptr && !row.has_candidate()) {
      OverrideVerdict(v1::VERDICT_BROKEN, row);
      AddFinding(row, FindingKind::kBroken, "it is missing, and {}", failed_call->text());
    } else if (IsForeign(name)) {
      OverrideVerdict(v1::VERDICT_NOT_MEASURED, row);
      row.set_origin(v1::CODE_ORIGIN_ELSEWHERE);
      row.clear_findings();
      AddFinding(row, FindingKind::kNoEffect, "the variant did not supply this kernel");
    } else if (unreached_kernels_.contains(name) && row.verdict() == v1::VERDICT_SAME) {
      OverrideVerdict(v1::VERDICT_NOT_MEASURED, row);
      AddFinding(row, FindingKind::kNoEffect,
                 "neither build supplied this kernel, so its time says nothing about the variant");
    } else if (timed()) {
      row.set_verdict(launched ? kernel.timing.verdict() : v1::VERDICT_NOT_MEASURED);
    } else {
      row.set_verdict(CompileOnlyVerdict(row));
      GradeRisk(row);
    }
    if (forced_ == v1::VERDICT_BROKEN) AttributeFailure(row, launched);
    return row;
  }

  // Whether another kernel's output is wrong, and this one's is as good as the base's.
  bool IsCleared(const v1::KernelComparison& row) const {
    const v1::OutputState state = row.output().state();
    return (state == v1::OUTPUT_STATE_IDENTICAL || state == v1::OUTPUT_STATE_ROUNDING) &&
           std::ranges::any_of(outputs_, [](const auto& other) { return other.second.is_broken; });
  }

  // A rejected launch breaks only its own kernel. Any other failure breaks every kernel that the
  // program launches, unless replay clears it.
  void AttributeFailure(v1::KernelComparison& row, bool launched) const {
    const auto rejected = rejected_.find(row.name());
    const bool rejections_are_named = !rejected_.empty() && !rejected_.contains(kUnnamedLaunch);
    if (rejected != rejected_.end()) {
      *row.add_findings() = MakeFinding(FindingKind::kRejectedLaunch,
                                        DescribeRejection(*rejected->second, row.candidate()));
    } else if (rejections_are_named || (timed() && !launched) || IsCleared(row)) {
      row.set_verdict(v1::VERDICT_NOT_MEASURED);
    } else {
      *row.add_findings() = MakeFinding(FindingKind::kBroken, comparison_.candidate().reason());
    }
  }

  const v1::Benchmark& benchmark_;
  const std::array<const v1::BuildResult*, 2> builds_;
  const bool same_source_;
  const KernelMatch match_;
  const BenchmarkTiming timing_;
  const std::map<std::string, KernelOutput> outputs_;
  const std::set<std::string>& unreached_kernels_;
  v1::Comparison& comparison_;
  std::optional<v1::Verdict> forced_;
  std::map<std::string, const v1::RejectedLaunch*> rejected_;
};

}  // namespace

v1::Comparison Compare(const Evidence& base, const Evidence* candidate, const v1::RunSpec& spec) {
  v1::Comparison comparison;
  comparison.set_rule_version(kRuleVersion);
  comparison.set_threshold(ThresholdOf(spec.benchmark()));
  comparison.set_arch(base.spec->arch());
  if (base.run != nullptr) *comparison.mutable_environment() = base.run->environment();
  Evidence second = candidate != nullptr ? *candidate : Evidence();
  const VariantEffect effect = EffectOf(base, second, spec.benchmark());
  if (effect.is_none) {
    second.side.set_state(v1::SIDE_STATE_UNSUPPORTED);
    second.side.set_reason("the variant did not take effect");
  }
  DescribeSides(base, candidate != nullptr ? &second : nullptr, comparison);
  comparison.mutable_findings()->Add(effect.findings.begin(), effect.findings.end());
  NoteSharedKnownFault(spec.benchmark().check(), comparison);
  Comparer comparer(base, second, spec, effect.unreached_kernels, comparison);
  comparer.Run();
  AddPinFindings(base, second, comparison);
  if (base.run != nullptr) AddCostOfMore(base, comparer.timing().effort_needed, comparison);
  return comparison;
}

Doubts DoubtsBetween(const Evidence& base, const Evidence& candidate, const v1::RunSpec& spec) {
  const KernelMatch match(base, candidate, spec.benchmark());
  return CompareMatchedTimes(base, candidate, match, spec).doubts;
}

}  // namespace warpwatch
