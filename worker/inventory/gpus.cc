#include "worker/inventory/gpus.h"

#include <cuda.h>
#include <dlfcn.h>
#include <fmt/ranges.h>
#include <nvml.h>

#include <array>
#include <span>

#include "lib/files/locations.h"
#include "worker/inventory/toolkits.h"

// Calls a function of a library that was loaded at run time, with the type that its header
// declares. Every function used here is older than the oldest supported driver.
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

class RealGpus : public Gpus {
 public:
  RealGpus() {
    if (nvml_ != nullptr && CALL(nvml_, nvmlInit_v2)() != NVML_SUCCESS) nvml_ = nullptr;
  }

  void Describe(v1::Inventory& inventory) override {
    if (cuda_ == nullptr) return;
    if (const CUresult result = CALL(cuda_, cuInit)(0); result != CUDA_SUCCESS) {
      const char* text = nullptr;
      CALL(cuda_, cuGetErrorString)(result, &text);
      inventory.add_problems(fmt::format("the NVIDIA driver does not start: {} (error {})",
                                         text != nullptr ? text : "unknown",
                                         static_cast<int>(result)));
      return;
    }
    *inventory.mutable_driver() = DescribeDriver();
    if (ChooseCupti(inventory).empty()) {
      inventory.add_problems(fmt::format(
          "its GPUs are not offered, because no toolkit has a CUPTI library that works with this "
          "driver; use `warpwatch toolkit add` to install a toolkit no newer than {}",
          inventory.driver().cuda_version()));
      return;
    }
    int count = 0;
    CALL(cuda_, cuDeviceGetCount)(&count);
    for (int ordinal = 0; ordinal < count; ++ordinal) {
      const v1::Gpu gpu = DescribeGpu(ordinal);
      if (gpu.model().find(" MIG ") == std::string::npos) {
        *inventory.add_gpus() = gpu;
      } else {
        inventory.add_problems(fmt::format(
            "{} is not offered: MIG is not supported, since instances share clocks and power",
            gpu.model()));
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
// Older drivers lack the replacements for these deprecated functions.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    if (CALL(nvml_, nvmlDeviceGetTemperature)(device, NVML_TEMPERATURE_GPU, &value) ==
        NVML_SUCCESS) {
      state.set_temperature_celsius(value);
    }
    unsigned long long reasons = 0;
    CALL(nvml_, nvmlDeviceGetCurrentClocksThrottleReasons)(device, &reasons);
    state.set_at_power_limit((reasons & nvmlClocksThrottleReasonSwPowerCap) != 0);
    constexpr auto kSlowdowns =
        nvmlClocksThrottleReasonHwSlowdown | nvmlClocksThrottleReasonSwThermalSlowdown |
        nvmlClocksThrottleReasonHwThermalSlowdown | nvmlClocksThrottleReasonHwPowerBrakeSlowdown;
    state.set_throttled((reasons & kSlowdowns) != 0);
#pragma GCC diagnostic pop
    return state;
  }

  int CountProcesses(const std::string& uuid) override {
    // Given an array of size 0, NVML returns the required size in `count`.
    unsigned count = 0;
    if (nvmlDevice_t device = DeviceOf(uuid))
      CALL(nvml_, nvmlDeviceGetComputeRunningProcesses_v3)(device, &count, nullptr);
    return static_cast<int>(count);
  }

  absl::StatusOr<Exit> RunOnGpu(const Command& command, const std::stop_token& stop) override {
    return Run(command, stop);
  }

 private:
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
  void* cuda_ = dlopen("libcuda.so.1", RTLD_NOW);
  void* nvml_ = dlopen("libnvidia-ml.so.1", RTLD_NOW);
};

}  // namespace

std::unique_ptr<Gpus> MakeRealGpus() { return std::make_unique<RealGpus>(); }

}  // namespace warpwatch
