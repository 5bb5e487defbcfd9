#include "worker/inventory/gpus.h"

#include <cuda.h>
#include <dlfcn.h>
#include <fmt/ranges.h>
#include <nvml.h>

#include <absl/time/clock.h>
#include <re2/re2.h>
#include <unistd.h>
#include <array>
#include <span>

#include "lib/files/locations.h"
#include "worker/inventory/toolkits.h"

// Calls a function of a library that was loaded at run time, with the type that its header
// declares. It is null for a function that the driver lacks.
#define CALL(library, function) reinterpret_cast<decltype(&(function))>(dlsym(library, #function))

namespace warpwatch {
namespace {

constexpr unsigned kMilliwattsPerWatt = 1000;

// Formats a UUID as nvidia-smi and CUDA_VISIBLE_DEVICES do.
std::string UuidText(const CUuuid& uuid) {
  const auto part = [&](std::size_t start, std::size_t size) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(uuid.bytes);
    return fmt::format("{:02x}", fmt::join(std::span(bytes + start, size), ""));
  };
  return fmt::format("GPU-{}-{}-{}-{}-{}", part(0, 4), part(4, 2), part(6, 2), part(8, 2),
                     part(10, 6));
}

// Returns "" if kernels can be timed on the GPU.
std::string WhyUnusable(const v1::Gpu& gpu, const v1::Inventory& inventory) {
  if (gpu.model().find(" MIG ") != std::string::npos)
    return "MIG is not supported, since instances share clocks and power";
  if (!ChooseCupti(inventory, gpu.arch()).empty()) return "";
  return fmt::format(
      "no toolkit has a CUPTI library for both {} and this driver; use `warpwatch toolkit add` to "
      "install a toolkit that compiles for it, and is no newer than {}",
      gpu.arch(), inventory.driver().cuda_version());
}

class RealGpus : public Gpus {
 public:
  RealGpus() { LoadLibraries(); }

  void Describe(v1::Inventory& inventory) override {
    if (const absl::Status status = StartDriver(); !status.ok())
      inventory.add_problems(ValidText(Message(status)));
    if (!started_) return;
    *inventory.mutable_driver() = DescribeDriver();
    int count = 0;
    CALL(cuda_, cuDeviceGetCount)(&count);
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      const v1::Gpu gpu = DescribeGpu(ordinal);
      if (const std::string reason = WhyUnusable(gpu, inventory); reason.empty()) {
        *inventory.add_gpus() = gpu;
      } else {
        inventory.add_problems(fmt::format("{} is not offered: {}", gpu.model(), reason));
      }
    }
  }

  absl::StatusOr<std::string> ProbeDriver(const fs::path& folder) override {
    Command command{.arguments = {HelperPath("warpwatch-driver-probe")},
                    .time_limit = absl::Minutes(1)};
    command.environment["LD_LIBRARY_PATH"] = folder;
    ASSIGN_OR_RETURN(const Exit exit, Run(command));
    if (!exit.ok()) return Failure("{}", LastLines(exit.output, 1));
    return LastLines(exit.output, 1);
  }

  absl::Status ProbeGpu(const std::string& uuid) override {
    Command command{.arguments = {HelperPath("warpwatch-driver-probe"), "work"},
                    .time_limit = absl::Minutes(1)};
    command.environment["CUDA_VISIBLE_DEVICES"] = uuid;
    ASSIGN_OR_RETURN(const Exit exit, Run(command));
    if (exit.ok()) return absl::OkStatus();
    if (exit.timed_out) return Failure("the GPU does not respond");
    return Failure("{}", LastLines(exit.output, 1));
  }

  v1::GpuState StateOf(const std::string& uuid) override {
    v1::GpuState state;
    nvmlDevice_t device = DeviceOf(uuid);
    if (device == nullptr) return state;
    unsigned value = 0;
    const auto clock = CALL(nvml_, nvmlDeviceGetClockInfo);
    if (clock(device, NVML_CLOCK_SM, &value) == NVML_SUCCESS) state.set_sm_clock_mhz(value);
    if (clock(device, NVML_CLOCK_MEM, &value) == NVML_SUCCESS) state.set_memory_clock_mhz(value);
    if (CALL(nvml_, nvmlDeviceGetEnforcedPowerLimit)(device, &value) == NVML_SUCCESS) {
      state.set_power_limit_watts(value / kMilliwattsPerWatt);
    }
    ReadTemperature(device, state);
    ReadSlowdowns(device, state);
    return state;
  }

  int CountProcesses(const std::string& uuid) override {
    // Given an array of size 0, NVML returns the required size in `count`.
    unsigned count = 0;
    if (nvmlDevice_t device = DeviceOf(uuid))
      CALL(nvml_, nvmlDeviceGetComputeRunningProcesses_v3)(device, &count, nullptr);
    return static_cast<int>(count);
  }

  bool IsBusy(const std::string& uuid) override {
    // Any context holds more memory. This test is immediate, whereas utilisation covers up to the
    // last second, and so may still show the worker's own process.
    constexpr unsigned long long kIdleBytes = 32 << 20;
    constexpr unsigned kIdlePercent = 10;
    nvmlDevice_t device = DeviceOf(uuid);
    if (device == nullptr) return false;
    const auto read_memory = CALL(nvml_, nvmlDeviceGetMemoryInfo_v2);
    for (const absl::Time end = absl::Now() + absl::Seconds(2); absl::Now() < end;
         absl::SleepFor(absl::Milliseconds(50))) {
      nvmlMemory_v2_t memory{.version = nvmlMemory_v2};
      if (read_memory != nullptr && read_memory(device, &memory) == NVML_SUCCESS &&
          memory.used < kIdleBytes)
        return false;
      nvmlUtilization_t utilisation{};
      if (CALL(nvml_, nvmlDeviceGetUtilizationRates)(device, &utilisation) != NVML_SUCCESS ||
          utilisation.gpu < kIdlePercent)
        return false;
    }
    return true;
  }

  absl::StatusOr<Exit> RunOnGpu(const Command& command, const std::stop_token& stop) override {
    return Run(command, stop);
  }

 private:
  void LoadLibraries() {
    if (cuda_ == nullptr) cuda_ = dlopen("libcuda.so.1", RTLD_NOW);
    if (nvml_ != nullptr) return;
    nvml_ = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (nvml_ != nullptr && CALL(nvml_, nvmlInit_v2)() != NVML_SUCCESS) nvml_ = nullptr;
  }

  // A machine with no driver and no GPU is no error. Until this has succeeded there is no GPU, so
  // no other thread uses the libraries.
  absl::Status StartDriver() {
    if (started_) return absl::OkStatus();
    LoadLibraries();
    if (cuda_ == nullptr) {
      if (access("/dev/nvidiactl", F_OK) != 0) return absl::OkStatus();
      return Failure(
          "the machine has an NVIDIA GPU, but libcuda.so.1 was not found; add its folder, such as "
          "/usr/local/nvidia/lib64, to LD_LIBRARY_PATH");
    }
    // Another process tries first, so that a failure leaves this one able to try again.
    const auto probed = ProbeDriver(EnvironmentVariable("LD_LIBRARY_PATH"));
    int error = CUDA_SUCCESS;
    if (probed.ok()) {
      error = CALL(cuda_, cuInit)(0);
    } else if (!RE2::FullMatch(Message(probed.status()), R"(CUDA error (\d+))", &error)) {
      return Failure("the NVIDIA driver does not start: {}", Message(probed.status()));
    }
    started_ = error == CUDA_SUCCESS;
    if (started_) return absl::OkStatus();
    const char* text = nullptr;
    CALL(cuda_, cuGetErrorString)(static_cast<CUresult>(error), &text);
    return Failure(
        "the NVIDIA driver does not start: {} (error {}){}", text != nullptr ? text : "unknown",
        error, error == CUDA_ERROR_SYSTEM_NOT_READY ? "; is nvidia-fabricmanager running?" : "");
  }

  // NVML replaces the two older functions here, and drops them in CUDA 14. A driver has either.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  void ReadTemperature(nvmlDevice_t device, v1::GpuState& state) const {
    nvmlTemperature_t reading{.version = nvmlTemperature_v1, .sensorType = NVML_TEMPERATURE_GPU};
    unsigned celsius = 0;
    if (const auto read = CALL(nvml_, nvmlDeviceGetTemperatureV)) {
      if (read(device, &reading) == NVML_SUCCESS)
        state.set_temperature_celsius(reading.temperature);
    } else if (CALL(nvml_, nvmlDeviceGetTemperature)(device, reading.sensorType, &celsius) ==
               NVML_SUCCESS) {
      state.set_temperature_celsius(celsius);
    }
  }

  void ReadSlowdowns(nvmlDevice_t device, v1::GpuState& state) const {
    auto read = CALL(nvml_, nvmlDeviceGetCurrentClocksEventReasons);
    if (read == nullptr) read = CALL(nvml_, nvmlDeviceGetCurrentClocksThrottleReasons);
    unsigned long long reasons = 0;
    if (read(device, &reasons) != NVML_SUCCESS) return;
    constexpr auto kSlowdowns =
        nvmlClocksThrottleReasonHwSlowdown | nvmlClocksThrottleReasonSwThermalSlowdown |
        nvmlClocksThrottleReasonHwThermalSlowdown | nvmlClocksThrottleReasonHwPowerBrakeSlowdown;
    state.set_at_power_limit((reasons & nvmlClocksThrottleReasonSwPowerCap) != 0);
    state.set_throttled((reasons & kSlowdowns) != 0);
  }
#pragma GCC diagnostic pop

  // Returns null if NVML is unavailable or does not know the GPU.
  nvmlDevice_t DeviceOf(const std::string& uuid) const {
    nvmlDevice_t device = nullptr;
    if (nvml_ != nullptr) CALL(nvml_, nvmlDeviceGetHandleByUUID)(uuid.c_str(), &device);
    return device;
  }

  v1::Driver DescribeDriver() const {
    v1::Driver driver;
    int cuda = 0;  // 1000 * major + 10 * minor
    CALL(cuda_, cuDriverGetVersion)(&cuda);
    driver.set_cuda_version(fmt::format("{}.{}", cuda / 1000, cuda % 1000 / 10));
    std::array<char, NVML_SYSTEM_DRIVER_VERSION_BUFFER_SIZE> version{};
    if (nvml_ != nullptr) CALL(nvml_, nvmlSystemGetDriverVersion)(version.data(), version.size());
    driver.set_version(version.data());
    return driver;
  }

  v1::Gpu DescribeGpu(int ordinal) const {
    CUdevice device = 0;
    CALL(cuda_, cuDeviceGet)(&device, ordinal);
    const auto attribute = [&](CUdevice_attribute which) {
      int value = 0;
      CALL(cuda_, cuDeviceGetAttribute)(&value, which, device);
      return value;
    };
    std::array<char, 256> name{};
    CALL(cuda_, cuDeviceGetName)(name.data(), name.size() - 1, device);
    CUuuid uuid{};
    CALL(cuda_, cuDeviceGetUuid_v2)(&uuid, device);
    v1::Gpu gpu;
    gpu.set_model(ValidText(name.data()));
    gpu.set_uuid(UuidText(uuid));
    gpu.set_arch(fmt::format("sm_{}{}", attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                             attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)));
    gpu.set_multiprocessors(attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    if (nvmlDevice_t handle = DeviceOf(gpu.uuid())) {
      unsigned minor_number = 0;
      if (CALL(nvml_, nvmlDeviceGetMinorNumber)(handle, &minor_number) == NVML_SUCCESS) {
        gpu.set_device_number(minor_number);
      }
    }
    return gpu;
  }

  // Each is null if the library is unavailable.
  void* cuda_ = nullptr;
  void* nvml_ = nullptr;
  bool started_ = false;
};

}  // namespace

std::unique_ptr<Gpus> MakeRealGpus() { return std::make_unique<RealGpus>(); }

}  // namespace warpwatch
