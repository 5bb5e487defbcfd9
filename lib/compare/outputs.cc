#include "lib/compare/outputs.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/findings.h"
#include "lib/formats/element_types.h"

namespace warpwatch {
namespace {

using OutputDifferences = google::protobuf::RepeatedPtrField<v1::OutputDifference>;

// A relative error is far beyond rounding if it exceeds this, and several times the type's limit.
constexpr double kMinGrossError = 0.1;
constexpr double kGrossErrorOverRounding = 8;

// Null unless the elements are known to be floating-point numbers.
const ElementType* FloatTypeOf(const v1::OutputDifference& difference) {
  const ElementType* type = FindElementType(difference.type());
  return type != nullptr && type->significand_bits > 0 ? type : nullptr;
}

// Rounding explains nothing in a kernel without floating-point arithmetic.
const v1::OutputDifference* BeyondRounding(const OutputDifferences& differences,
                                           const v1::ReplayedLaunch& launch) {
  const auto found = std::ranges::find_if(differences, [&](const v1::OutputDifference& difference) {
    const ElementType* type = FloatTypeOf(difference);
    return !launch.floating_point() || type == nullptr || difference.partial() ||
           difference.largest_error() > type->RoundingLimit();
  });
  return found == differences.end() ? nullptr : &*found;
}

bool Convicts(const v1::OutputDifference& difference, const v1::ReplayedLaunch& launch) {
  if (difference.elements() == 0) return false;
  // Data of unknown type may be a struct, whose padding a copy through local memory leaves unset.
  if (!launch.floating_point()) return !difference.type().empty() || !launch.uses_local_memory();
  const ElementType* type = FloatTypeOf(difference);
  return type != nullptr &&
         difference.largest_error() >=
             std::max(kMinGrossError, kGrossErrorOverRounding * type->RoundingLimit());
}

// The difference from the referees that shows one of the pair's builds to be wrong, or null.
const v1::OutputDifference* ProofAgainst(const v1::ReplayedBuild& build,
                                         const PairedLaunch& paired) {
  for (const v1::ReplayedBuild* either : {paired.host, paired.other}) {
    if (!either->refereed() || !either->referees_agree() || either->unrepeatable()) return nullptr;
  }
  for (const v1::OutputDifference& difference : build.referee_differences()) {
    if (Convicts(difference, *paired.launch)) return &difference;
  }
  return nullptr;
}

bool MatchesReferee(const v1::ReplayedBuild& build, const v1::ReplayedLaunch& launch) {
  return build.refereed() && BeyondRounding(build.referee_differences(), launch) == nullptr;
}

std::string PlaceOf(const v1::OutputDifference& difference) {
  if (!difference.global().empty()) return ReadableName(difference.global());
  if (difference.argument() == 0) return "memory that no argument points to";
  return fmt::format("argument {}", difference.argument());
}

// "in 12 i32 elements of argument 4: [2] is -5 and not 17, …". If `swapped`, the value and the
// expected one change places.
std::string DescribeElements(const v1::OutputDifference& difference, bool swapped = false) {
  if (difference.elements() == 0)
    return fmt::format("in {}, which there was no room to examine", PlaceOf(difference));
  Strings examples;
  for (const v1::ElementDifference& element : difference.first()) {
    examples.push_back(fmt::format("[{}] is {} and not {}", element.index(),
                                   swapped ? element.expected() : element.value(),
                                   swapped ? element.value() : element.expected()));
  }
  const std::string noun = difference.type().empty() ? "byte" : difference.type() + " element";
  return fmt::format("in {}{} of {}: {}", difference.partial() ? "at least " : "",
                     Count(difference.elements(), noun), PlaceOf(difference),
                     fmt::join(examples, ", "));
}

std::string DescribeRounding(const OutputDifferences& differences) {
  const v1::OutputDifference& worst =
      *std::ranges::max_element(differences, {}, &v1::OutputDifference::largest_error);
  return fmt::format("by a relative error of up to {:.1e}, in {}", worst.largest_error(),
                     PlaceOf(worst));
}

// Judges the outputs of one launch.
class LaunchJudge {
 public:
  LaunchJudge(const PairedLaunch& paired, bool names_shape, bool base_is_host,
              const std::array<std::string, 2>& labels)
      : paired_(paired),
        launch_(*paired.launch),
        base_is_host_(base_is_host),
        base_(base_is_host ? *paired.host : *paired.other),
        candidate_(base_is_host ? *paired.other : *paired.host),
        labels_(labels),
        which_(fmt::format("launch {}", launch_.ordinal() + 1)) {
    if (names_shape) which_ += " at " + DescribeShape(paired.sample->shape());
  }

  KernelOutput Run() && {
    const OutputDifferences& between_sides = paired_.other->differences();
    for (const v1::OutputDifference& difference : between_sides) {
      if (FloatTypeOf(difference) == nullptr) continue;
      output_.comparison.set_largest_error(
          std::max(output_.comparison.largest_error(), difference.largest_error()));
    }
    output_.comparison.set_confirmed(MatchesReferee(base_, launch_) &&
                                     MatchesReferee(candidate_, launch_));
    const v1::OutputDifference* beyond_rounding = BeyondRounding(between_sides, launch_);
    if (ProofAgainst(base_, paired_) != nullptr || ProofAgainst(candidate_, paired_) != nullptr) {
      ReportWrong();
    } else if (const v1::OutputDifference* own =
                   BeyondRounding(launch_.control_differences(), launch_)) {
      Report(
          v1::OUTPUT_STATE_UNREPEATABLE, FindingKind::kOutputDiffers,
          fmt::format("its output cannot be compared: with {} alone, {} gives another result "
                      "each time in {}",
                      labels_[base_is_host_ ? kBaseSide : kCandidateSide], which_, PlaceOf(*own)));
    } else if (beyond_rounding != nullptr) {
      ReportDifference(*beyond_rounding);
    } else if (between_sides.empty() && launch_.control_differences().empty() &&
               (base_.unrepeatable() || candidate_.unrepeatable())) {
      Report(v1::OUTPUT_STATE_UNREPEATABLE, FindingKind::kOutputDiffers,
             fmt::format("its output cannot be compared: with {} alone, {} does not always give "
                         "the same result",
                         labels_[base_.unrepeatable() ? kBaseSide : kCandidateSide], which_));
    } else if (!launch_.control_differences().empty()) {
      Report(v1::OUTPUT_STATE_UNREPEATABLE, FindingKind::kRounding,
             "even one build rounds differently each time, " +
                 DescribeRounding(launch_.control_differences()));
    } else if (!between_sides.empty()) {
      Report(v1::OUTPUT_STATE_ROUNDING, FindingKind::kRounding,
             "the sides round differently, " + DescribeRounding(between_sides));
    } else {
      output_.comparison.set_state(v1::OUTPUT_STATE_IDENTICAL);
    }
    return std::move(output_);
  }

 private:
  void Report(v1::OutputState state, FindingKind kind, const std::string& text) {
    output_.comparison.set_state(state);
    output_.finding = MakeFinding(kind, text);
  }

  void ReportWrong() {
    const v1::OutputDifference* against_base = ProofAgainst(base_, paired_);
    const v1::OutputDifference* against_candidate = ProofAgainst(candidate_, paired_);
    output_.comparison.set_base_wrong(against_base != nullptr);
    output_.comparison.set_candidate_wrong(against_candidate != nullptr);
    output_.is_broken = against_candidate != nullptr && MatchesReferee(base_, launch_);
    Strings accused;
    if (against_base != nullptr) accused.push_back(labels_[kBaseSide]);
    if (against_candidate != nullptr) accused.push_back(labels_[kCandidateSide]);
    Report(
        v1::OUTPUT_STATE_WRONG, FindingKind::kWrongOutput,
        fmt::format(
            "its output is wrong with {}{}, by both sides' unoptimised builds. After {}, "
            "it is wrong {}",
            accused.size() > 1 ? "both " : "", fmt::join(accused, " and "), which_,
            DescribeElements(against_candidate != nullptr ? *against_candidate : *against_base)));
  }

  void ReportDifference(const v1::OutputDifference& difference) {
    const std::string elements = DescribeElements(difference, /*swapped=*/!base_is_host_);
    if (base_.unrepeatable() || candidate_.unrepeatable()) {
      const int side = candidate_.unrepeatable() ? kCandidateSide : kBaseSide;
      Report(v1::OUTPUT_STATE_DIFFERENT, FindingKind::kOutputDiffers,
             fmt::format("{} does not repeat its own output. After {}, {}'s differs from {}'s {}",
                         labels_[side], which_, labels_[kCandidateSide], labels_[kBaseSide],
                         elements));
      return;
    }
    Report(
        v1::OUTPUT_STATE_DIFFERENT, FindingKind::kOutputDiffers,
        fmt::format("its output differs for an unknown reason. After {}, {}'s differs from {}'s {}",
                    which_, labels_[kCandidateSide], labels_[kBaseSide], elements));
  }

  const PairedLaunch& paired_;
  const v1::ReplayedLaunch& launch_;
  const bool base_is_host_;
  const v1::ReplayedBuild& base_;
  const v1::ReplayedBuild& candidate_;
  const std::array<std::string, 2>& labels_;
  std::string which_;
  KernelOutput output_;
};

auto SeverityOf(const KernelOutput& output) {
  const bool differs = output.finding && KindOf(*output.finding) == FindingKind::kOutputDiffers;
  // Between two launches that both differ by more than rounding, the earlier one is shown.
  const double rounding_error = differs ? 0 : output.comparison.largest_error();
  // A base that is wrong in any launch is not a right one, so that launch comes first.
  return std::tuple(output.comparison.base_wrong(), output.comparison.candidate_wrong(),
                    output.is_broken, output.comparison.state(), differs, rounding_error);
}

// Whether the obstacle casts doubt on the launches that were compared before it was met.
bool OutweighsAgreement(Obstacle obstacle) {
  return obstacle == Obstacle::kFault || obstacle == Obstacle::kHang ||
         obstacle == Obstacle::kRejected || obstacle == Obstacle::kSharedName ||
         obstacle == Obstacle::kOtherSpecialisation;
}

KernelOutput JudgeKernelOutput(const std::string& name, const KernelReplays& kernel,
                               bool base_is_host, const std::array<std::string, 2>& labels) {
  KernelOutput worst{kernel.obstacle.value_or(Obstacle::kNotReached)};
  int launches = 0;
  for (const PairedLaunch& paired : kernel.launches) {
    if (!paired.launch->compared_outputs()) continue;
    if (const auto obstacle = WhyNotInterchangeable(name, paired)) return {obstacle};
    if (!paired.launch->changed_memory()) {
      if (launches == 0) worst.obstacle = Obstacle::kNoChange;
      continue;
    }
    KernelOutput output = LaunchJudge(paired, kernel.shapes > 1, base_is_host, labels).Run();
    if (launches++ == 0 || SeverityOf(output) > SeverityOf(worst)) worst = std::move(output);
  }
  if (kernel.obstacle && OutweighsAgreement(*kernel.obstacle) &&
      worst.comparison.state() <= v1::OUTPUT_STATE_ROUNDING)
    return {kernel.obstacle};
  worst.comparison.set_launches(launches);
  return worst;
}

// If the job asked for replay, each of the base's kernels is given the obstacle.
std::map<std::string, KernelOutput> WithoutReplay(const Evidence& base, const Evidence& candidate,
                                                  const KernelMatch& match, const v1::RunSpec& spec,
                                                  Obstacle obstacle) {
  const v1::Method method = spec.effort().method();
  if ((method != v1::METHOD_AUTO && method != v1::METHOD_LAUNCH) ||
      base.side.state() != v1::SIDE_STATE_TIMED || candidate.side.state() != v1::SIDE_STATE_TIMED)
    return {};
  std::map<std::string, KernelOutput> outputs;
  for (const v1::ProcessRecord& process : base.run->processes()) {
    if (process.variant() != base.index || !process.discard_reason().empty()) continue;
    for (const v1::Sample& sample : process.samples()) {
      if (std::cmp_greater_equal(sample.kernel(), base.run->kernel_names_size())) continue;
      const std::string& mangled = base.run->kernel_names(static_cast<int>(sample.kernel()));
      outputs[match.Timed(kBaseSide).name_of(mangled)] = {obstacle};
    }
    break;
  }
  outputs.erase("");
  return outputs;
}

}  // namespace

bool CanBeRefereed(const v1::CatalogKernel& kernel) {
  // A toolkit's own kernels are not the same source in every toolkit.
  return kernel.obstacle().empty() && !kernel.free_rounding() && !kernel.depends_on_timing() &&
         !kernel.reads_unset_registers() && !kernel.may_race_within_warp() &&
         !IsToolkitKernel(ReadableName(kernel.mangled_name()));
}

std::optional<Obstacle> WhyNotInterchangeable(const std::string& name, const PairedLaunch& paired) {
  const v1::ReplayedLaunch& launch = *paired.launch;
  // CUB lays out its scratch memory differently between toolkits.
  if (IsToolkitKernel(name) && BeyondRounding(paired.other->differences(), launch) != nullptr)
    return Obstacle::kUnlikeToolkitKernel;
  const bool repeats = launch.control_differences().empty() && !paired.host->unrepeatable();
  if (repeats && BeyondRounding(paired.host->differences(), launch) != nullptr)
    return Obstacle::kUnlikeControl;
  return std::nullopt;
}

std::map<std::string, KernelOutput> JudgeOutputs(const Evidence& base, const Evidence& candidate,
                                                 const KernelMatch& match,
                                                 const v1::RunSpec& spec) {
  if (base.run == nullptr || candidate.run == nullptr || spec.benchmark().ignore_outputs())
    return {};
  const v1::RunResult& run = *base.run;
  if (base.run != candidate.run)
    return WithoutReplay(base, candidate, match, spec, Obstacle::kOtherDriver);
  if (run.method() == v1::METHOD_UNSPECIFIED)
    return WithoutReplay(base, candidate, match, spec, Obstacle::kOldWorker);
  const bool base_is_host = HostOf(run) != candidate.index;
  const int host_side = base_is_host ? kBaseSide : kCandidateSide;
  const auto kernels = PairLaunches(run, base_is_host ? candidate.index : base.index,
                                    match.Timed(host_side).name_of);
  const std::array<std::string, 2> labels = {base.side.label(), candidate.side.label()};
  std::map<std::string, KernelOutput> outputs;
  for (const auto& [name, kernel] : kernels) {
    // With whole runs, only the kernels whose code differs are to be compared.
    if (run.method() == v1::METHOD_PROCESS && kernel.launches.empty() && !kernel.obstacle) continue;
    const bool has_host = !base_is_host || HostOf(run) == base.index;
    outputs[name] = has_host ? JudgeKernelOutput(name, kernel, base_is_host, labels)
                             : KernelOutput{Obstacle::kOtherHost};
  }
  return outputs;
}

}  // namespace warpwatch
