// Describes how far a job has got.
#pragma once

#include "server/jobs/matching.h"
#include "server/store/jobs.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

// The job's tasks with their titles, and why each queued one waits.
v1::GetJobResponse DescribeProgress(const StoredJob& job, const Fleet& fleet);

}  // namespace warpwatch
