#include "server/explain/correctness.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

// The kernel "a" has an identical output, and "b" has the given fields.
Correctness CorrectnessWith(const std::string& b, const std::string& check = "",
                            const std::string& more = "") {
  const auto fixed = Proto<v1::Comparison>(
      "candidate { state: SIDE_STATE_TIMED } kernels { name: 'never launched' }"
      "kernels { name: 'a' base_launches: 1 output { state: OUTPUT_STATE_IDENTICAL } }"
      "kernels { name: 'b' base_launches: 1 " +
      b + " } " + more);
  return CorrectnessOf(fixed, Proto<v1::Check>(check), /*status_is_a_check=*/false);
}

TEST(Correctness, ReplayVerifiesAWorkaroundOnlyIfItComparedEveryKernel) {
  EXPECT_EQ(CorrectnessWith("output { state: OUTPUT_STATE_IDENTICAL }").verification,
            v1::VERIFICATION_OUTPUT_EQUAL);
  EXPECT_EQ(CorrectnessWith("output { state: OUTPUT_STATE_ROUNDING }").verification,
            v1::VERIFICATION_OUTPUT_WITHIN_TOLERANCE);
  for (const char* unknown : {"", "output { state: OUTPUT_STATE_UNREPEATABLE }"}) {
    EXPECT_EQ(CorrectnessWith(unknown).verification, v1::VERIFICATION_NO_CHECK);
    EXPECT_THAT(CorrectnessWith(unknown).words, HasSubstr("that of b could not be compared"));
  }
}

TEST(Correctness, AnOutputThatDiffersIsSaidEvenIfTheCheckPasses) {
  const std::string differs = "output { state: OUTPUT_STATE_DIFFERENT }";
  EXPECT_THAT(CorrectnessWith(differs).words, HasSubstr("in doubt: the output of b differs"));
  EXPECT_THAT(CorrectnessWith(differs, "output_matches: 'ok'").words,
              HasSubstr("it passes the benchmark's check, but the output of b differs"));
}

TEST(Correctness, AQuickRunPassesNoCheck) {
  EXPECT_EQ(CorrectnessWith("", "output_matches: 'ok'", "findings { kind: 'quick' }").verification,
            v1::VERIFICATION_NO_CHECK);
}

}  // namespace
}  // namespace warpwatch
