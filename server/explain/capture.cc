#include "server/explain/capture.h"

#include "lib/bundle/bundle.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/origins.h"
#include "lib/compare/verdict.h"
#include "server/explain/setting_builds.h"
#include "server/explain/symptom.h"

namespace warpwatch {
namespace {

// Empty if nothing is known against it.
std::string WhyNoCapture(const Symptom& symptom) {
  const v1::Inquiry& inquiry = symptom.lab().inquiry();
  if (!inquiry.has_benchmark()) return "the job did not run it";
  if (symptom.is_whole()) return "the regression is in no single kernel";
  if (!inquiry.has_settings() || !inquiry.has_guide())
    return "the job's builds or its GPU's workers are not able to; submit it again on current "
           "workers";
  const v1::KernelComparison& row = symptom.row();
  if (row.code_digest().empty() || row.origin() == v1::CODE_ORIGIN_ELSEWHERE)
    return "the job did not compile it";
  if (row.origin() != v1::CODE_ORIGIN_UNSPECIFIED && !IsAssembledAtRunTime(row.origin()))
    return "NVRTC, nvJitLink or nvcc compiled it at run time";
  if (HasFinding(row, FindingKind::kSpecialisation))
    return "the sides ran different specialisations of it";
  if (!CanBeReassembled(inquiry.comparison().base()) ||
      !CanBeReassembled(inquiry.comparison().candidate()))
    return "with -rdc, -dlto or -G, ptxas alone does not give its machine code";
  if (!symptom.Focus().has_launch()) return "no launch of it can be stopped at, as in a CUDA graph";
  return "";
}

v1::Variant KernelAlone(const v1::InquirySide& side, const v1::KernelComparison& row) {
  v1::Variant variant = side.variant();
  variant.add_settings()->set_kernel(row.name());
  variant.mutable_reassembly()->set_artifact(side.artifact());
  if (IsAssembledAtRunTime(row.origin())) *variant.mutable_reassembly() = side.loaded();
  variant.mutable_reassembly()->set_for_capture(true);
  return variant;
}

void CaptureKernel(const Symptom& symptom, v1::Explanation& explanation) {
  explanation.set_capture_error(WhyNoCapture(symptom));
  if (!explanation.capture_error().empty()) return;
  Lab& lab = symptom.lab();
  const std::array variants = {KernelAlone(lab.inquiry().base(), symptom.row()),
                               KernelAlone(lab.inquiry().candidate(), symptom.row())};
  const Result* result = nullptr;
  for (const v1::Variant& variant : variants) {
    result = lab.Try(variant, v1::CARE_CAPTURE, "minimal bundle", {symptom.Focus()});
    if (result == nullptr || Works(result->comparison.candidate())) continue;
    const v1::Side& side = result->comparison.candidate();
    explanation.set_capture_error(side.build_failed() ? "it cannot be assembled alone: " +
                                                            FirstLines(side.output(), 1)
                                                      : side.reason());
    return;
  }
  if (result == nullptr) return;
  explanation.set_capture(result->run->artifact());
  explanation.set_capture_error(result->run->capture_error());
}

}  // namespace

std::string SummaryKey(const v1::Explanation& explanation) {
  return ShellJoin(
      {explanation.benchmark(), explanation.gpu(), explanation.candidate(), explanation.name()});
}

void CaptureOneKernel(std::deque<Lab>& labs, v1::GetInvestigationResponse& report) {
  if (labs.empty()) return;
  const v1::Case& investigation = labs.front().investigation();
  const absl::StatusOr<v1::Explanation> chosen = ChooseKernel(report, investigation.kernel());
  if (!chosen.ok()) return;
  auto explanation = report.mutable_kernels()->begin();
  for (Lab& lab : labs) {
    for (const int subject : lab.inquiry().subjects()) {
      v1::Explanation& each = *explanation++;
      if (each.inquiry() != chosen->inquiry() || each.name() != chosen->name()) continue;
      const auto earlier = investigation.summaries().find(SummaryKey(each));
      if (earlier != investigation.summaries().end()) each.set_summary(earlier->second);
      CaptureKernel(Symptom(lab, subject), each);
    }
  }
}

}  // namespace warpwatch
