#include "worker/inventory/toolkits.h"

#include <map>
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

TEST(Cupti, IsTheNewestThatKnowsTheChipAndSuitsTheDriver) {
  auto inventory = Proto<v1::Inventory>(R"pb(
    toolkits {
      version: "12.4.131"
      cupti_path: "12.4"
      archs: [ "sm_70", "sm_90" ]
    }
    toolkits {
      version: "12.6.85"
      cupti_path: "12.6"
      archs: [ "sm_70", "sm_90" ]
    }
    toolkits { version: "12.8.93" }
    toolkits {
      version: "13.0.88"
      cupti_path: "13.0"
      archs: [ "sm_90", "sm_120" ]
    })pb");
  const std::map<std::string, std::string> choices = {
      {"13.2", "13.0"}, {"13.0", "13.0"}, {"12.9", "12.6"}, {"12.2", "12.4"}, {"11.8", ""}};
  for (const auto& [driver, cupti] : choices) {
    inventory.mutable_driver()->set_cuda_version(driver);
    EXPECT_EQ(ChooseCupti(inventory, "sm_90"), cupti) << driver;
  }
  inventory.mutable_driver()->set_cuda_version("13.0");
  EXPECT_EQ(ChooseCupti(inventory, "sm_70"), "12.6");
  inventory.mutable_driver()->set_cuda_version("12.9");
  EXPECT_EQ(ChooseCupti(inventory, "sm_120"), "");
}

}  // namespace
}  // namespace warpwatch
