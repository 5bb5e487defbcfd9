// The command line of Nsight Compute, and the CSV that it prints.
#pragma once

#include "lib/text/text.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

inline constexpr char kDurationMetric[] = "gpu__time_duration.sum";
inline constexpr char kInstructionsMetric[] = "smsp__inst_executed.sum";
inline constexpr char kOccupancyMetric[] = "sm__warps_active.avg.pct_of_peak_sustained_active";
inline constexpr char kDramMetric[] = "dram__bytes.sum";
inline constexpr char kL2Metric[] = "lts__t_bytes.sum";
inline constexpr char kCyclesMetric[] = "gpc__cycles_elapsed.max";
// Each reason for a stall has a metric with this prefix and suffix: the mean number of warps that
// wait for that reason, for each instruction that is issued.
inline constexpr std::string_view kStallMetricPrefix = "smsp__average_warps_issue_stalled_";
inline constexpr std::string_view kStallMetricSuffix = "_per_issue_active.ratio";

inline constexpr char kCountersRefused[] =
    "the driver lets only administrators read counters; its option "
    "NVreg_RestrictProfilingToAdminUsers=0 lets everyone";
inline constexpr char kNoProfiler[] =
    "Nsight Compute is not installed beside the GPU; put its ncu on the worker's PATH";

// The start of a command that measures those metrics, and writes them to the file `report`. It
// leaves the GPU's clocks alone.
Strings NcuCommand(const std::string& program, const std::string& report);

// Why ncu wrote no report, from what it printed.
std::string WhyNcuFailed(std::string_view output);

// Takes a report's raw and source pages, and returns its first launch with that grid and block.
absl::StatusOr<v1::KernelProfile> ReadNcuPages(std::string_view raw, std::string_view source,
                                               const v1::LaunchShape& shape);

}  // namespace warpwatch
