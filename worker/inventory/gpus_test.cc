// Runs the real GPU discovery and warpwatch-driver-probe against the fake driver and NVML of
// tests/fake_cuda.

#include <cuda.h>
#include <nvml.h>

#include "tests/fake_cuda/locations.h"
#include "tests/fake_cuda/machine.h"
#include "tests/support/checks.h"
#include "worker/inventory/drivers.h"

namespace warpwatch {
namespace {

class GpuDiscovery : public testing::Test {
 protected:
  static constexpr const char* kFirstGpu = fake_cuda::kDevices[0].uuid;
  static constexpr const char* kSecondGpu = fake_cuda::kDevices[1].uuid;

  GpuDiscovery() {
    // The scratch folder comes first, so that a test can hide a library.
    environment_["LD_LIBRARY_PATH"] = fmt::format("{}:{}:{}", home_.path().string(),
                                                  fake_cuda::DriverLibrary().parent_path().string(),
                                                  fake_cuda::NvmlLibrary().parent_path().string());
    environment_["WARPWATCH_HOME"] = home_.path();
    environment_.erase("CUDA_VISIBLE_DEVICES");
    environment_.erase("CUDA_INJECTION64_PATH");
  }

  std::string Query(const std::string& verb, const std::string& operand) const {
    return Must(OutputOf(
        {.arguments = {fake_cuda::GpuQueryProgram(), verb, operand}, .environment = environment_}));
  }

  v1::Inventory Describe(const std::string& toolkit = "13.0.88") const {
    return Proto<v1::Inventory>(Query("describe", toolkit));
  }

  // An empty file makes dlopen fail, even on a machine that has the real library.
  void HideLibrary(const std::string& name) const { Must(WriteFile(home_.path() / name, "")); }

  fs::path InstallDriver(const std::string& version) const {
    const fs::path folder = DriversFolder(RealPath(home_.path())) / version;
    Must(CopyFile(fake_cuda::DriverLibrary(), folder / ("libcuda.so." + version)));
    Must(MakeLink("libcuda.so." + version, folder / "libcuda.so.1"));
    return folder;
  }

  const ScratchFolder home_ = FolderWith();
  Environment environment_ = InheritedEnvironment();
};

TEST_F(GpuDiscovery, DescribesTheDriverAndEachGpu) {
  const v1::Inventory inventory = Describe();
  EXPECT_EQ(inventory.driver().version(), "580.178.04");
  EXPECT_EQ(inventory.driver().cuda_version(), "13.0");
  EXPECT_THAT(inventory.problems(), IsEmpty());
  ASSERT_EQ(inventory.gpus_size(), 2);
  EXPECT_EQ(inventory.gpus(0).ShortDebugString(),
            fmt::format(R"(model: "NVIDIA H200" uuid: "{}" arch: "sm_90" multiprocessors: 132 )"
                        "device_number: 3",
                        kFirstGpu));
  EXPECT_EQ(inventory.gpus(1).uuid(), kSecondGpu);
  EXPECT_EQ(inventory.gpus(1).arch(), "sm_120");
  EXPECT_TRUE(inventory.gpus(1).has_device_number());
}

TEST_F(GpuDiscovery, OffersOnlyVisibleGpus) {
  environment_["CUDA_VISIBLE_DEVICES"] = kSecondGpu;
  const v1::Inventory inventory = Describe();
  ASSERT_EQ(inventory.gpus_size(), 1);
  EXPECT_EQ(inventory.gpus(0).uuid(), kSecondGpu);
  EXPECT_EQ(inventory.gpus(0).device_number(), 0U);
}

TEST_F(GpuDiscovery, AMachineWithoutADriverHasNoGpusAndNoProblem) {
  HideLibrary("libcuda.so.1");
  HideLibrary("libnvidia-ml.so.1");
  const bool has_real_gpu = fs::exists("/dev/nvidiactl");
  EXPECT_EQ(Describe("").problems_size(), has_real_gpu ? 1 : 0);
  EXPECT_THAT(Describe("").gpus(), IsEmpty());
  EXPECT_THAT(Query("probe", kFirstGpu), HasSubstr("libcuda.so.1"));
}

TEST_F(GpuDiscovery, ReportsADriverThatFailsToInitialize) {
  environment_["CUDA_VISIBLE_DEVICES"] = "";
  const v1::Inventory inventory = Describe();
  EXPECT_THAT(inventory.gpus(), IsEmpty());
  EXPECT_THAT(inventory.problems(),
              ElementsAre(HasSubstr("no CUDA-capable device is detected (error 100)")));
}

TEST_F(GpuDiscovery, ReportsADriverErrorThatHasNoDescription) {
  environment_["LD_LIBRARY_PATH"] = InstallDriver("550.54.15");
  EXPECT_THAT(Describe().problems(), ElementsAre(HasSubstr("unknown (error 803)")));
}

TEST_F(GpuDiscovery, OffersNoGpuWithoutASuitableCupti) {
  for (const char* toolkit : {"", "14.0.1"}) {
    const v1::Inventory inventory = Describe(toolkit);
    EXPECT_THAT(inventory.gpus(), IsEmpty());
    EXPECT_THAT(
        inventory.problems(),
        AllOf(testing::SizeIs(2), testing::Each(AllOf(HasSubstr("CUPTI"), HasSubstr("13.0")))));
  }
  const v1::Inventory inventory = Describe("12.6.85");
  EXPECT_EQ(inventory.gpus_size(), 1);
  EXPECT_THAT(inventory.problems(), ElementsAre(AllOf(HasSubstr("RTX 5090"), HasSubstr("sm_120"))));
}

TEST_F(GpuDiscovery, DoesNotOfferAMigInstance) {
  environment_["FAKE_CUDA_MIG"] = "1";
  const v1::Inventory inventory = Describe();
  ASSERT_EQ(inventory.gpus_size(), 1);
  EXPECT_EQ(inventory.gpus(0).uuid(), kSecondGpu);
  EXPECT_THAT(inventory.problems(), ElementsAre(HasSubstr("MIG is not supported")));
}

TEST_F(GpuDiscovery, OffersGpusWhenNvmlFailsOrIsMissing) {
  const auto expect_gpus_without_state = [&] {
    const v1::Inventory inventory = Describe();
    ASSERT_EQ(inventory.gpus_size(), 2);
    EXPECT_FALSE(inventory.gpus(0).has_device_number());
    EXPECT_EQ(inventory.driver().version(), "");
    EXPECT_EQ(Query("state", kFirstGpu), "");
    EXPECT_EQ(Query("processes", kFirstGpu), "0");
  };
  environment_["FAKE_NVML_PROCESSES"] = "2";
  environment_["FAKE_NVML_INIT_ERROR"] = std::to_string(NVML_ERROR_LIB_RM_VERSION_MISMATCH);
  expect_gpus_without_state();
  environment_.erase("FAKE_NVML_INIT_ERROR");
  HideLibrary("libnvidia-ml.so.1");
  expect_gpus_without_state();
}

TEST_F(GpuDiscovery, ReadsTheSensorsThatAGpuSupports) {
  EXPECT_EQ(Query("state", kFirstGpu),
            "sm_clock_mhz: 1980 memory_clock_mhz: 3201 power_limit_watts: 700 "
            "temperature_celsius: 41");
  EXPECT_EQ(Query("state", "GPU-unknown"), "");
  environment_["FAKE_NVML_NO_SENSORS"] = "1";
  EXPECT_EQ(Query("state", kFirstGpu), "");
}

TEST_F(GpuDiscovery, DistinguishesThrottlingFromThePowerLimitAndFromIdling) {
  environment_["FAKE_NVML_NO_SENSORS"] = "1";
  const std::map<long long, std::string> states = {
      {nvmlClocksThrottleReasonGpuIdle | nvmlClocksThrottleReasonApplicationsClocksSetting, ""},
      {nvmlClocksThrottleReasonSwPowerCap, "at_power_limit: true"},
      {nvmlClocksThrottleReasonHwSlowdown, "throttled: true"},
      {nvmlClocksThrottleReasonSwThermalSlowdown, "throttled: true"},
      {nvmlClocksThrottleReasonHwThermalSlowdown, "throttled: true"},
      {nvmlClocksThrottleReasonHwPowerBrakeSlowdown, "throttled: true"}};
  for (const auto& [reasons, state] : states) {
    environment_["FAKE_NVML_THROTTLE_REASONS"] = std::to_string(reasons);
    EXPECT_EQ(Query("state", kFirstGpu), state) << reasons;
  }
}

TEST_F(GpuDiscovery, CountsTheProcessesOnEachGpu) {
  environment_["FAKE_NVML_PROCESSES"] = "2";
  EXPECT_EQ(Query("processes", kFirstGpu), "2");
  EXPECT_EQ(Query("processes", kSecondGpu), "0");
}

TEST_F(GpuDiscovery, AGpuIsBusyIfItHoldsMemoryAndKeepsWorking) {
  environment_["FAKE_NVML_UTILISATION"] = "90";
  EXPECT_EQ(Query("busy", kFirstGpu), "no");
  environment_["FAKE_NVML_USED_MEBIBYTES"] = "500";
  EXPECT_EQ(Query("busy", kFirstGpu), "yes");
  environment_["FAKE_NVML_UTILISATION"] = "2";
  EXPECT_EQ(Query("busy", kFirstGpu), "no");
}

TEST_F(GpuDiscovery, TheProbeFailsOnlyOnTheGpuThatIsBrokenOrGone) {
  environment_["FAKE_CUDA_SYNC_ERROR"] = std::to_string(CUDA_ERROR_ECC_UNCORRECTABLE);
  EXPECT_EQ(Query("probe", kFirstGpu), "CUDA error 214");
  EXPECT_EQ(Query("probe", kSecondGpu), "");
  EXPECT_EQ(Query("probe", "GPU-unknown"), "CUDA error 100");
}

TEST_F(GpuDiscovery, TheProbePassesAGpuThatAnotherProgramOccupies) {
  for (const CUresult error : {CUDA_ERROR_OUT_OF_MEMORY, CUDA_ERROR_DEVICE_UNAVAILABLE}) {
    environment_["FAKE_CUDA_ALLOC_ERROR"] = std::to_string(error);
    EXPECT_EQ(Query("probe", kFirstGpu), "") << error;
  }
}

TEST_F(GpuDiscovery, OffersTheCompatibilityDriversThatWork) {
  const fs::path working = InstallDriver("595.45.04");
  InstallDriver("550.54.15");
  InstallDriver(fake_cuda::kKernelModuleVersion);
  Must(WriteFile(UnfinishedMarker(InstallDriver("590.44.01")), ""));
  const v1::Inventory inventory = Describe();
  Strings offered;
  for (const v1::Driver& driver : inventory.other_drivers()) {
    // The machine that runs the test may have packages of its own.
    if (driver.folder().starts_with("/usr/local/cuda")) continue;
    offered.push_back(
        fmt::format("{} {} {}", driver.version(), driver.cuda_version(), driver.folder()));
  }
  EXPECT_THAT(offered, ElementsAre("595.45.04 13.2 " + working.string()));
  EXPECT_THAT(inventory.problems(),
              ElementsAre(AllOf(HasSubstr("driver 550.54.15"), HasSubstr("CUDA error 803"))));
}

TEST(ChooseDriver, PrefersTheInstalledDriverAndThenTheNewestMatch) {
  const auto inventory = Proto<v1::Inventory>(R"(
      driver { version: "580.95.05" }
      other_drivers { version: "580.178.04" }
      other_drivers { version: "595.45.04" }
      other_drivers { version: "595.58.03" })");
  EXPECT_EQ(ChooseDriver(inventory, ""), &inventory.driver());
  EXPECT_EQ(ChooseDriver(inventory, "580"), &inventory.driver());
  EXPECT_EQ(ChooseDriver(inventory, "595"), &inventory.other_drivers(2));
  EXPECT_EQ(ChooseDriver(inventory, "595.45"), &inventory.other_drivers(1));
  EXPECT_EQ(ChooseDriver(inventory, "590"), nullptr);
}

}  // namespace
}  // namespace warpwatch
