#include "server/store/sweeps.h"

#include "lib/schedule/dates.h"
#include "server/store/stored_enums.h"

namespace warpwatch {
namespace {

absl::StatusOr<StoredNight> NightFromRow(const Row& row) {
  StoredNight stored;
  RETURN_IF_ERROR(row.Parse("report", stored.night));
  RETURN_IF_ERROR(row.Parse("definition", stored.sweep));
  stored.night.set_night(row.Integer("id"));
  stored.night.set_state(FromStoredName<v1::NightState>(row.Text("state")));
  stored.night.set_sweep(stored.sweep.name());
  if (stored.night.suite().empty()) stored.night.set_suite(stored.sweep.request().suite().name());
  *stored.night.mutable_start_time() = ToTimestamp(row.Time("started_at"));
  if (!row.IsNull("held_seconds")) stored.waited = absl::Seconds(row.Integer("held_seconds"));
  return stored;
}

// `condition` is the SQL of a WHERE clause.
absl::StatusOr<std::vector<StoredNight>> SelectNights(
    Transaction& transaction, const char* condition,
    const std::vector<Parameter>& parameters = {}) {
  const std::string sql = fmt::format(R"(
      SELECT report, definition, id, state, extract(epoch FROM started_at) AS started_at,
             extract(epoch FROM farm_now() - held_since) AS held_seconds
      FROM nights WHERE {} ORDER BY id)",
                                      condition);
  std::vector<StoredNight> nights;
  for (const Row& row : transaction.Query(sql, parameters)) {
    ASSIGN_OR_RETURN(StoredNight night, NightFromRow(row));
    nights.push_back(std::move(night));
  }
  return nights;
}

absl::StatusOr<StoredNight> SelectNight(Transaction& transaction, std::int64_t night) {
  ASSIGN_OR_RETURN(const auto nights, SelectNights(transaction, "id = $1", {night}));
  if (nights.empty()) return Error(absl::StatusCode::kNotFound, "there is no night {}", night);
  return nights[0];
}

constexpr char kBeginNight[] = R"(
    INSERT INTO nights (sweep, definition) SELECT name, definition FROM sweeps
    WHERE name = $1 AND NOT EXISTS (SELECT FROM nights WHERE sweep = $1 AND state <> 'ended')
    ON CONFLICT DO NOTHING)";

}  // namespace

absl::Status StoreSweep(Database& database, const v1::Sweep& sweep,
                        const std::set<std::string>& trees, absl::Time next, bool replace) {
  return database.Transact([&](Transaction& transaction) {
    const bool stored = transaction.HasRows(
        R"(
        INSERT INTO sweeps VALUES ($1, $2, $3)
        ON CONFLICT (name) DO UPDATE SET definition = $2,
          next_at = CASE WHEN sweeps.next_at IS NOT NULL THEN $3::timestamptz END WHERE $4
        RETURNING name)",
        {sweep.name(), Parameter::Bytes(sweep.SerializeAsString()), next, replace});
    if (!stored) {
      return BadInput("there is a sweep named {}; --replace changes it, and --name makes another",
                      sweep.name());
    }
    transaction.Query("DELETE FROM sweep_trees WHERE sweep = $1", {sweep.name()});
    transaction.Query("INSERT INTO sweep_trees SELECT $1, unnest($2::text[])",
                      {sweep.name(), Strings(trees.begin(), trees.end())});
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<v1::Sweep>> ListSweeps(Database& database, const std::string& name) {
  using SweepList = std::vector<v1::Sweep>;
  return database.With<SweepList>([&](Transaction& transaction) -> absl::StatusOr<SweepList> {
    const Rows rows = transaction.Query(R"(
        SELECT definition, extract(epoch FROM next_at) AS next_at,
               (SELECT max(id) FROM nights WHERE sweep = name) AS latest_night
        FROM sweeps WHERE $1 IN ('', name) ORDER BY name)",
                                        {name});
    SweepList sweeps;
    for (const Row& row : rows) {
      v1::Sweep& sweep = sweeps.emplace_back();
      RETURN_IF_ERROR(row.Parse("definition", sweep));
      sweep.set_paused(row.IsNull("next_at"));
      if (!sweep.paused()) *sweep.mutable_next_time() = ToTimestamp(row.Time("next_at"));
      if (row.IsNull("latest_night")) continue;
      ASSIGN_OR_RETURN(const StoredNight latest,
                       SelectNight(transaction, row.Integer("latest_night")));
      *sweep.mutable_latest_night() = latest.night;
      sweep.mutable_latest_night()->clear_reruns();
    }
    return sweeps;
  });
}

absl::StatusOr<v1::Sweep> LoadSweep(Database& database, const std::string& name) {
  ASSIGN_OR_RETURN(const auto sweeps, ListSweeps(database, name));
  if (!name.empty() && !sweeps.empty()) return sweeps[0];
  return Error(absl::StatusCode::kNotFound,
               "there is no sweep \"{}\"; `warpwatch sweep list` lists them", name);
}

absl::Status ScheduleSweep(Database& database, const std::string& name,
                           std::optional<absl::Time> next) {
  return database.Query("UPDATE sweeps SET next_at = $2 WHERE name = $1",
                        {name, next ? Parameter(*next) : std::nullopt});
}

absl::Status RemoveSweep(Database& database, const std::string& name) {
  return database.Query("DELETE FROM sweeps WHERE name = $1", {name});
}

absl::Status BeginNight(Database& database, const std::string& sweep) {
  return database.Query(kBeginNight, {sweep});
}

absl::Status BeginDueNights(
    Database& database,
    const std::function<absl::StatusOr<absl::Time>(const v1::Sweep&, absl::Time now)>& next) {
  // A sweep whose schedule is invalid must not keep the other sweeps from running.
  absl::Status first_error;
  RETURN_IF_ERROR(database.Transact([&](Transaction& transaction) {
    const Rows due = transaction.Query(R"(
        SELECT definition, extract(epoch FROM farm_now()) AS now FROM sweeps
        WHERE next_at <= farm_now() FOR NO KEY UPDATE SKIP LOCKED)");
    for (const Row& row : due) {
      v1::Sweep sweep;
      RETURN_IF_ERROR(row.Parse("definition", sweep));
      const absl::StatusOr<absl::Time> next_time = next(sweep, row.Time("now"));
      first_error.Update(next_time.status());
      if (!next_time.ok()) continue;
      transaction.Query("UPDATE sweeps SET next_at = $2 WHERE name = $1",
                        {sweep.name(), *next_time});
      transaction.Query(kBeginNight, {sweep.name()});
    }
    return absl::OkStatus();
  }));
  return first_error;
}

absl::StatusOr<StoredNight> LoadNight(Database& database, std::int64_t night) {
  return database.With<StoredNight>(
      [&](Transaction& transaction) { return SelectNight(transaction, night); });
}

absl::StatusOr<std::vector<StoredNight>> UnendedNights(Database& database) {
  return database.With<std::vector<StoredNight>>(
      [](Transaction& transaction) { return SelectNights(transaction, "state <> 'ended'"); });
}

absl::Status SetNightWaiting(Database& database, std::int64_t night, bool waiting) {
  return database.Query(R"(
      UPDATE nights SET held_since = CASE WHEN $2 THEN farm_now() END
      WHERE id = $1 AND (held_since IS NOT NULL) <> $2)",
                        {night, waiting});
}

absl::Status TransitionNight(Database& database, const v1::Night& night,
                             const std::function<absl::Status(Transaction&, v1::Night&)>& change) {
  return database.Transact([&](Transaction& transaction) {
    const bool unchanged =
        transaction.HasRows("SELECT FROM nights WHERE id = $1 AND state = $2 FOR NO KEY UPDATE",
                            {night.night(), StoredName(night.state())});
    if (!unchanged) return absl::OkStatus();
    v1::Night moved = night;
    RETURN_IF_ERROR(change(transaction, moved));
    transaction.Query(
        "UPDATE nights SET state = $2, report = $3, held_since = NULL WHERE id = $1",
        {night.night(), StoredName(moved.state()), Parameter::Bytes(moved.SerializeAsString())});
    return absl::OkStatus();
  });
}

}  // namespace warpwatch
