// One function for each page. routes.cc maps paths to these functions and checks permissions.
#pragma once

#include "server/web/page.h"
#include "warpwatch/v1/history_service.pb.h"
#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {

Page OverviewPage(const PageRequest& request);
Page MatrixPage(const PageRequest& request);
Page ComparePage(const PageRequest& request);
Page KernelsPage(const PageRequest& request);
Page SeriesPage(const PageRequest& request);
Page RegressionsPage(const PageRequest& request);
Page RegressionPage(const PageRequest& request);
Page PostTriage(const PageRequest& request);
Page JobsPage(const PageRequest& request);
Page JobPage(const PageRequest& request);
Page JobKernelPage(const PageRequest& request);
Page LogPage(const PageRequest& request);
Page PostExplain(const PageRequest& request);
Page InvestigationPage(const PageRequest& request);
Page PatchDownload(const PageRequest& request);
Page BundleDownload(const PageRequest& request);
Page WorkersPage(const PageRequest& request);
Page MetricsPage(const PageRequest& request);

// Parts that several pages show.
Html NoWorkersHint();
Html RegressionsTable(const google::protobuf::RepeatedPtrField<v1::Regression>& regressions);
Html InvestigationHtml(const PageRequest& request,
                       const v1::GetInvestigationResponse& investigation);

// The report's comparisons, as the fields "kernel" and "rows" choose them.
Html FilteredComparisons(const PageRequest& request, v1::GetReportResponse report,
                         const RowAddress& address);

// The suite and the filters that the matrix and ComparePage share, and the URL of ComparePage.
v1::CompareHistoryRequest CompareFilter(const PageRequest& request);
std::string CompareUrl(const v1::CompareHistoryRequest& query);

Html ProgressBar(const v1::JobSummary& job);
Html JobBadge(const v1::JobSummary& job, bool stuck);

// Returns the URL of JobKernelPage for one row of a job's comparison.
std::string JobKernelUrl(std::int64_t job, const v1::Comparison& comparison,
                         const v1::KernelComparison& row);

// These are empty if there is nothing to show. `address` is where the patch is downloaded from.
Html BreakdownHtml(const v1::Explanation& explanation);
Html PatchHtml(const std::string& patch, const std::string& address);
Html TuningHtml(const v1::GetInvestigationResponse& investigation);

}  // namespace warpwatch
