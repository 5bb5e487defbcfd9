// A fake libnvidia-ml.so.1, with the functions of nvml.h that the worker calls. It has
// the newer function for the reasons of slowdowns, and the older one for the temperature.
//
//   FAKE_NVML_INIT_ERROR         the result of nvmlInit
//   FAKE_NVML_NO_SENSORS         if set, clocks, power and temperature are not supported
//   FAKE_NVML_THROTTLE_REASONS   the mask of nvmlClocksThrottleReason* bits
//   FAKE_NVML_PROCESSES          the number of compute processes on the first GPU
//   FAKE_NVML_USED_MEBIBYTES     the memory in use
//   FAKE_NVML_UTILISATION        a percentage

#include <nvml.h>

#include <cstdio>
#include <string_view>

#include "tests/fake_cuda/machine.h"

namespace warpwatch::fake_cuda {
namespace {

bool nvml_initialized = false;

const Device* DeviceOf(nvmlDevice_t handle) { return reinterpret_cast<const Device*>(handle); }

nvmlReturn_t ReadSensor(unsigned reading, unsigned* value) {
  if (std::getenv("FAKE_NVML_NO_SENSORS") != nullptr) return NVML_ERROR_NOT_SUPPORTED;
  *value = reading;
  return NVML_SUCCESS;
}

}  // namespace

// With C linkage, these define the functions that nvml.h declares outside the namespace.
extern "C" {

nvmlReturn_t nvmlInit_v2() {
  const int result = IntegerVariable("FAKE_NVML_INIT_ERROR").value_or(NVML_SUCCESS);
  nvml_initialized = result == NVML_SUCCESS;
  return static_cast<nvmlReturn_t>(result);
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* version, unsigned length) {
  if (!nvml_initialized) return NVML_ERROR_UNINITIALIZED;
  if (length < sizeof kKernelModuleVersion) return NVML_ERROR_INSUFFICIENT_SIZE;
  std::snprintf(version, length, "%s", kKernelModuleVersion);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* handle) {
  if (!nvml_initialized) return NVML_ERROR_UNINITIALIZED;
  for (const Device& device : kDevices) {
    if (std::string_view(uuid) != device.uuid) continue;
    *handle = reinterpret_cast<nvmlDevice_t>(const_cast<Device*>(&device));
    return NVML_SUCCESS;
  }
  return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t handle, unsigned* number) {
  *number = DeviceOf(handle)->minor_number;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t, nvmlClockType_t clock, unsigned* megahertz) {
  if (clock == NVML_CLOCK_SM) return ReadSensor(1980, megahertz);
  if (clock == NVML_CLOCK_MEM) return ReadSensor(3201, megahertz);
  return NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t, unsigned* milliwatts) {
  return ReadSensor(700'000, milliwatts);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t, nvmlTemperatureSensors_t, unsigned* celsius) {
  return ReadSensor(41, celsius);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t, unsigned long long* reasons) {
  *reasons = IntegerVariable("FAKE_NVML_THROTTLE_REASONS").value_or(0);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t, nvmlMemory_v2_t* memory) {
  memory->used = IntegerVariable("FAKE_NVML_USED_MEBIBYTES").value_or(0) * (1ULL << 20);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t, nvmlUtilization_t* utilisation) {
  utilisation->gpu = IntegerVariable("FAKE_NVML_UTILISATION").value_or(0);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t handle, unsigned* count,
                                                     nvmlProcessInfo_t*) {
  const unsigned capacity = *count;
  const bool is_first = DeviceOf(handle) == kDevices.data();
  *count = is_first ? IntegerVariable("FAKE_NVML_PROCESSES").value_or(0) : 0;
  return *count > capacity ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

}  // extern "C"
}  // namespace warpwatch::fake_cuda
