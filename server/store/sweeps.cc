#include "server/store/sweeps.h"

#include "lib/schedule/dates.h"
#include "server/store/stored_enums.h"

namespace warpwatch {
namespace {

absl::StatusOr<StoredNight> NightFromRow(const Row& row) {
  StoredNight stored;
  RETURN_IF_ERROR(row.Parse("report", stored.night));
  // A night that was set aside can be shown even if its sweep's definition is damaged.
  const absl::Status defined = row.Parse("definition", stored.sweep);
  if (!defined.ok() && stored.night.error().empty()) return defined;
  stored.night.set_night(row.Integer("id"));
  stored.night.set_state(FromStoredName<v1::NightState>(row.Text("state")));
  stored.night.set_sweep(row.Text("sweep"));
  if (stored.night.suite().empty()) stored.night.set_suite(stored.sweep.request().suite().name());
  *stored.night.mutable_start_time() = ToTimestamp(row.Time("started_at"));
  if (!row.IsNull("held_seconds")) stored.waited = absl::Seconds(row.Integer("held_seconds"));
  return stored;
}

absl::StatusOr<StoredNight> SelectNight(Transaction& transaction, std::int64_t night) {
  const Rows rows = transaction.Query(R"(
      SELECT report, definition, id, sweep, state, extract(epoch FROM started_at) AS started_at,
             extract(epoch FROM farm_now() - held_since) AS held_seconds
      FROM nights WHERE id = $1)",
                                      {night});
  if (rows.empty()) return Error(absl::StatusCode::kNotFound, "there is no night {}", night);
  return NightFromRow(rows[0]);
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
        ON CONFLICT (name) DO UPDATE SET definition = $2, scheduled_at = farm_now(),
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
  return database.Query("UPDATE sweeps SET next_at = $2, scheduled_at = farm_now() WHERE name = $1",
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
  // A sweep that is damaged or has an invalid schedule must not keep the other sweeps from running.
  absl::Status first_error;
  RETURN_IF_ERROR(database.Transact([&](Transaction& transaction) {
    const Rows due = transaction.Query(R"(
        SELECT definition, extract(epoch FROM farm_now()) AS now, next_at <= farm_now() AS is_due FROM sweeps
        WHERE next_at <= farm_now() OR (next_at IS NOT NULL AND scheduled_at > farm_now() + interval '1 hour')
        FOR NO KEY UPDATE SKIP LOCKED)");
    for (const Row& row : due) {
      v1::Sweep sweep;
      const absl::Status parsed = row.Parse("definition", sweep);
      first_error.Update(parsed);
      if (!parsed.ok()) continue;
      const absl::StatusOr<absl::Time> next_time = next(sweep, row.Time("now"));
      first_error.Update(next_time.status());
      if (!next_time.ok()) continue;
      transaction.Query("UPDATE sweeps SET next_at = $2, scheduled_at = farm_now() WHERE name = $1",
                        {sweep.name(), *next_time});
      if (row.Boolean("is_due")) transaction.Query(kBeginNight, {sweep.name()});
    }
    return absl::OkStatus();
  }));
  return first_error;
}

absl::StatusOr<StoredNight> LoadNight(Database& database, std::int64_t night) {
  return database.With<StoredNight>(
      [&](Transaction& transaction) { return SelectNight(transaction, night); });
}

absl::StatusOr<std::vector<std::int64_t>> UnendedNights(Database& database,
                                                        const std::vector<v1::NightState>& states) {
  Strings names;
  for (const v1::NightState state : states) names.push_back(StoredName(state));
  return database.With<std::vector<std::int64_t>>([&](Transaction& transaction) {
    // The first condition lets the query use the index of unended nights.
    const Rows rows = transaction.Query(
        "SELECT id FROM nights WHERE state <> 'ended' AND state = ANY($1::text[]) ORDER BY id",
        {names});
    return IntegerColumn(rows, "id");
  });
}

std::optional<v1::Night> SetNightAside(Transaction& transaction, std::int64_t night,
                                       const std::string& error) {
  const Rows unended = transaction.Query(
      "SELECT report FROM nights WHERE id = $1 AND state <> 'ended' FOR NO KEY UPDATE", {night});
  if (unended.empty()) return std::nullopt;
  v1::Night report;
  if (!unended[0].Parse("report", report).ok()) report.Clear();
  report.clear_reruns();
  report.set_error(error);
  report.add_not_covered("the rest of the night, which kept failing and was set aside: " + error);
  transaction.Query(
      "UPDATE nights SET state = 'ended', report = $2, held_since = NULL WHERE id = $1",
      {night, Parameter::Bytes(report.SerializeAsString())});
  return SelectNight(transaction, night).value_or(StoredNight{report}).night;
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
