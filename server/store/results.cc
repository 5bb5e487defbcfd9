#include "server/store/results.h"

#include "lib/schedule/dates.h"

namespace warpwatch {
namespace {

// Also updates the threshold of an existing track.
std::int64_t FindOrInsertTrack(Transaction& transaction, const v1::Track& track) {
  const std::vector<Parameter> fields = {track.suite(),    track.sweep(), track.benchmark(),
                                         track.gpu(),      track.arch(),  track.lane(),
                                         track.threshold()};
  const Rows updated = transaction.Query(R"(
      UPDATE tracks SET threshold = $7
      WHERE (suite, sweep, benchmark, gpu, arch, lane) = ($1, $2, $3, $4, $5, $6) RETURNING id)",
                                         fields);
  if (!updated.empty()) return updated[0].Integer("id");
  const Row inserted = transaction.QueryRow(
      "INSERT INTO tracks VALUES (DEFAULT, $1, $2, $3, $4, $5, $6, $7) RETURNING id", fields);
  return inserted.Integer("id");
}

// Sets `latest` on the track's newest entry for this toolkit and driver, and clears it on the rest.
void MarkLatest(Transaction& transaction, std::int64_t track, const std::string& toolkit,
                const std::string& driver) {
  transaction.Query(R"(
      UPDATE entries SET latest = (id = newest)
      FROM (SELECT id AS newest FROM entries WHERE (track_id, toolkit, driver) = ($1, $2, $3)
            ORDER BY at DESC, job_id DESC, source COLLATE "C" DESC, id DESC LIMIT 1) AS found
      WHERE (track_id, toolkit, driver) = ($1, $2, $3) AND latest <> (id = newest))",
                    {track, toolkit, driver});
}

std::int64_t InsertEntry(Transaction& transaction, std::int64_t track, const v1::Entry& entry) {
  const Row inserted = transaction.QueryRow(
      R"(
      INSERT INTO entries (track_id, at, job_id, variant, toolkit, driver, source, flags, host_compiler, workload,
                           gpu_uuid, broken, environment)
      VALUES ($1, $2, nullif($3::bigint, 0), $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
      RETURNING id)",
      {track, ToTime(entry.time()), entry.job(), entry.variant(), entry.toolkit(), entry.driver(),
       entry.source(), entry.flags(), entry.host_compiler(), entry.workload(), entry.gpu_uuid(),
       entry.broken(), entry.environment()});
  MarkLatest(transaction, track, entry.toolkit(), entry.driver());
  return inserted.Integer("id");
}

template <class Number>
std::string FigureText(bool is_set, Number figure) {
  return is_set ? fmt::to_string(figure) : "";
}

// A reading's rows as parallel arrays, for SQL's unnest. An unknown figure is an empty string.
struct ResultArrays {
  void Add(const v1::NamedFigures& row) {
    names.push_back(row.name());
    methods.push_back(row.method());
    units.push_back(row.unit());
    higher_is_better.push_back(fmt::to_string(row.higher_is_better()));
    const v1::Figures& figures = row.figures();
    values.push_back(FigureText(figures.has_value(), static_cast<float>(figures.value())));
    errors.push_back(FigureText(figures.has_error(), static_cast<float>(figures.error())));
    launches.push_back(FigureText(figures.has_launches(), static_cast<float>(figures.launches())));
    registers.push_back(FigureText(figures.has_registers(), figures.registers()));
    stack_bytes.push_back(FigureText(figures.has_stack_bytes(), figures.stack_bytes()));
    spill_store_bytes.push_back(
        FigureText(figures.has_spill_store_bytes(), figures.spill_store_bytes()));
    occupancies.push_back(
        FigureText(figures.has_occupancy(), static_cast<float>(figures.occupancy())));
    origins.push_back(fmt::to_string(static_cast<int>(figures.origin())));
    broken.push_back(figures.broken());
    std::ranges::replace(broken.back(), '\n', ' ');
  }

  Strings names, methods, units, higher_is_better, broken, origins;
  Strings values, errors, launches, registers, stack_bytes, spill_store_bytes, occupancies;
};

// A row that has no figures creates its series, but no result.
void InsertResults(Transaction& transaction, std::int64_t track, std::int64_t entry,
                   const v1::Reading& reading) {
  ResultArrays arrays;
  for (const v1::NamedFigures& row : reading.rows()) arrays.Add(row);
  // NOT EXISTS keeps the series that already exist from using up a number each on every call.
  transaction.Query(R"(
      INSERT INTO series (track_id, name, method, unit, higher_is_better)
      SELECT $1, * FROM unnest($2::text[], $3::text[], $4::text[], $5::boolean[]) AS given (name, method, unit)
      WHERE NOT EXISTS (SELECT FROM series WHERE (track_id, md5(name), method, unit) =
                                                 ($1, md5(given.name), given.method, given.unit))
      ON CONFLICT DO NOTHING)",
                    {track, arrays.names, arrays.methods, arrays.units, arrays.higher_is_better});
  // An unknown figure is an empty string, so the WHERE clause skips rows that have no figure.
  transaction.Query(R"(
      INSERT INTO results
      SELECT $2, (SELECT id FROM series WHERE (track_id, md5(name), method, unit) =
                                              ($1, md5(given.name), given.method, given.unit)),
             nullif(value, '')::real, nullif(error, '')::real, nullif(launches, '')::real,
             nullif(registers, '')::integer, nullif(stack, '')::integer,
             nullif(spills, '')::integer, nullif(occupancy, '')::real, nullif(broken, ''), nullif(origin, 0)
      FROM unnest($3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[], $9::text[],
                  $10::text[], $11::text[], $12::text[], $13::text[], $14::smallint[])
        AS given (name, method, unit, value, error, launches, registers, stack, spills, occupancy, broken, origin)
      WHERE value || registers || stack || spills || broken <> '' ON CONFLICT DO NOTHING)",
                    {track, entry, arrays.names, arrays.methods, arrays.units, arrays.values,
                     arrays.errors, arrays.launches, arrays.registers, arrays.stack_bytes,
                     arrays.spill_store_bytes, arrays.occupancies, arrays.broken, arrays.origins});
}

// The returned `entry` is 0 if there is none yet.
ImportedEntry FindImportedEntry(Transaction& transaction, const v1::Entry& entry) {
  const std::int64_t track = FindOrInsertTrack(transaction, entry.track());
  const Rows found = transaction.Query(
      "SELECT id FROM entries WHERE (track_id, at, toolkit, driver, source) = ($1, $2, $3, $4, $5)",
      {track, ToTime(entry.time()), entry.toolkit(), entry.driver(), entry.source()});
  return {track, found.empty() ? 0 : found[0].Integer("id")};
}

}  // namespace

void LockSuite(Transaction& transaction, const std::string& suite) {
  transaction.Query("SELECT pg_advisory_xact_lock(hashtextextended('history of ' || $1, 0))",
                    {suite});
}

void InsertReading(Transaction& transaction, const v1::Reading& reading) {
  const std::int64_t track = FindOrInsertTrack(transaction, reading.entry().track());
  InsertResults(transaction, track, InsertEntry(transaction, track, reading.entry()), reading);
}

// Each is put a second before the next, so that they keep their order.
void MoveFutureNightsBefore(Transaction& transaction, const v1::Night& night) {
  const std::vector<Parameter> parameters = {night.sweep(), ToTime(night.start_time())};
  const bool any = transaction.HasRows(R"(
      UPDATE nights SET started_at = $2 WHERE sweep = $1 AND started_at >= $2::timestamptz + interval '1 second'
      RETURNING id)",
                                       parameters);
  if (!any) return;
  transaction.Query(R"(
      UPDATE entries SET at = $2 - place * interval '1 second'
      FROM (SELECT entries.id, dense_rank() OVER (ORDER BY at DESC) AS place
            FROM tracks JOIN entries ON track_id = tracks.id WHERE sweep = $1 AND at > $2) AS future
      WHERE entries.id = future.id)",
                    parameters);
}

ImportedEntry AddImport(Transaction& transaction, const v1::Reading& reading,
                        const std::string& submitter) {
  ImportedEntry target = FindImportedEntry(transaction, reading.entry());
  if (target.entry == 0) target.entry = InsertEntry(transaction, target.track, reading.entry());
  const bool added = transaction.HasRows(
      "INSERT INTO imports VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING entry_id",
      {target.entry, reading.digest(), Parameter::Bytes(reading.SerializeAsString()), submitter});
  return {target.track, added ? target.entry : 0};
}

ImportedEntry RemoveImport(Transaction& transaction, const v1::Reading& reading) {
  const ImportedEntry target = FindImportedEntry(transaction, reading.entry());
  const Rows removed = transaction.Query(
      "DELETE FROM imports WHERE (entry_id, digest) = ($1, $2) RETURNING submitter",
      {target.entry, reading.digest()});
  if (removed.empty()) return {target.track};
  if (removed[0].IsNull("submitter")) return target;
  return {target.track, target.entry, removed[0].Text("submitter")};
}

absl::StatusOr<std::vector<v1::Reading>> ImportsOf(Transaction& transaction, std::int64_t entry) {
  std::vector<v1::Reading> readings;
  const Rows rows =
      transaction.Query("SELECT reading FROM imports WHERE entry_id = $1 ORDER BY digest", {entry});
  for (const Row& row : rows) RETURN_IF_ERROR(row.Parse("reading", readings.emplace_back()));
  return readings;
}

void ReplaceResults(Transaction& transaction, const ImportedEntry& target,
                    const v1::Reading& reading) {
  transaction.Query("DELETE FROM results WHERE entry_id = $1", {target.entry});
  InsertResults(transaction, target.track, target.entry, reading);
}

void DropEntriesWithoutImports(Transaction& transaction, const std::set<std::int64_t>& tracks) {
  const Rows deleted = transaction.Query(R"(
      DELETE FROM entries WHERE track_id = ANY($1::integer[])
        AND NOT EXISTS (SELECT FROM imports WHERE entry_id = id)
      RETURNING track_id, toolkit, driver)",
                                         {Texts(tracks)});
  for (const Row& row : deleted) {
    MarkLatest(transaction, row.Integer("track_id"), row.Text("toolkit"), row.Text("driver"));
  }
  transaction.Query(R"(
      DELETE FROM series WHERE track_id = ANY($1::integer[]) AND NOT EXISTS (
        SELECT FROM entries JOIN results ON (entry_id, series_id) = (entries.id, series.id)
        WHERE entries.track_id = series.track_id))",
                    {Texts(tracks)});
  transaction.Query(R"(
      DELETE FROM tracks WHERE id = ANY($1::integer[])
        AND NOT EXISTS (SELECT FROM entries WHERE track_id = tracks.id))",
                    {Texts(tracks)});
}

}  // namespace warpwatch
