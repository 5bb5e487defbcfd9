#include "server/store/failing_items.h"

#include "lib/status/exceptions.h"

namespace warpwatch {
namespace {

constexpr std::int64_t kMaxTries = 4;
constexpr char kTryNeverEnded[] = "the server stopped while it was working on it";

// Returns the number of the try that begins, or 0 if none is due.
absl::StatusOr<std::int64_t> BeginTry(Database& database, const ItemStep& step) {
  return database.With<std::int64_t>([&](Transaction& transaction) -> std::int64_t {
    // The count has to outlast the server's process, but not the database's.
    transaction.Script("SET LOCAL synchronous_commit = off");
    const Rows begun = transaction.Query(R"(
        INSERT INTO failing_items AS old (kind, item, retry_at) VALUES ($1, $2, farm_now() + interval '1 second')
        ON CONFLICT (kind, item) DO UPDATE
          SET tries = old.tries + 1, error = NULL,
              retry_at = farm_now() + interval '1 second' * 4 ^ least(old.tries, $3::integer)
          WHERE old.retry_at <= farm_now()
        RETURNING tries)",
                                         {StoredName(step.kind), step.item, kMaxTries});
    return begun.empty() ? 0 : begun[0].Integer("tries");
  });
}

absl::Status ForgetTries(Database& database, const ItemStep& step) {
  return database.Transact([&](Transaction& transaction) {
    transaction.Script("SET LOCAL synchronous_commit = off");
    transaction.Query("DELETE FROM failing_items WHERE kind = $1 AND item = $2",
                      {StoredName(step.kind), step.item});
    return absl::OkStatus();
  });
}

// Returns the failure, for the server's log.
absl::Status RecordFailure(Database& database, const ItemStep& step, const std::string& error,
                           bool is_last) {
  RETURN_IF_ERROR(database.Transact([&](Transaction& transaction) {
    transaction.Query(R"(
        UPDATE failing_items SET error = $3, retry_at = CASE WHEN NOT $4 THEN retry_at END
        WHERE kind = $1 AND item = $2)",
                      {StoredName(step.kind), step.item, error, is_last});
    if (is_last) step.set_aside(transaction, error);
    return absl::OkStatus();
  }));
  return Failure("{} {} {}: {}", StoredName(step.kind), step.item,
                 is_last ? "is set aside" : "failed, and will be tried again", error);
}

}  // namespace

absl::Status TryStep(Database& database, const ItemStep& step) {
  ASSIGN_OR_RETURN(const std::int64_t number, BeginTry(database, step));
  if (number == 0) return absl::OkStatus();
  if (number > kMaxTries) return RecordFailure(database, step, kTryNeverEnded, /*is_last=*/true);
  absl::Status status = CatchExceptions(step.work);
  if (!status.ok() && !absl::IsUnavailable(status))
    return RecordFailure(database, step, ValidText(Message(status)), number == kMaxTries);
  status.Update(ForgetTries(database, step));
  return status;
}

}  // namespace warpwatch
