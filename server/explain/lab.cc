#include "server/explain/lab.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "lib/compare/origins.h"
#include "lib/compare/verdict.h"
#include "lib/patch/setting.h"
#include "lib/suite/no_build.h"
#include "lib/text/version.h"
#include "lib/variants/values.h"
#include "server/jobs/report.h"
#include "server/jobs/variants.h"

namespace warpwatch {
namespace {

constexpr int kQuickRounds = 2;
constexpr int kFullRounds = 10;
constexpr int kScreeningRounds = 4;
constexpr int kWholeRounds = 8;

// Equal for variants that would give the same result in a step of that kind.
std::string KeyOf(v1::Variant variant, v1::Care care) {
  variant.clear_label();
  // RequestFor adds this kind.
  if (variant.settings().empty()) variant.clear_reassembly();
  for (const Axis& axis : Axes()) {
    const bool is_default = axis.follows_toolkit && SettingOf(axis, variant) == variant.toolkit();
    const bool is_unused = axis.id == AxisId::kDriver && care == v1::CARE_BUILD;
    if (is_default || is_unused) variant = WithoutSetting(std::move(variant), axis);
  }
  return variant.SerializeAsString();
}

const char* VerbOf(v1::Care care) {
  switch (care) {
    case v1::CARE_BUILD:
      return "build";
    case v1::CARE_SCREEN:
      return "replay";
    case v1::CARE_CONFIRM:
    case v1::CARE_WHOLE:
      return "confirm";
    case v1::CARE_PROFILE:
      return "profile";
    case v1::CARE_CAPTURE:
      return "capture";
    default:
      return "run";
  }
}

v1::Pass PassOf(v1::Care care) {
  if (care == v1::CARE_SCREEN) return v1::PASS_SCREEN;
  if (care == v1::CARE_PROFILE) return v1::PASS_PROFILE;
  return care == v1::CARE_CAPTURE ? v1::PASS_CAPTURE : v1::PASS_UNSPECIFIED;
}

// The kernels for which a step's result on one variant holds. "" stands for all.
Strings KernelsAnswered(const v1::Focus& focus, std::uint32_t variant) {
  if (focus.pass() == v1::PASS_UNSPECIFIED) return {""};
  Strings names;
  for (const v1::FocusKernel& kernel : focus.kernels()) {
    if (std::ranges::count(kernel.variants(), variant) > 0) names.push_back(kernel.name());
  }
  return names;
}

// With no build, a variant's machine code is found by assembling the PTX that one of the job's
// sides loaded. Null if neither can have the variant's PTX.
const v1::InquirySide* DonorOfPtx(const v1::Inquiry& inquiry, const v1::Variant& variant) {
  // A replay needs the base's PTX, which is also the one in which a wrong output was seen.
  const bool lists_own_code =
      !variant.listed_kernels().empty() &&
      std::ranges::none_of(inquiry.comparison().kernels(), [](const v1::KernelComparison& row) {
        return HasWrongOutput(row) && IsAssembledAtRunTime(row.origin());
      });
  const v1::InquirySide* donor = nullptr;
  for (const v1::InquirySide* side : {&inquiry.base(), &inquiry.candidate()}) {
    const v1::Variant& own = side->variant();
    const bool has_its_ptx = IsNoBuild(side->spec().build()) && side->has_loaded() &&
                             own.revision().snapshot() == variant.revision().snapshot() &&
                             own.environment() == variant.environment();
    const bool is_listed = lists_own_code && own.toolkit() == variant.toolkit();
    if (has_its_ptx && (donor == nullptr || is_listed)) donor = side;
  }
  return donor;
}

std::string SettingWords(const v1::Variant& variant) {
  if (variant.settings().empty()) return "";
  if (variant.reassembly().for_capture()) return "alone";
  const std::string first = DescribeSetting(variant.settings(0));
  const bool all_alike = std::ranges::all_of(
      variant.settings(), [&](const auto& setting) { return DescribeSetting(setting) == first; });
  return fmt::format("with {}{}", first, all_alike ? "" : " and other settings");
}

}  // namespace

bool IsSameVariant(const v1::Variant& a, const v1::Variant& b) {
  return KeyOf(a, v1::CARE_FULL) == KeyOf(b, v1::CARE_FULL);
}

Lab::Lab(const v1::Case& investigation, int inquiry, std::span<const EndedStep> steps,
         double seconds_left)
    : case_(investigation),
      index_(inquiry),
      inquiry_(investigation.inquiries(inquiry)),
      seconds_left_(seconds_left) {
  for (const EndedStep& ended : steps) {
    if (std::cmp_equal(ended.step.inquiry(), inquiry)) Learn(ended);
  }
  v1::Side& side = *over_budget_.comparison.mutable_candidate();
  side.set_state(v1::SIDE_STATE_UNFINISHED);
  side.set_reason("the budget was spent");
  not_measured_ = over_budget_;
  not_measured_.comparison.mutable_candidate()->set_reason("it could not be replayed");
}

void Lab::Learn(const EndedStep& ended) {
  const v1::JobPlan& plan = ended.job.plan;
  const v1::PlannedComparison& planned = plan.comparisons(0);
  const v1::Care care = ended.step.care();
  std::vector<v1::Comparison> comparisons = ComparisonsOf(ended.job, planned);
  std::erase_if(comparisons, [&](const v1::Comparison& comparison) {
    return comparison.base().label() != plan.variants(0).label();
  });
  for (int i = 1; i < plan.variants_size(); ++i) {
    const v1::PlannedBuild& build = plan.builds(static_cast<int>(planned.builds(i)));
    Result& result = results_.emplace_back(
        Result{.comparison = comparisons[i - 1], .spec = &build.spec(), .index = build.variant()});
    if (build.task() != 0) result.build = &ended.job.tasks.at(build.task()).result.build();
    if (!planned.runs().empty())
      result.run = &ended.job.tasks.at(planned.runs(0).task()).result.run();
    const std::string key = KeyOf(plan.variants(i), care);
    // A full run also answers a request for a quick one.
    if (care == v1::CARE_FULL) answers_.emplace(std::tuple(v1::CARE_QUICK, key, ""), &result);
    for (const std::string& kernel : KernelsAnswered(plan.request().effort().focus(), i))
      answers_.emplace(std::tuple(care, key, kernel), &result);
  }
}

const Result* Lab::Try(v1::Variant variant, v1::Care care, const std::string& purpose,
                       const std::vector<v1::FocusKernel>& focus) {
  const std::string key = KeyOf(variant, care);
  const std::string kernel = PassOf(care) == v1::PASS_UNSPECIFIED ? "" : focus.at(0).name();
  if (const auto known = answers_.find({care, key, kernel}); known != answers_.end())
    return known->second;
  if (care != v1::CARE_BUILD && seconds_left_ <= 0) {
    ran_out_ = true;
    return &over_budget_;
  }
  PendingStep& step = pending_[care];
  if (std::ranges::count(step.purposes, purpose) == 0) step.purposes.push_back(purpose);
  const auto is_same = [&](const v1::Variant& pending) { return KeyOf(pending, care) == key; };
  const auto position = std::ranges::find_if(step.variants, is_same) - step.variants.begin();
  if (position == std::ssize(step.variants)) step.variants.push_back(std::move(variant));
  // The step's first variant will be the one that the others are compared with.
  const auto index = static_cast<std::uint32_t>(position + 1);
  for (const v1::FocusKernel& wanted : focus) {
    v1::FocusKernel& focused = step.focus.emplace(wanted.name(), wanted).first->second;
    if (std::ranges::count(focused.variants(), index) == 0) focused.add_variants(index);
  }
  return nullptr;
}

v1::Effort Lab::EffortFor(v1::Care care, const PendingStep& step) const {
  const v1::JobRequest& job = case_.request();
  v1::Effort effort;
  effort.set_budget_seconds(seconds_left_);
  effort.set_most_rounds(care == v1::CARE_QUICK ? kQuickRounds : kFullRounds);
  // A user who asked for whole runs may know that replay misses the change.
  effort.set_method(job.method() == v1::METHOD_PROCESS ? v1::METHOD_PROCESS : v1::METHOD_AUTO);
  effort.set_compare_outputs(job.compare_outputs());
  for (const auto& [name, kernel] : step.focus) *effort.mutable_focus()->add_kernels() = kernel;
  if (care == v1::CARE_WHOLE) {
    effort.set_method(v1::METHOD_PROCESS);
    effort.set_compare_outputs(true);
    effort.set_most_rounds(kWholeRounds);
  } else if (PassOf(care) != v1::PASS_UNSPECIFIED) {
    effort.set_method(v1::METHOD_LAUNCH);
    effort.set_most_rounds(kScreeningRounds);
    // What a screening finds must still be confirmed.
    if (care == v1::CARE_SCREEN) effort.set_budget_seconds(seconds_left_ / 2);
    v1::Focus& focus = *effort.mutable_focus();
    focus.set_pass(PassOf(care));
    focus.set_contest(case_.tune());
    *focus.mutable_guide() = inquiry_.guide();
  }
  return effort;
}

v1::JobRequest Lab::RequestFor(v1::Care care, const PendingStep& step) const {
  const v1::JobRequest& job = case_.request();
  v1::JobRequest request;
  v1::Suite& suite = *request.mutable_suite();
  suite.set_name(job.suite().name());
  // A side that was built from another revision brings its own definition of this build.
  const v1::Build& candidate_build = inquiry_.candidate().spec().build();
  const auto& builds = job.suite().builds();
  const auto build = std::ranges::find(builds, candidate_build.name(), &v1::Build::name);
  *suite.add_builds() = build == builds.end() ? candidate_build : *build;
  request.add_archs(inquiry_.comparison().arch());
  request.set_git_commit(job.git_commit());
  request.set_salt(job.salt());
  request.set_keeps_own_archs(job.keeps_own_archs());
  *request.mutable_environment_files() = job.environment_files();
  request.set_no_run(care == v1::CARE_BUILD);
  if (inquiry_.has_benchmark()) *suite.add_benchmarks() = inquiry_.benchmark();
  if (care != v1::CARE_BUILD) {
    request.add_gpus(inquiry_.comparison().gpu());
    *request.mutable_labels() = job.labels();
    *request.mutable_effort() = EffortFor(care, step);
  }
  std::vector<v1::Variant> sides = {care == v1::CARE_WHOLE ? candidate() : base()};
  sides.insert(sides.end(), step.variants.begin(), step.variants.end());
  for (v1::Variant& side : sides) {
    side.set_label(LabelOf(side));
    const v1::InquirySide* donor = DonorOfPtx(inquiry_, side);
    if (donor != nullptr && side.settings().empty()) *side.mutable_reassembly() = donor->loaded();
  }
  NumberEqualLabels(sides);
  request.mutable_variants()->Assign(sides.begin(), sides.end());
  return request;
}

std::vector<WantedStep> Lab::Wanted() const {
  std::vector<WantedStep> steps;
  for (const auto& [care, pending] : pending_) {
    WantedStep& wanted = steps.emplace_back();
    wanted.request = RequestFor(care, pending);
    Strings labels;
    for (const v1::Variant& variant : pending.variants) labels.push_back(LabelOf(variant));
    if (labels.size() > 3) labels = {Count(labels.size(), "variant")};
    wanted.step.set_inquiry(index_);
    wanted.step.set_care(care);
    wanted.step.set_title(fmt::format("{}, {}: {} {}", inquiry_.comparison().benchmark(),
                                      fmt::join(pending.purposes, " and "), VerbOf(care),
                                      fmt::join(labels, "; ")));
  }
  return steps;
}

std::string Lab::ShortName(const std::string& toolkit) const {
  const bool unique = std::ranges::none_of(case_.toolkits(), [&](const std::string& other) {
    return other != toolkit && ShortVersion(other) == ShortVersion(toolkit);
  });
  return unique ? ShortVersion(toolkit) : toolkit;
}

std::string Lab::MixedName(const std::string& front_end, const std::string& ptxas) const {
  return fmt::format("{}'s front end with {}'s ptxas", ShortName(front_end), ShortName(ptxas));
}

// Empty where the variant's value goes without saying.
std::string Lab::WordsAlong(const Axis& axis, const v1::Variant& variant) const {
  const std::string value = EffectiveValue(axis, variant);
  switch (axis.id) {
    case AxisId::kSource:
      return base().revision().snapshot() == candidate().revision().snapshot() ? "" : value;
    case AxisId::kToolkit: {
      if (!UsesToolkit(inquiry_.base().spec())) return "";
      const std::string ptxas = EffectiveValue(AxisOf(AxisId::kPtxas), variant);
      return ptxas == value ? ShortName(value) : MixedName(value, ptxas);
    }
    case AxisId::kPtxas:
      return "";
    case AxisId::kLibraries:
      return value == variant.toolkit() ? "" : fmt::format("with {}'s libraries", ShortName(value));
    case AxisId::kFlags: {
      Strings flags(variant.flags().begin(), variant.flags().end());
      std::erase_if(flags, [&](const std::string& flag) {
        return std::ranges::count(base().flags(), flag) > 0 &&
               std::ranges::count(candidate().flags(), flag) > 0;
      });
      return ShellJoin(flags);
    }
    case AxisId::kEnvironment:
      return base().environment() == candidate().environment() ? "" : "in " + value;
    default:
      if (value == EffectiveValue(axis, base()) && value == EffectiveValue(axis, candidate()))
        return "";
      return (axis.reach == Reach::kRun ? "on " : "with ") + axis.label_prefix + value;
  }
}

std::string Lab::LabelOf(const v1::Variant& variant) const {
  Strings parts;
  for (const Axis& axis : Axes()) parts.push_back(WordsAlong(axis, variant));
  parts.push_back(SettingWords(variant));
  std::erase(parts, "");
  if (parts.empty()) return "its environment";
  return fmt::to_string(fmt::join(parts, " "));
}

}  // namespace warpwatch
