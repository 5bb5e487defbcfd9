#include "server/explain/side_effects.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

TEST(SideEffects, NoiseIsNotStatedAsACost) {
  const auto fixed = Proto<v1::Comparison>(R"pb(
    threshold: 0.01
    kernels { name: "certain" ratio: 1.4 ratio_low: 1.3 base_seconds: 1 }
    kernels { name: "noisy" ratio: 1.3 ratio_low: 0.8 base_seconds: 1 }
    kernels { name: "unchanged" ratio: 1.3 ratio_low: 1.1 base_seconds: 1 same_code: true })pb");
  EXPECT_THAT(TimeCosts(fixed, /*regressed=*/{}, /*skipped_kernel=*/""),
              ElementsAre("certain gets 40% slower",
                          "noisy may get 30% slower, though that is within the noise"));
}

}  // namespace
}  // namespace warpwatch
