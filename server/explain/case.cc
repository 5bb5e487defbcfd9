#include "server/explain/case.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "lib/compare/risk.h"
#include "lib/compare/selection.h"
#include "lib/compare/verdict.h"
#include "lib/report/summary.h"
#include "lib/suite/no_build.h"
#include "lib/text/version.h"
#include "lib/toolkit/options.h"
#include "lib/variants/values.h"
#include "server/explain/means.h"
#include "server/explain/symptom.h"
#include "server/explain/tuning_choice.h"
#include "server/jobs/catalog.h"
#include "server/jobs/report.h"

namespace warpwatch {
namespace {

constexpr double kDefaultBudgetSeconds = 600;
constexpr std::size_t kMaxSubjects = 50;

Strings DriversFor(const std::string& model, const v1::JobRequest& request, const Fleet& fleet) {
  Versions drivers;
  for (const v1::Worker& worker : fleet) {
    const v1::Inventory& inventory = worker.inventory();
    const auto gpu = std::ranges::find(inventory.gpus(), model, &v1::Gpu::model);
    if (!worker.online() || gpu == inventory.gpus().end() ||
        !Satisfies(RunOffers(inventory, *gpu), SelectorNeeds(request)))
      continue;
    std::ranges::copy(DriversOf(inventory), std::inserter(drivers, drivers.end()));
  }
  return {drivers.begin(), drivers.end()};
}

std::vector<int> SubjectsOf(const v1::Comparison& comparison, const std::string& text) {
  std::vector<int> subjects;
  for (int i = 0; i < comparison.kernels_size(); ++i) {
    const v1::KernelComparison& row = comparison.kernels(i);
    if (text.empty() ? IsSuspect(row) : NameHas(row, text)) subjects.push_back(i);
  }
  if (!text.empty()) return subjects;
  // A failure marks every kernel as broken, but one whose code is unchanged is not the cause.
  const auto unchanged = [&](int i) {
    return comparison.kernels(i).same_code() || comparison.kernels(i).has_metric();
  };
  if (comparison.candidate().state() == v1::SIDE_STATE_BROKEN &&
      !std::ranges::all_of(subjects, unchanged))
    std::erase_if(subjects, unchanged);
  // A library may launch different kernels in each version, so that only the total shows the
  // change.
  const bool kernel_explains =
      std::ranges::any_of(subjects, [&](int i) { return !comparison.kernels(i).has_metric(); });
  if (!kernel_explains && (comparison.verdict() == v1::VERDICT_BROKEN ||
                           comparison.gpu_time().verdict() == v1::VERDICT_SLOWER)) {
    subjects.insert(subjects.begin(), kWholeBenchmark);
  }
  return subjects;
}

void DescribeSide(const StoredJob& job, const v1::PlannedComparison& planned, const v1::Side& side,
                  v1::InquirySide& described) {
  const auto& variants = job.plan.variants();
  const auto place = static_cast<int>(
      std::ranges::find(variants, side.label(), &v1::Variant::label) - variants.begin());
  const v1::PlannedBuild& build = job.plan.builds(static_cast<int>(planned.builds(place)));
  *described.mutable_variant() = variants[place];
  // The investigation's runs use exactly the driver that the job's run had.
  if (!side.driver().empty() || planned.runs().empty())
    described.mutable_variant()->set_driver(side.driver());
  *described.mutable_spec() = build.spec();
  if (build.task() != 0)
    described.set_artifact(job.tasks.at(build.task()).result.build().artifact());
  for (const v1::PlannedRun& run : planned.runs()) {
    const v1::RunResult& result = job.tasks.at(run.task()).result.run();
    if (result.artifact().empty() ||
        std::ranges::count(result.variants(), build.variant(), &v1::VariantRun::index) == 0)
      continue;
    described.mutable_loaded()->set_artifact(result.artifact());
    described.mutable_loaded()->set_folder(fmt::format("{}/loaded", build.variant()));
  }
}

// Whether an online worker's toolkit of that version accepts that version of GCC.
bool Accepts(const Fleet& fleet, const std::string& toolkit_version, const std::string& gcc) {
  const auto is_wanted = [&](const v1::HostCompiler& compiler) {
    return GccVersion(compiler.name()) == gcc;
  };
  for (const v1::Worker& worker : fleet) {
    for (const v1::Toolkit& toolkit : worker.inventory().toolkits()) {
      if (worker.online() && toolkit.version() == toolkit_version &&
          std::ranges::any_of(toolkit.host_compilers(), is_wanted))
        return true;
    }
  }
  return false;
}

// The job's variants leave some values open, or name them loosely. An investigation changes one
// axis at a time, so it makes these exact, lest changing the toolkit change them too.
void PinSettings(const Fleet& fleet, v1::Inquiry& inquiry) {
  v1::Variant& base = *inquiry.mutable_base()->mutable_variant();
  v1::Variant& candidate = *inquiry.mutable_candidate()->mutable_variant();
  const auto pin = [&](const Axis& axis, const std::string& from, const std::string& to) {
    base = WithVersion(base, axis, from);
    candidate = WithVersion(candidate, axis, to);
  };
  for (const Axis& axis : Axes()) {
    if (!axis.follows_toolkit) continue;
    const std::string from = EffectiveValue(axis, base);
    const std::string to = EffectiveValue(axis, candidate);
    if (from == base.toolkit() && to == candidate.toolkit()) {
      pin(axis, "", "");
    } else {
      pin(axis, from, to);
    }
  }
  const std::string from = GccVersion(inquiry.base().spec().host_compiler());
  const std::string to = GccVersion(inquiry.candidate().spec().host_compiler());
  if (!base.host_compiler().empty() || !candidate.host_compiler().empty()) {
    pin(AxisOf(AxisId::kHostCompiler), from, to);
    return;
  }
  // The farm chose the host compilers. Pinning them is of use only if both sides can still be
  // built, and one of them also with the other's GCC, which tells the GCC from the toolkit.
  const bool repeatable =
      Accepts(fleet, base.toolkit(), from) && Accepts(fleet, candidate.toolkit(), to);
  const bool separable =
      Accepts(fleet, base.toolkit(), to) || Accepts(fleet, candidate.toolkit(), from);
  if (from == to || !repeatable || !separable) return;
  pin(AxisOf(AxisId::kHostCompiler), from, to);
  base.set_host_compiler_for_nvcc_only(true);
  candidate.set_host_compiler_for_nvcc_only(true);
}

// What is compiled at run time cannot be explained without running.
absl::Status NoteRunTimeCode(const StoredJob& job, v1::Case& investigation) {
  std::set<std::string> benchmarks;
  for (const v1::PlannedComparison& planned : job.plan.comparisons()) {
    for (const v1::PlannedRun& run : planned.runs()) {
      if (std::ranges::any_of(run.spec().variants(), &v1::RunVariant::has_jit))
        benchmarks.insert(planned.benchmark());
    }
  }
  if (benchmarks.empty()) return absl::OkStatus();
  const std::string text = fmt::format(
      "the kernels that {} compiled at run time can be explained only on a GPU, and without "
      "--no-run",
      fmt::join(benchmarks, ", "));
  if (std::ranges::all_of(job.plan.request().suite().builds(), IsNoBuild))
    return Error(absl::StatusCode::kFailedPrecondition, "{}", text);
  investigation.add_notes(fmt::format("Note that {}.", text));
  return absl::OkStatus();
}

// Makes the plan a compile-only one, with one comparison for each build.
void DropRuns(v1::JobPlan& plan) {
  std::set<std::uint32_t> builds;
  for (v1::PlannedComparison& planned : std::exchange(*plan.mutable_comparisons(), {})) {
    planned.clear_runs();
    planned.clear_gpu();
    if (builds.insert(planned.builds(0)).second) *plan.add_comparisons() = std::move(planned);
  }
}

std::vector<v1::Inquiry> InquiriesOf(const StoredJob& job, const std::string& text,
                                     const Fleet& fleet, v1::Case& investigation) {
  std::vector<v1::Inquiry> inquiries;
  for (const v1::PlannedComparison& planned : job.plan.comparisons()) {
    for (v1::Comparison& comparison : ComparisonsOf(job, planned)) {
      if (!comparison.has_candidate() || !Works(comparison.base())) continue;
      const std::vector<int> subjects = SubjectsOf(comparison, text);
      if (subjects.empty()) continue;
      v1::Inquiry& inquiry = inquiries.emplace_back();
      inquiry.mutable_subjects()->Add(subjects.begin(), subjects.end());
      DescribeSide(job, planned, comparison.base(), *inquiry.mutable_base());
      DescribeSide(job, planned, comparison.candidate(), *inquiry.mutable_candidate());
      PinSettings(fleet, inquiry);
      inquiry.set_build(inquiry.candidate().spec().build().name());
      if (comparison.base().state() == v1::SIDE_STATE_TIMED) {
        *inquiry.mutable_benchmark() = planned.runs(0).spec().benchmark();
        v1::Variant& candidate = *inquiry.mutable_candidate()->mutable_variant();
        if (candidate.driver().empty()) candidate.set_driver(comparison.base().driver());
        for (const std::string& driver :
             DriversFor(comparison.gpu(), investigation.request(), fleet))
          inquiry.add_drivers(driver);
      }
      *inquiry.mutable_comparison() = std::move(comparison);
      AddMeans(job, planned, fleet, inquiry);
    }
  }
  std::ranges::stable_sort(inquiries, [](const auto& a, const auto& b) {
    return IsWorse(a.comparison(), b.comparison());
  });
  return inquiries;
}

v1::Comparison BaseAgainstItself(const StoredJob& job, const v1::PlannedComparison& planned) {
  v1::Comparison comparison = Compare(SidesOf(job, planned).at(0), nullptr, SpecOf(job, planned));
  comparison.set_benchmark(planned.benchmark());
  comparison.set_gpu(comparison.environment().gpu().model());
  *comparison.mutable_candidate() = comparison.base();
  for (v1::KernelComparison& row : *comparison.mutable_kernels()) {
    if (row.has_base()) *row.mutable_candidate() = row.base();
    row.set_code_digest(row.base_code_digest());
    if (!row.code_digest().empty()) row.set_same_code(true);
  }
  return comparison;
}

// Each benchmark's first variant is both sides of its inquiry.
std::vector<v1::Inquiry> InquiriesToTune(const StoredJob& job, const Fleet& fleet) {
  std::vector<v1::Inquiry> inquiries;
  for (const v1::PlannedComparison& planned : job.plan.comparisons()) {
    v1::Inquiry& inquiry = inquiries.emplace_back();
    v1::Comparison& comparison = *inquiry.mutable_comparison() = BaseAgainstItself(job, planned);
    DescribeSide(job, planned, comparison.base(), *inquiry.mutable_base());
    *inquiry.mutable_candidate() = inquiry.base();
    inquiry.set_build(inquiry.base().spec().build().name());
    if (comparison.base().state() == v1::SIDE_STATE_TIMED)
      *inquiry.mutable_benchmark() = planned.runs(0).spec().benchmark();
    AddMeans(job, planned, fleet, inquiry);
  }
  return inquiries;
}

void KeepTheWorst(std::vector<v1::Inquiry> inquiries, v1::Case& investigation) {
  std::size_t count = 0;
  for (v1::Inquiry& inquiry : inquiries) {
    const std::size_t room = kMaxSubjects - std::min(count, kMaxSubjects);
    count += inquiry.subjects_size();
    if (room == 0) continue;
    inquiry.mutable_subjects()->Truncate(std::min(inquiry.subjects_size(), static_cast<int>(room)));
    *investigation.add_inquiries() = std::move(inquiry);
  }
  if (count > kMaxSubjects)
    investigation.add_notes(
        fmt::format("These are the worst {} of {}; --kernel chooses others.", kMaxSubjects, count));
}

// The conclusions tell a job that found nothing wrong from one that could not look.
std::string WhyNothingIsExplained(const StoredJob& job, const Fleet& fleet) {
  v1::GetReportResponse report = MakeReport(job, fleet, /*with_samples=*/false);
  AddSummaries(report);
  std::string text = fmt::format("Job {} shows no regression to explain.", job.summary.job());
  for (const v1::CandidateSummary& summary : report.candidates())
    text += fmt::format(" {} → {}: {}", summary.base(), summary.candidate(), summary.conclusion());
  return text;
}

}  // namespace

absl::StatusOr<v1::Case> MakeCase(StoredJob job, const v1::StartInvestigationRequest& request,
                                  const Fleet& fleet) {
  const std::int64_t number = job.summary.job();
  if (job.summary.state() == v1::JOB_STATE_QUEUED || job.summary.state() == v1::JOB_STATE_RUNNING) {
    return Error(absl::StatusCode::kFailedPrecondition,
                 "job {0} has not ended; `warpwatch show {0} --wait` follows it", number);
  }
  if (job.archived)
    return BadInput("the builds and samples of job {} have expired; submit it again", number);
  if (job.plan.variants_size() < 2 && !request.tune())
    return BadInput("job {} has one variant, so there is no change to explain", number);
  if (request.has_budget_seconds() && !(request.budget_seconds() > 0))
    return BadInput("the budget must be positive");
  v1::Case investigation;
  *investigation.mutable_request() = job.plan.request();
  investigation.mutable_request()->clear_gpu_uuid();
  investigation.set_code_only(request.code_only() || request.capture());
  investigation.set_tune(request.tune());
  investigation.set_capture(request.capture());
  investigation.set_kernel(request.kernel());
  investigation.set_budget_seconds(request.has_budget_seconds() ? request.budget_seconds()
                                                                : kDefaultBudgetSeconds);
  for (const std::string& version : OnlineVersions(fleet, Catalog::kToolkits))
    investigation.add_toolkits(version);
  for (const std::string& version : OnlineVersions(fleet, Catalog::kHostCompilers))
    investigation.add_host_compilers(version);
  *investigation.mutable_cures() = request.cures();
  investigation.mutable_cures()->MergeFrom(investigation.request().suite().cures());
  for (const std::string& cure : investigation.cures()) {
    if (const auto flags = ParseVariantFlags(cure); !flags.ok())
      return BadInput("a workaround {}", Message(flags.status()));
  }

  if (request.tune()) {
    for (v1::Inquiry& inquiry : InquiriesToTune(job, fleet))
      *investigation.add_inquiries() = std::move(inquiry);
    RETURN_IF_ERROR(ChooseKernelsToTune(investigation));
    return investigation;
  }

  const auto& planned = job.plan.comparisons();
  const bool timed = std::ranges::any_of(
      planned, [](const auto& comparison) { return !comparison.runs().empty(); });
  const bool no_gpu_online = timed && request.compile_only_without_gpu() &&
                             !investigation.code_only() &&
                             std::ranges::none_of(fleet, [](const v1::Worker& worker) {
                               return worker.online() && !worker.inventory().gpus().empty();
                             });
  if (no_gpu_online && !request.no_run())
    investigation.add_notes("No GPU is online, so only what the compiler reports is explained.");
  if (request.no_run() || no_gpu_online) {
    RETURN_IF_ERROR(NoteRunTimeCode(job, investigation));
    DropRuns(job.plan);
  }

  std::vector<v1::Inquiry> inquiries = InquiriesOf(job, request.kernel(), fleet, investigation);
  if (inquiries.empty() && !request.kernel().empty()) {
    v1::GetReportResponse report = MakeReport(job, fleet, /*with_samples=*/false);
    RETURN_IF_ERROR(KeepKernels(request.kernel(), fmt::format("job {}", number), report));
    investigation.add_notes(
        fmt::format("The base of job {0} did not work, so there is no change to explain; "
                    "`warpwatch show {0}` says why.",
                    number));
  } else if (inquiries.empty() && timed && (request.no_run() || no_gpu_online)) {
    investigation.add_notes(
        fmt::format("Job {} shows no regression in what the compiler reports.", number));
  } else if (inquiries.empty()) {
    investigation.add_notes(WhyNothingIsExplained(job, fleet));
  }
  KeepTheWorst(std::move(inquiries), investigation);
  return investigation;
}

}  // namespace warpwatch
