// Stores webhooks and the queue of messages to deliver to them.
#pragma once

#include <optional>

#include "server/store/database.h"
#include "warpwatch/v1/admin_service.pb.h"

namespace warpwatch {

// Returns the new webhook's number.
absl::StatusOr<std::int64_t> InsertWebhook(Database& database, const v1::Webhook& webhook,
                                           const std::string& secret);
// The URLs are complete and may contain secrets, so they must not be shown as they are.
absl::StatusOr<std::vector<v1::Webhook>> ListWebhooks(Database& database);
absl::Status RemoveWebhook(Database& database, std::int64_t webhook);

// Queues a message for each of the suite's webhooks that has not already had one with this
// `subject`. Slack webhooks get the body `slack`, and the others get `plain`.
void QueueDeliveries(Transaction& transaction, const std::string& suite, const std::string& subject,
                     const std::string& plain, const std::string& slack);

struct Delivery {
  std::int64_t number = 0;
  std::string url;
  std::string secret;
  std::string subject;
  std::string body;
};

// Returns a delivery that is due: the oldest of those with the fewest attempts. No other server
// gets it for two minutes.
absl::StatusOr<std::optional<Delivery>> LeaseDelivery(Database& database);

// Records the outcome. A failed delivery is retried after 5 seconds, and the delay triples with
// each failure up to one hour.
absl::Status EndDelivery(Database& database, const Delivery& delivery, const absl::Status& outcome);

}  // namespace warpwatch
