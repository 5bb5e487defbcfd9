// Webhooks: what they say, and their delivery.
#pragma once

#include <stop_token>

#include "server/store/database.h"
#include "warpwatch/v1/sweep_service.pb.h"

namespace warpwatch {

// These queue a message with the transaction that makes it true, so it is queued exactly once.
void NotifyOfRegression(Transaction& transaction, const v1::Regression& regression);
// Tells of a regression that has just been reopened or withdrawn, and of no other.
void NotifyOfChange(Transaction& transaction, const v1::Regression& regression);
void NotifyOfNight(Transaction& transaction, const v1::Night& night, const std::string& web_url);

// Sends the message that has been due the longest. Returns whether there was one.
absl::StatusOr<bool> DeliverNext(Database& database);

}  // namespace warpwatch
