// Reads the kernels from a build's output: a log, cubin, object file, library or executable.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "lib/codegen/log_reports.h"
#include "lib/status/status.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// The key is empty for kernels whose log does not name an arch.
using KernelsByArch = std::map<std::string, v1::BuildResult>;

// The name of each kernel in a paste that has figures but no names.
inline constexpr char kUnnamedKernel[] = "unnamed kernel";

struct DeviceFunction {
  // The stack frame, and in a log the spills, each time that the function was compiled. The key is
  // the arch, or empty if the log does not show it.
  std::map<std::string, std::vector<v1::Resources>> frames;
  // The archs for which the figures of some kernel are known to include the function's.
  std::set<std::string> archs_with_caller;
};

// What a file says besides its kernels' figures.
struct FileFacts {
  // Whether it is a binary with code that has yet to be linked.
  bool has_relocatable_code = false;
  // By readable name.
  std::map<std::string, DeviceFunction> functions;
  // For each kernel of a binary, by mangled name. It is false for one that is only there as PTX.
  std::map<std::string, bool> has_machine_code;
  // The remaining fields are for logs.
  std::set<Reporter> reporters;
  // The first error of a build that failed.
  std::string build_error;
  // The first report of a process that failed, which need not be the build.
  std::string process_failure;
  // The mangled name of the kernel in whose report the log ends, if it was cut short there.
  std::string unfinished_kernel;
  // The number of reports that were left out because they lack a name, while others have one.
  int nameless_kernels = 0;
};

// Source files are unknown, so each kernel's `source` is "#1", "#2", … among the kernels of that
// name. If the file has no kernels, the error says why.
absl::StatusOr<KernelsByArch> ReadCompiledFile(std::string_view bytes);
absl::StatusOr<KernelsByArch> ReadCompiledFile(std::string_view bytes, FileFacts& facts);

// Adds the kernels of another file of the same package.
void MergeKernels(KernelsByArch more, KernelsByArch& builds);

}  // namespace warpwatch
