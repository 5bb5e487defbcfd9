// Reads what ptxas, the linkers and cuobjdump report about each function, one message at a time.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// Where a kernel's figures come from. kLinker is nvlink, or the linker in the driver.
enum class Reporter { kPtxas, kLinker, kCuobjdump, kSpillWarning };

// A kernel's own static shared memory, given what the tool printed. Some tools add the 1 KiB that
// the system reserves: cuobjdump from sm_90 on, and the linker for sm_90 alone.
std::uint32_t StaticSharedBytes(std::uint32_t printed_bytes, Reporter reporter,
                                std::string_view arch);

struct KernelReport {
  Reporter reporter = Reporter::kPtxas;
  // The name is empty if the line that gives it is missing.
  v1::CompiledKernel kernel;
  // The kernel's stack frame without those of its callees. Only ptxas reports it.
  std::optional<std::uint32_t> own_stack_bytes;
};

// A "Function properties" message with its stack frame.
struct FrameReport {
  std::string name;
  v1::Resources frame;
  bool is_kernel = false;
  // The index of the kernel whose report this one directly follows, in the same run of ptxas.
  std::optional<std::size_t> after_kernel;
  // Whether that run of ptxas reported a device function before its first kernel, which it does
  // only under separate compilation.
  bool compiled_separately = false;
  // Empty if that run of ptxas compiled no kernel, since only a kernel's report names the arch.
  std::string arch;
};

struct LogReports {
  // Both lists are in the order of the log.
  std::vector<KernelReport> kernels;
  std::vector<FrameReport> frames;
  // The warnings "Registers are spilled to local memory", by function. If a function has several,
  // this is the one with the most spill stores.
  std::map<std::string, v1::Resources> spill_warnings;
  // The kernel in whose report the log ends; empty if the last report is complete.
  std::string unfinished_kernel;
  // The first error of a build that failed; empty if there is none.
  std::string build_error;
  // The first line for which IsProcessFailure holds.
  std::string process_failure;
};

// `arch` is the default for reports that name no arch.
LogReports ReadLogReports(std::string_view log, const std::string& arch);

}  // namespace warpwatch
