#include "server/explain/kernel_settings.h"

#include "lib/patch/setting.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

Strings SettingsFor(const std::string& toolkit, const std::string& resources,
                    const std::string& shape, const std::string& other_rows = "") {
  const auto comparison =
      Proto<v1::Comparison>(fmt::format("arch: 'sm_90' candidate {{ toolkit: '{}' }} kernels {{ "
                                        "name: 'void k<1>()' candidate {{ {} }} "
                                        "shapes {{ shape {{ {} }} }} }} {}",
                                        toolkit, resources, shape, other_rows));
  Strings settings;
  for (const v1::KernelSetting& setting : SettingsToTry(comparison, comparison.kernels(0)))
    settings.push_back(DescribeSetting(setting));
  return settings;
}

TEST(KernelSettings, FitTheLargestBlockOfAnyInstance) {
  const std::string large =
      "kernels { name: 'void k<2>()' candidate { registers: 20 } shapes { shape { block: [32, 32] "
      "} } }";
  EXPECT_THAT(
      SettingsFor("12.6.85", "registers: 60", "block: 64", large),
      ElementsAre("__maxnreg__(32)", "__maxnreg__(40)", "__maxnreg__(48)", "__maxnreg__(64)",
                  "__launch_bounds__(1024)", "__launch_bounds__(1024, 1)"));
}

TEST(KernelSettings, AreLaunchBoundsWhereARegisterLimitCannotBeWritten) {
  EXPECT_THAT(SettingsFor("12.2.140", "registers: 60", "block: 1024"),
              ElementsAre("__launch_bounds__(1024)", "__launch_bounds__(1024, 1)",
                          "__launch_bounds__(1024, 2)"));
  EXPECT_THAT(SettingsFor("12.6.85", "registers: 60 launch_bound_threads: 1024", "block: 64"),
              ElementsAre("__launch_bounds__(…, 1)", "__launch_bounds__(…, 2)"));
}

TEST(KernelSettings, SpillToSharedMemoryOnlyWithBoundsOfWholeWarps) {
  const auto spills = Contains(HasSubstr("shared-memory"));
  EXPECT_THAT(SettingsFor("13.0.88", "registers: 108", "block: 102"),
              Contains("__launch_bounds__(128, 5) with shared-memory spills"));
  EXPECT_THAT(SettingsFor("13.0.88", "registers: 108 launch_bound_threads: 102", "block: 102"),
              Not(spills));
  EXPECT_THAT(SettingsFor("13.0.88", "registers: 108", "block: 128 dynamic_shared_bytes: 8"),
              Not(spills));
  EXPECT_THAT(SettingsFor("12.6.85", "registers: 108", "block: 128"), Not(spills));
}

}  // namespace
}  // namespace warpwatch
