#include "server/store/migrate.h"

#include <iterator>

namespace warpwatch {
namespace {

// The text of migrations/*.sql in order, which CMake generates. Never edit a released migration.
constexpr const char* kMigrations[] = {
#include "migrations.inc"
};

}  // namespace

absl::Status Migrate(Database& database) {
  return database.Transact([](Transaction& transaction) {
    transaction.Script(R"(
      SELECT pg_advisory_xact_lock(hashtext('warpwatch migrations'));
      CREATE TABLE IF NOT EXISTS migrations (
        version integer PRIMARY KEY,
        applied_at timestamptz NOT NULL DEFAULT now()))");
    const std::int64_t current_version =
        transaction.QueryRow("SELECT max(version) AS version FROM migrations").Integer("version");
    if (current_version > std::ssize(kMigrations)) {
      return Error(absl::StatusCode::kFailedPrecondition,
                   "the database has schema {}, and this server knows only up to {}; upgrade it",
                   current_version, std::size(kMigrations));
    }
    for (std::int64_t version = current_version + 1; version <= std::ssize(kMigrations);
         ++version) {
      transaction.Script(kMigrations[version - 1]);
      transaction.Query("INSERT INTO migrations (version) VALUES ($1)", {version});
    }
    return absl::OkStatus();
  });
}

}  // namespace warpwatch
