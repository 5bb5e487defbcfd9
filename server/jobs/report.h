// Turns a job's stored results into its report.
#pragma once

#include "lib/compare/compare.h"
#include "server/jobs/matching.h"
#include "server/store/jobs.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

// Derives a job's comparisons from the results it has. They must have been loaded.
v1::GetReportResponse MakeReport(const StoredJob& job, const Fleet& fleet, bool with_samples);

// The comparisons of one benchmark, arch and GPU model, in the order of their candidates.
std::vector<v1::Comparison> ComparisonsOf(const StoredJob& job,
                                          const v1::PlannedComparison& planned);

// The inputs of those comparisons: each variant's evidence, which points into the job, and the
// run's specification.
std::vector<Evidence> SidesOf(const StoredJob& job, const v1::PlannedComparison& planned);
v1::RunSpec SpecOf(const StoredJob& job, const v1::PlannedComparison& planned);

}  // namespace warpwatch
