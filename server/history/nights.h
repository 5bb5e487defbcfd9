// Takes each night through its states. Every step is one transaction, so any server can take the
// next, and only one does.
#pragma once

#include "server/store/database.h"
#include "warpwatch/v1/sweep_service.pb.h"

namespace warpwatch {

absl::StatusOr<absl::Time> NextTimeOf(const v1::Sweep& sweep, absl::Time now);

// Submits the jobs of nights that have begun. It may wait long for a repository.
absl::Status PlanNights(Database& database, const std::string& web_url);

// Begins the nights that are due, and moves on those that have been planned.
absl::Status AdvanceNights(Database& database, const std::string& web_url);

}  // namespace warpwatch
