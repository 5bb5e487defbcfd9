#include "server/history/wrong_outputs.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

// The output of "k" was wrong, and a later comparison has this kernel.
bool IsClearedBy(const std::string& kernel) {
  const auto earlier = Proto<v1::Comparison>(
      "kernels { name: 'k' code_digest: 'bad' verdict: VERDICT_BROKEN output { candidate_wrong: "
      "true } }");
  return ClearsWrongOutputs(
      earlier,
      Proto<v1::Comparison>("base { state: SIDE_STATE_TIMED } kernels { candidate_launches: 1 " +
                            kernel + "}"));
}

TEST(WrongOutputs, AreClearedOnlyByAComparisonEvenAfterARename) {
  for (const std::string name : {"name: 'k' ", "name: 'renamed' "}) {
    EXPECT_TRUE(IsClearedBy(name + "output { state: OUTPUT_STATE_IDENTICAL }"));
    EXPECT_TRUE(IsClearedBy(name + "same_code: true"));
    EXPECT_FALSE(IsClearedBy(name));
    EXPECT_FALSE(IsClearedBy(name + "output { state: OUTPUT_STATE_DIFFERENT }"));
    EXPECT_FALSE(IsClearedBy(name + "output { state: OUTPUT_STATE_WRONG }"));
  }
  EXPECT_FALSE(IsClearedBy("name: 'k' same_code: true code_digest: 'bad'"));
}

}  // namespace
}  // namespace warpwatch
