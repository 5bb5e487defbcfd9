// Reads the kernels in what `ptxas -v`, `nvlink -v` and `cuobjdump -res-usage` print.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/codegen/log_reports.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// Returns an entry for each kernel and arch that a tool reports, in the log's order. Figures that
// the log does not give are left unset. `arch` is the default for entries that name no arch.
//
// The entries from ptxas include the stack and spills of the kernel's callees, as far as the log
// shows them. A callee with an empty name stands for functions that the log does not identify.
// Relocatable code, and a function whose address is taken, look like recursion in a log, so check
// the callees against the cubin's call graph.
std::vector<v1::CompiledKernel> ReadCompilerLog(std::string_view log, const std::string& arch = "");

// Like ReadCompilerLog, for a caller that has nothing but the log. It also says which tool reported
// each kernel, and keeps the kernels whose names are missing. A function counts as a callee only if
// the kernel's stack confirms that.
LogReports ReadKernelReports(std::string_view log, const std::string& arch = "");

// Whether two reports can be for the same arch. A linker names the arch only if there are several.
bool IsSameTarget(const v1::CompiledKernel& a, const v1::CompiledKernel& b);

// The log without the resource usage reports, which leaves the compiler's errors and warnings.
std::string WithoutResourceReports(std::string_view log);

}  // namespace warpwatch
