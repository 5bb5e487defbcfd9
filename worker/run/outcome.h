// Decides whether one process of a benchmark ran correctly. Its times count only if it did.
#pragma once

#include "lib/process/process.h"
#include "warpwatch/v1/task.pb.h"
#include "worker/run/trace.h"

namespace warpwatch {

bool ReportsMetrics(const v1::Benchmark& benchmark);

// Whether any of the benchmark's results are timed on the host, where CPU load can affect them.
bool IsHostTimed(const v1::Benchmark& benchmark);

absl::Duration TimeLimitOf(const v1::Benchmark& benchmark);

// Returns the outcome. Unless that is MEASURED, the result also has the reason and the last lines
// of the program's output.
v1::VariantRun ClassifyRun(const v1::Benchmark& benchmark, const Exit& exit, const Trace& trace);

// Marks `run` UNSUPPORTED if the process loaded a driver version other than `driver`. A program can
// bypass LD_LIBRARY_PATH, and its times then do not belong to the requested driver.
void CheckLoadedDriver(const Trace& trace, const std::string& driver, v1::VariantRun& run);

}  // namespace warpwatch
