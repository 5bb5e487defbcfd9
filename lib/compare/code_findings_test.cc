#include "lib/compare/code_findings.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

Strings Findings(const std::string& base, const std::string& candidate) {
  auto row =
      Proto<v1::KernelComparison>(fmt::format("base {{ {} }} candidate {{ {} }}", base, candidate));
  CompareCode(row);
  Strings texts;
  for (const v1::Finding& finding : row.findings()) texts.push_back(finding.text());
  return texts;
}

TEST(CodeFindings, EachKindComesWithItsEvidence) {
  EXPECT_THAT(Findings("instructions { all: 100 tensor: 8 moves: 2 loads_128: 4 } code_bytes: 1600 "
                       "compile_seconds: 1",
                       "instructions { all: 400 fp64: 9 moves: 60 loads_32: 16 } code_bytes: 6400 "
                       "compile_seconds: 40"),
              ElementsAre("FP64 instructions appeared: 9 of its 400 compute in double precision",
                          "tensor-core instructions lost: 8 → 0",
                          "more register moves: 2 of 100 instructions → 60 of 400",
                          "narrower loads from global memory: 128-bit 4 → 0, 32-bit or less 0 → 16",
                          "machine code grew 4.0×: 1600 → 6400 B",
                          "ptxas takes longer to compile it: 1.00 s → 40.0 s"));
}

TEST(CodeFindings, UnrollingAloneOrAnUnknownMixGivesNoFinding) {
  EXPECT_THAT(
      Findings("instructions { all: 100 fp64: 20 tensor: 8 moves: 10 loads_128: 2 loads_32: 2 }",
               "instructions { all: 400 fp64: 80 tensor: 32 moves: 40 loads_128: 8 loads_32: 8 }"),
      IsEmpty());
  EXPECT_THAT(Findings("registers: 20", "instructions { all: 400 fp64: 80 }"), IsEmpty());
}

}  // namespace
}  // namespace warpwatch
