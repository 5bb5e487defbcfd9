// Reads what `ptxas -v`, `nvlink -v` and `cuobjdump -res-usage` print.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// Returns an entry for each kernel and arch that a tool reports, in the log's order. Figures that
// the log does not give are left unset. `arch` is the default for entries that name no arch.
std::vector<v1::CompiledKernel> ReadCompilerLog(std::string_view log, const std::string& arch = "");

// The log without the resource usage reports, which leaves the compiler's errors and warnings.
std::string WithoutResourceReports(std::string_view log);

}  // namespace warpwatch
