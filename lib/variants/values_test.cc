#include "lib/variants/values.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

TEST(Axes, AVersionGoesFromARequestToAVariantAndTouchesNoOtherAxis) {
  for (const Axis& axis : Axes()) {
    if (!axis.has_versions()) continue;
    v1::JobRequest request;
    RequestVersion(axis, "12.6", request);
    std::vector<v1::Variant> variants(1);
    Multiply(axis, RequestedValues(axis, request), variants);
    ASSERT_EQ(variants.size(), 1) << axis.name;
    EXPECT_EQ(variants[0].label(), axis.label_prefix + "12.6");
    for (const Axis& other : Axes()) {
      EXPECT_EQ(SettingOf(other, variants[0]), &other == &axis ? "12.6" : "") << other.name;
      EXPECT_EQ(RequestedValues(other, request).size(), &other == &axis ? 1 : 0) << other.name;
    }
  }
}

TEST(Axes, OneThatCanBeSweptIsRecordedInTheHistory) {
  for (const Axis& axis : Axes())
    EXPECT_TRUE(!axis.can_be_swept() || axis.entry_field != 0) << axis.name;
}

TEST(Axes, PtxasIsTheToolkitsOwnUnlessItIsSet) {
  const Axis& ptxas = AxisOf(AxisId::kPtxas);
  const auto plain = Proto<v1::Variant>("toolkit: '12.6' flags: '-O3'");
  const v1::Variant mixed =
      WithSettingOf(Proto<v1::Variant>("ptxas_toolkit: '12.4'"), plain, ptxas);
  EXPECT_EQ(EffectiveValue(ptxas, plain), "12.6");
  EXPECT_EQ(EffectiveValue(ptxas, mixed), "12.4");
  EXPECT_EQ(WithoutSetting(mixed, ptxas).DebugString(), plain.DebugString());
}

}  // namespace
}  // namespace warpwatch
