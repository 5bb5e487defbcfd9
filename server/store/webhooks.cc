#include "server/store/webhooks.h"

namespace warpwatch {

absl::StatusOr<std::int64_t> InsertWebhook(Database& database, const v1::Webhook& webhook,
                                           const std::string& secret) {
  return database.With<std::int64_t>([&](Transaction& transaction) {
    const Row inserted =
        transaction.QueryRow("INSERT INTO webhooks VALUES (DEFAULT, $1, $2, $3, $4) RETURNING id",
                             {webhook.url(), webhook.slack(), webhook.suite(), secret});
    return inserted.Integer("id");
  });
}

absl::StatusOr<std::vector<v1::Webhook>> ListWebhooks(Database& database) {
  return database.With<std::vector<v1::Webhook>>([](Transaction& transaction) {
    const Rows rows = transaction.Query(R"(
        SELECT id, url, slack, suite, delivered, waiting, last_error FROM webhooks, LATERAL (
          SELECT count(*) - count(next_at) AS delivered, count(next_at) AS waiting, max(error) AS last_error
          FROM deliveries WHERE webhook_id = webhooks.id) AS sent
        ORDER BY id)");
    std::vector<v1::Webhook> webhooks;
    for (const Row& row : rows) {
      v1::Webhook& webhook = webhooks.emplace_back();
      webhook.set_webhook(row.Integer("id"));
      webhook.set_url(row.Text("url"));
      webhook.set_slack(row.Boolean("slack"));
      webhook.set_suite(row.Text("suite"));
      webhook.set_delivered(row.Integer("delivered"));
      webhook.set_waiting(row.Integer("waiting"));
      webhook.set_last_error(row.Text("last_error"));
    }
    return webhooks;
  });
}

absl::Status RemoveWebhook(Database& database, std::int64_t webhook) {
  return database.Transact([&](Transaction& transaction) {
    if (transaction.HasRows("DELETE FROM webhooks WHERE id = $1 RETURNING id", {webhook}))
      return absl::OkStatus();
    return Error(absl::StatusCode::kNotFound,
                 "there is no webhook {}; `warpwatch webhook list` lists them", webhook);
  });
}

void QueueDeliveries(Transaction& transaction, const std::string& suite, const std::string& subject,
                     const std::string& plain, const std::string& slack) {
  transaction.Query(R"(
      INSERT INTO deliveries (webhook_id, subject, body)
      SELECT id, $2, CASE WHEN slack THEN $4 ELSE $3 END FROM webhooks WHERE suite IN ('', $1)
      ON CONFLICT DO NOTHING)",
                    {suite, subject, plain, slack});
}

absl::StatusOr<std::optional<Delivery>> LeaseDelivery(Database& database) {
  return database.With<std::optional<Delivery>>(
      [](Transaction& transaction) -> std::optional<Delivery> {
        const Rows rows = transaction.Query(R"(
            UPDATE deliveries SET attempts = attempts + 1, next_at = farm_now() + interval '2 minutes'
            FROM webhooks WHERE webhooks.id = webhook_id AND deliveries.id = (
              SELECT id FROM deliveries
              -- No retry is that far off, unless the clock has been put back.
              WHERE next_at <= farm_now() OR next_at > farm_now() + interval '2 hours' ORDER BY attempts, next_at, id
              LIMIT 1 FOR UPDATE SKIP LOCKED)
            RETURNING deliveries.id, url, secret, subject, body)");
        if (rows.empty()) return std::nullopt;
        const Row& row = rows[0];
        return Delivery{.number = row.Integer("id"),
                        .url = row.Text("url"),
                        .secret = row.Text("secret"),
                        .subject = row.Text("subject"),
                        .body = row.Text("body")};
      });
}

absl::Status EndDelivery(Database& database, const Delivery& delivery,
                         const absl::Status& outcome) {
  if (outcome.ok()) {
    return database.Query(
        "UPDATE deliveries SET next_at = NULL, body = '', error = '' WHERE id = $1",
        {delivery.number});
  }
  return database.Query(R"(
      UPDATE deliveries SET error = $2,
        next_at = farm_now() + least(3600, 5 * 3 ^ least(attempts - 1, 10)) * interval '1 second'
      WHERE id = $1 AND next_at IS NOT NULL)",
                        {delivery.number, ValidText(Message(outcome))});
}

}  // namespace warpwatch
