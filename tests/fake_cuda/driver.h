// What the fake driver offers besides the driver API: kernels that a test can describe, and the
// hooks through which the fake CUPTI observes it. NVIDIA's libraries have a private interface for
// the latter.
#pragma once

#include <cupti.h>

#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace warpwatch::fake_cuda {

// What CUPTI does with the activity record of a launch.
enum class RecordFate {
  kTimed,
  // Both timestamps are 0, as for a rejected launch or when CUPTI lacks device memory.
  kUntimed,
  // The kernel is still running at exit, so the record has no end and needs a forced flush.
  kIncomplete,
  // There is no record, and cuptiActivityGetNumDroppedRecords counts the launch.
  kDropped,
  // There is no record and no count, as when another CUPTI client takes the buffer.
  kLost,
};

struct Kernel {
  std::string name;
  unsigned registers = 0;
  unsigned static_shared_bytes = 0;
  std::uint64_t duration_ns = 0;
  RecordFate record = RecordFate::kTimed;
  // The sticky error that the kernel causes when it runs.
  CUresult fault = CUDA_SUCCESS;
  // Whether it never ends, so that a wait for it never returns.
  bool hangs = false;
  // It does the kernel's work, and returns the factor by which that lengthens the launch.
  std::function<std::uint64_t(void** arguments)> body;
  CUmodule module = nullptr;
  // The limit on dynamic shared memory, which a program can raise.
  int max_dynamic_shared_bytes = 48 << 10;
};

// What CUPTI records of a launch besides its kernel.
struct Execution {
  CUlaunchConfig config{};
  std::uint32_t correlation_id = 0;
  bool in_graph = false;
};

// A CUfunction of the fake driver points to a Kernel.
inline CUfunction HandleOf(Kernel& kernel) { return reinterpret_cast<CUfunction>(&kernel); }

// Each hook is null until a CUPTI client needs it.
struct CuptiHooks {
  void (*on_api_call)(CUpti_CallbackDomain, CUpti_CallbackId, CUpti_CallbackData) = nullptr;
  void (*on_kernel)(const Kernel&, const Execution&) = nullptr;
  void (*on_memcpy)() = nullptr;
  void (*on_module)(std::string_view cubin) = nullptr;
};

// There is one set of hooks in a process, however many copies of CUPTI it has loaded.
CuptiHooks& Hooks();

// Runs the body of an API function between its entry and exit callbacks. `kernel` is null unless
// the function launches one.
CUresult CallApi(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* parameters,
                 const Kernel* kernel, const std::function<CUresult()>& body);

// CallApi for the driver's domain. After a kernel's fault, it returns that error instead.
CUresult CallDriver(CUpti_CallbackId id, const void* parameters, const Kernel* kernel,
                    const std::function<CUresult()>& body);

// The number of launches of each kernel that have run in this process.
std::map<std::string, int>& Executions();

}  // namespace warpwatch::fake_cuda
