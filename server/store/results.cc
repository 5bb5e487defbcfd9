#include "server/store/results.h"

#include "lib/schedule/dates.h"

namespace warpwatch {
namespace {

std::int64_t EnsureTrack(Transaction& transaction, const v1::Track& track) {
  const std::vector<Parameter> key = {track.suite(), track.sweep(), track.benchmark(), track.gpu(),
                                      track.arch(),  track.lane(),  track.threshold()};
  Rows found = transaction.Query(R"(
      UPDATE tracks SET threshold = $7
      WHERE (suite, sweep, benchmark, gpu, arch, lane) = ($1, $2, $3, $4, $5, $6) RETURNING id)",
                                 key);
  if (found.empty())
    found = transaction.Query(
        "INSERT INTO tracks VALUES (DEFAULT, $1, $2, $3, $4, $5, $6, $7) RETURNING id", key);
  return found[0].Integer("id");
}

void MarkLatest(Transaction& transaction, std::int64_t track, const std::string& toolkit,
                const std::string& driver) {
  transaction.Query(R"(
      UPDATE entries SET latest = (id = newest)
      FROM (SELECT id AS newest FROM entries WHERE (track_id, toolkit, driver) = ($1, $2, $3)
            ORDER BY at DESC, id DESC LIMIT 1) AS found
      WHERE (track_id, toolkit, driver) = ($1, $2, $3) AND latest <> (id = newest))",
                    {track, toolkit, driver});
}

std::int64_t InsertEntry(Transaction& transaction, std::int64_t track, const v1::Entry& entry) {
  const Rows made =
      transaction.Query(R"(
      INSERT INTO entries VALUES (DEFAULT, $1, $2, nullif($3::bigint, 0), $4, $5, $6, $7, $8, $9, $10, $11, $12)
      RETURNING id)",
                        {track, ToTime(entry.time()), entry.job(), entry.variant(), entry.toolkit(),
                         entry.driver(), entry.source(), entry.flags(), entry.host_compiler(),
                         entry.workload(), entry.gpu_uuid(), entry.broken()});
  MarkLatest(transaction, track, entry.toolkit(), entry.driver());
  return made[0].Integer("id");
}

// A row without figures only makes its series.
void InsertResults(Transaction& transaction, std::int64_t track, std::int64_t entry,
                   const v1::Reading& reading) {
  std::array<Strings, 11> columns;
  for (const v1::NamedFigures& row : reading.rows()) {
    const v1::Figures& figures = row.figures();
    const auto known = [](bool has, auto value) { return has ? fmt::to_string(value) : ""; };
    const std::array<std::string, 11> cells = {
        row.name(),
        row.method(),
        row.unit(),
        fmt::to_string(row.higher_is_better()),
        known(figures.has_value(), static_cast<float>(figures.value())),
        known(figures.has_error(), static_cast<float>(figures.error())),
        known(figures.has_launches(), static_cast<float>(figures.launches())),
        known(figures.has_registers(), figures.registers()),
        known(figures.has_stack_bytes(), figures.stack_bytes()),
        known(figures.has_spill_store_bytes(), figures.spill_store_bytes()),
        known(figures.has_occupancy(), static_cast<float>(figures.occupancy()))};
    for (std::size_t i = 0; i < cells.size(); ++i) columns[i].push_back(cells[i]);
  }
  transaction.Query(R"(
      INSERT INTO series (track_id, name, method, unit, higher_is_better)
      SELECT $1, * FROM unnest($2::text[], $3::text[], $4::text[], $5::boolean[]) AS given (name, method, unit)
      WHERE NOT EXISTS (SELECT FROM series WHERE (track_id, md5(name), method, unit) =
                                                 ($1, md5(given.name), given.method, given.unit))
      ON CONFLICT DO NOTHING)",
                    {track, columns[0], columns[1], columns[2], columns[3]});
  transaction.Query(R"(
      INSERT INTO results
      SELECT $2, (SELECT id FROM series WHERE (track_id, md5(name), method, unit) =
                                              ($1, md5(given.name), given.method, given.unit)),
             nullif(value, '')::real, nullif(error, '')::real, nullif(launches, '')::real,
             nullif(registers, '')::integer, nullif(stack, '')::integer,
             nullif(spills, '')::integer, nullif(occupancy, '')::real
      FROM unnest($3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[], $9::text[],
                  $10::text[], $11::text[], $12::text[])
        AS given (name, method, unit, value, error, launches, registers, stack, spills, occupancy)
      WHERE value || registers || stack || spills <> '' ON CONFLICT DO NOTHING)",
                    {track, entry, columns[0], columns[1], columns[2], columns[4], columns[5],
                     columns[6], columns[7], columns[8], columns[9], columns[10]});
}

ImportedEntry FindPlace(Transaction& transaction, const v1::Entry& entry) {
  const std::int64_t track = EnsureTrack(transaction, entry.track());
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
  const std::int64_t track = EnsureTrack(transaction, reading.entry().track());
  InsertResults(transaction, track, InsertEntry(transaction, track, reading.entry()), reading);
}

ImportedEntry AddImport(Transaction& transaction, const v1::Reading& reading) {
  ImportedEntry place = FindPlace(transaction, reading.entry());
  if (place.entry == 0) place.entry = InsertEntry(transaction, place.track, reading.entry());
  const Rows added = transaction.Query(
      "INSERT INTO imports VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING entry_id",
      {place.entry, reading.digest(), Parameter::Bytes(reading.SerializeAsString())});
  return {place.track, added.empty() ? 0 : place.entry};
}

ImportedEntry RemoveImport(Transaction& transaction, const v1::Reading& reading) {
  const ImportedEntry place = FindPlace(transaction, reading.entry());
  const Rows removed = transaction.Query(
      "DELETE FROM imports WHERE (entry_id, digest) = ($1, $2) RETURNING entry_id",
      {place.entry, reading.digest()});
  return {place.track, removed.empty() ? 0 : place.entry};
}

absl::StatusOr<std::vector<v1::Reading>> ImportsOf(Transaction& transaction, std::int64_t entry) {
  std::vector<v1::Reading> readings;
  for (const Row& row : transaction.Query(
           "SELECT reading FROM imports WHERE entry_id = $1 ORDER BY digest", {entry}))
    RETURN_IF_ERROR(row.Parse("reading", readings.emplace_back()));
  return readings;
}

void ReplaceResults(Transaction& transaction, const ImportedEntry& place,
                    const v1::Reading& reading) {
  transaction.Query("DELETE FROM results WHERE entry_id = $1", {place.entry});
  InsertResults(transaction, place.track, place.entry, reading);
}

void DropEntriesWithoutImports(Transaction& transaction, const std::set<std::int64_t>& tracks) {
  for (const Row& row : transaction.Query(R"(
           DELETE FROM entries WHERE track_id = ANY($1::integer[])
             AND NOT EXISTS (SELECT FROM imports WHERE entry_id = id)
           RETURNING track_id, toolkit, driver)",
                                          {Texts(tracks)})) {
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
