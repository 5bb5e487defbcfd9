// Renders a job's report and unfinished tasks for the terminal.
#pragma once

#include <string>

#include "lib/report/states.h"
#include "lib/report/terminal.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

// Formats a time as "2026-03-04 17:20", in the local time zone.
std::string LocalTime(const google::protobuf::Timestamp& time);

std::string RenderReport(const v1::GetReportResponse& report, const TerminalOptions& options);

}  // namespace warpwatch
