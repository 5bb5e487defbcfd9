// Reads each kernel's resource usage, instruction mix and code digest from a cubin.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "lib/codegen/call_graph.h"
#include "lib/status/status.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// Returns the kernels by mangled name. A cubin has every figure that `ptxas -v` prints, except for
// spills and compile time. A kernel's instructions include those of its callees in the cubin.
absl::StatusOr<std::map<std::string, v1::CompiledKernel>> ReadCubin(std::string_view bytes);

// Also fills `graph` with the cubin's functions.
absl::StatusOr<std::map<std::string, v1::CompiledKernel>> ReadCubin(std::string_view bytes,
                                                                    CallGraph& graph);

}  // namespace warpwatch
