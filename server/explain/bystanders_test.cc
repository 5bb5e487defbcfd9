#include "server/explain/bystanders.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

// Each kernel is one instruction on each side. Returns the positions of those that are still
// blamed.
Strings StillBlamed(const std::vector<std::pair<std::string, std::string>>& kernels) {
  v1::GetInvestigationResponse report;
  for (const auto& [base, candidate] : kernels) {
    const int position = report.kernels_size();
    *report.add_kernels() = Proto<v1::Explanation>(fmt::format(
        "name: '{}' verdict: VERDICT_BROKEN findings {{ kind: 'broken' }} "
        "code {{ language: 'SASS' lines {{ base {{ text: '{}' }} candidate {{ text: '{}' }} }} }}",
        position, base, candidate));
  }
  RemoveBystanders(report);
  Strings names;
  for (const v1::Explanation& explanation : report.kernels()) names.push_back(explanation.name());
  EXPECT_EQ(report.notes().empty(), names.size() == kernels.size());
  return names;
}

TEST(Bystanders, AKernelWithTheSameInstructionsIsNotBlamedBesideOneThatChanged) {
  EXPECT_THAT(StillBlamed({{"BRA `(.L_x_0)", "BRA `(.L_x_4)"}, {"MOV R1, R2", "MOV R1, R3"}}),
              ElementsAre("1"));
}

TEST(Bystanders, IfNoInstructionChangedAllStaySuspect) {
  EXPECT_THAT(StillBlamed({{"EXIT", "EXIT"}, {"NOP", "NOP"}}), ElementsAre("0", "1"));
}

}  // namespace
}  // namespace warpwatch
