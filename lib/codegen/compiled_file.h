// Reads the kernels from a build's output: a log, cubin, object file, library or executable.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "lib/status/status.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// The key is empty for kernels whose log does not name an arch.
using KernelsByArch = std::map<std::string, v1::BuildResult>;

// Source files are unknown, so each kernel's `source` is "#1", "#2", … among the kernels of that
// name. If the file has no kernels, the error says why.
absl::StatusOr<KernelsByArch> ReadCompiledFile(std::string_view bytes);

}  // namespace warpwatch
