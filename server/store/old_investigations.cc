#include "server/store/old_investigations.h"

#include <re2/re2.h>

#include "lib/compare/finding_kinds.h"

// The sentences in this file are what release 0.1.0 wrote. They do not follow today's wording.
namespace warpwatch {
namespace {

void UpgradeFinding(v1::Finding& finding) {
  const std::optional<FindingKind> kind = KindOf(finding);
  if (finding.has_line() || (kind != FindingKind::kFp64Line && kind != FindingKind::kLocalLine))
    return;
  std::string place;
  std::uint32_t before = 0;
  std::uint32_t after = 0;
  std::string source;
  if (!RE2::FullMatch(finding.text(), R"(.+? at (.+?), (\d+) → (\d+) instructions: (.*))", &place,
                      &before, &after, &source))
    return;
  v1::LineGrowth& line = *finding.mutable_line();
  line.set_place(place);
  line.set_base_instructions(before);
  line.set_candidate_instructions(after);
  line.set_source(source);
}

v1::Verification VerificationOf(const std::string& correctness) {
  if (correctness == "correctness is unverified: it was not run") return v1::VERIFICATION_NOT_RUN;
  if (correctness == "correctness is unverified: the benchmark has no check")
    return v1::VERIFICATION_NO_CHECK;
  if (correctness == "it passes the benchmark's check") return v1::VERIFICATION_CHECK_PASSED;
  if (correctness == "its output is unchanged") return v1::VERIFICATION_OUTPUT_EQUAL;
  return v1::VERIFICATION_OUTPUT_WITHIN_TOLERANCE;
}

void UpgradeWorkaround(v1::Workaround& workaround) {
  if (workaround.verification() == v1::VERIFICATION_UNSPECIFIED &&
      !workaround.correctness().empty())
    workaround.set_verification(VerificationOf(workaround.correctness()));
}

void UpgradeInquiry(v1::Inquiry& inquiry) {
  const v1::Side& side = inquiry.comparison().candidate();
  if (side.state() == v1::SIDE_STATE_BROKEN && side.reason().starts_with("its build"))
    inquiry.mutable_comparison()->mutable_candidate()->set_build_failed(true);
}

}  // namespace

void UpgradeInvestigation(v1::GetInvestigationResponse& investigation) {
  for (v1::Explanation& explanation : *investigation.mutable_kernels()) {
    for (v1::Finding& finding : *explanation.mutable_findings()) UpgradeFinding(finding);
    for (v1::Workaround& workaround : *explanation.mutable_workarounds())
      UpgradeWorkaround(workaround);
  }
  if (!investigation.has_case_()) return;
  for (v1::Inquiry& inquiry : *investigation.mutable_case_()->mutable_inquiries())
    UpgradeInquiry(inquiry);
}

}  // namespace warpwatch
