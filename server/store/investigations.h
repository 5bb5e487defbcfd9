// Stores the investigations that `warpwatch explain` starts. An investigation has a case (its
// inputs), steps (the jobs that it runs) and a report (what it has found so far).
#pragma once

#include <vector>

#include "server/store/database.h"
#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {

struct StoredInvestigation {
  v1::GetInvestigationResponse report;
  std::string user;
};

// Returns the number of an investigation for this request. An earlier investigation of the same
// request is reused if it is running or has finished without trouble, unless the request has
// `again` set or the fleet has since gained a toolkit, GPU or driver.
absl::StatusOr<std::int64_t> InsertInvestigation(Database& database,
                                                 const v1::StartInvestigationRequest& request,
                                                 const v1::Case& new_case);

absl::StatusOr<StoredInvestigation> LoadInvestigation(Database& database, std::int64_t number,
                                                      bool with_case);

// Returns the job's finished and incomplete investigations, newest first.
absl::StatusOr<std::vector<std::int64_t>> FinishedInvestigations(Database& database,
                                                                 std::int64_t job);

// Returns the running investigations whose steps have all ended, and which can therefore advance.
absl::StatusOr<std::vector<std::int64_t>> ReadyInvestigations(Database& database);

// Stores the report, and submits `plans` as the jobs of the report's newest steps. With no `plans`
// the investigation ends, and `complete` says that none of its steps was cut short. Does nothing if
// the investigation was cancelled or no longer has `steps_before` steps, which means that another
// server has advanced it.
absl::Status StoreProgress(Database& database, std::int64_t number, int steps_before,
                           const v1::GetInvestigationResponse& report,
                           const std::vector<v1::JobPlan>& plans, bool complete);

// Ends a running investigation as incomplete. It keeps what it has found, unless that is damaged.
void SetInvestigationAside(Transaction& transaction, std::int64_t number, const std::string& error);

// Cancels the job's running investigations. Returns the jobs of their steps, for the caller to
// cancel.
absl::StatusOr<std::vector<std::int64_t>> CancelInvestigations(Database& database,
                                                               std::int64_t job);

// Returns the investigation that the farm started for a regression that this job confirmed, or 0 if
// there is none.
absl::StatusOr<std::int64_t> InvestigationOfRerun(Database& database, std::int64_t job);

// Returns the job's investigations in any state, oldest first.
absl::StatusOr<std::vector<std::int64_t>> InvestigationsOf(Database& database, std::int64_t job);

}  // namespace warpwatch
