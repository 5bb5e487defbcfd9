// The few lines with which a report answers, for each candidate, whether it can be adopted.
#pragma once

#include "lib/html/html.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

// Sets the report's `candidates`. A job that has not ended, or has only one variant, gets none.
void AddSummaries(v1::GetReportResponse& report);

// These are empty if the report has no summaries.
std::string SummariesText(const v1::GetReportResponse& report, bool coloured);
std::string SummariesMarkdown(const v1::GetReportResponse& report);
Html SummariesHtml(const v1::GetReportResponse& report);

}  // namespace warpwatch
