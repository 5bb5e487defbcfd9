#include "server/store/series.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "lib/compare/continued_series.h"
#include "lib/schedule/dates.h"
#include "lib/text/version.h"

namespace warpwatch {
namespace {

// `subquery` is SQL that selects whole rows of the table `entries`.
std::vector<v1::Entry> SelectEntries(Transaction& transaction, const char* subquery,
                                     const std::vector<Parameter>& parameters) {
  std::vector<v1::Entry> entries;
  const std::string sql = fmt::format(R"(
      SELECT chosen.id AS entry_id, extract(epoch FROM at) AS at, job_id, variant, toolkit, driver, source, flags,
             host_compiler, environment, workload, gpu_uuid, broken,
             track_id, suite, sweep, benchmark, gpu, arch, lane, threshold
      FROM ({}) AS chosen JOIN tracks ON tracks.id = track_id)",
                                      subquery);
  for (const Row& row : transaction.Query(sql, parameters)) {
    v1::Entry& entry = entries.emplace_back();
    entry.set_entry(row.Integer("entry_id"));
    *entry.mutable_time() = ToTimestamp(row.Time("at"));
    entry.set_job(row.Integer("job_id"));
    entry.set_variant(row.Integer("variant"));
    entry.set_toolkit(row.Text("toolkit"));
    entry.set_driver(row.Text("driver"));
    entry.set_source(row.Text("source"));
    entry.set_flags(row.Text("flags"));
    entry.set_host_compiler(row.Text("host_compiler"));
    entry.set_environment(row.Text("environment"));
    entry.set_workload(row.Text("workload"));
    entry.set_gpu_uuid(row.Text("gpu_uuid"));
    entry.set_broken(row.Text("broken"));
    v1::Track& track = *entry.mutable_track();
    track.set_track(row.Integer("track_id"));
    track.set_suite(row.Text("suite"));
    track.set_sweep(row.Text("sweep"));
    track.set_benchmark(row.Text("benchmark"));
    track.set_gpu(row.Text("gpu"));
    track.set_arch(row.Text("arch"));
    track.set_lane(row.Text("lane"));
    track.set_threshold(row.Real("threshold"));
  }
  // The order of imports that have the same date must not depend on which was imported first.
  std::ranges::sort(entries, [](const v1::Entry& a, const v1::Entry& b) {
    if (a.time().seconds() != b.time().seconds()) return a.time().seconds() < b.time().seconds();
    const auto key = [](const v1::Entry& entry) {
      return std::tuple(entry.job(), VersionNumbers(entry.toolkit()),
                        VersionNumbers(entry.driver()), entry.source(), entry.entry());
    };
    return key(a) < key(b);
  });
  return entries;
}

// Returns all series of the entries' tracks, with no cells yet.
std::vector<SeriesColumn> LoadEmptyColumns(Transaction& transaction,
                                           const std::vector<v1::Entry>& entries) {
  std::set<std::int64_t> tracks;
  for (const v1::Entry& entry : entries) tracks.insert(entry.track().track());
  const Rows rows = transaction.Query(R"(
      SELECT id, name, method, unit, higher_is_better FROM series
      WHERE track_id = ANY($1::integer[]) ORDER BY id)",
                                      {Texts(tracks)});
  std::vector<SeriesColumn> columns;
  for (const Row& row : rows) {
    SeriesColumn& column = columns.emplace_back();
    column.series.set_series(row.Integer("id"));
    column.series.set_name(row.Text("name"));
    column.series.set_method(row.Text("method"));
    column.series.set_unit(row.Text("unit"));
    column.series.set_higher_is_better(row.Boolean("higher_is_better"));
  }
  return columns;
}

// Keeps the `wanted` series, and those that may continue them or be continued by them. Returns the
// numbers of all that it kept.
std::vector<std::int64_t> KeepRelatedColumns(const std::vector<std::int64_t>& wanted,
                                             std::vector<SeriesColumn>& columns) {
  // A library may have thousands of instances of one template, too many to load for one chart.
  constexpr std::size_t kMaxRelatedKernels = 200;
  std::map<std::string, std::vector<std::int64_t>> by_name;
  std::map<std::string, std::vector<std::int64_t>> by_function;
  for (const SeriesColumn& column : columns) {
    by_name[column.series.name()].push_back(column.series.series());
    if (column.kind() == SeriesKind::kKernel)
      by_function[FunctionName(column.series.name())].push_back(column.series.series());
  }
  std::set<std::int64_t> kept;
  for (const SeriesColumn& column : columns) {
    if (std::ranges::count(wanted, column.series.series()) == 0) continue;
    const std::vector<std::int64_t>& same_name = by_name[column.series.name()];
    const std::vector<std::int64_t>& related = by_function[FunctionName(column.series.name())];
    kept.insert(same_name.begin(), same_name.end());
    if (related.size() <= kMaxRelatedKernels) kept.insert(related.begin(), related.end());
  }
  std::erase_if(columns,
                [&](const SeriesColumn& column) { return !kept.contains(column.series.series()); });
  return {kept.begin(), kept.end()};
}

using ColumnBySeries = std::unordered_map<std::int64_t, SeriesColumn*>;

// The row has one entry's results, as an array for each figure.
void FillCells(const Row& row, std::size_t entry, const ColumnBySeries& columns) {
  // A series that was added after the columns were read has none.
  StoredFigures unwanted;
  const auto cells_of = [&](const char* array) {
    std::vector<StoredFigures*> cells;
    for (const double series : row.Reals(array)) {
      const auto column = columns.find(std::llround(series));
      cells.push_back(column == columns.end() ? &unwanted : &column->second->cells[entry]);
    }
    return cells;
  };
  const auto fill = [&](const std::vector<StoredFigures*>& cells, const char* array,
                        float StoredFigures::* figure) {
    const std::vector<double> values = row.Reals(array);
    for (std::size_t i = 0; i < values.size(); ++i)
      cells[i]->*figure = static_cast<float>(values[i]);
  };
  const std::vector<StoredFigures*> all = cells_of("series");
  fill(all, "value", &StoredFigures::value);
  fill(all, "error", &StoredFigures::error);
  const std::vector<StoredFigures*> kernels = cells_of("kernel_series");
  fill(kernels, "launches", &StoredFigures::launches);
  fill(kernels, "registers", &StoredFigures::registers);
  fill(kernels, "stack_bytes", &StoredFigures::stack_bytes);
  fill(kernels, "spill_store_bytes", &StoredFigures::spill_store_bytes);
  fill(kernels, "occupancy", &StoredFigures::occupancy);
  const std::vector<StoredFigures*> with_origin = cells_of("origin_series");
  const std::vector<double> origins = row.Reals("origins");
  for (std::size_t i = 0; i < origins.size(); ++i)
    with_origin[i]->origin = static_cast<v1::CodeOrigin>(std::lround(origins[i]));
  const std::vector<StoredFigures*> broken = cells_of("broken_series");
  const Strings reasons = row.Lines("reasons");
  for (std::size_t i = 0; i < reasons.size(); ++i)
    broken[i]->broken = std::make_shared<const std::string>(reasons[i]);
}

}  // namespace

std::vector<std::int64_t> TracksOfSameArch(Transaction& transaction, std::int64_t track) {
  const Rows rows = transaction.Query(R"(
      SELECT tracks.id FROM tracks JOIN tracks AS own USING (suite, sweep, benchmark, gpu, lane)
      WHERE own.id = $1 AND rtrim(tracks.arch, 'af') = rtrim(own.arch, 'af') ORDER BY tracks.id)",
                                      {track});
  return IntegerColumn(rows, "id");
}

std::vector<std::int64_t> TracksOfOneHistory(Transaction& transaction, std::int64_t track) {
  std::vector<std::int64_t> tracks = TracksOfSameArch(transaction, track);
  if (tracks.size() < 2) return {track};
  const bool side_by_side = transaction.HasRows(R"(
      SELECT FROM entries WHERE track_id = ANY($1::integer[])
      GROUP BY at HAVING count(DISTINCT track_id) > 1 LIMIT 1)",
                                                {Texts(tracks)});
  if (side_by_side) return {track};
  return tracks;
}

ResultTable LoadResults(Transaction& transaction, std::int64_t track, std::int64_t limit) {
  const char* newest = R"(
      SELECT * FROM entries WHERE track_id = ANY($1::integer[]) ORDER BY at DESC, id DESC LIMIT $2)";
  const Strings tracks = Texts(TracksOfOneHistory(transaction, track));
  return LoadResults(transaction, SelectEntries(transaction, newest, {tracks, limit}));
}

ResultTable LoadResults(Transaction& transaction, std::vector<v1::Entry> entries,
                        const std::vector<std::int64_t>& series) {
  ResultTable table{std::move(entries)};
  if (table.entries.empty()) return table;
  table.columns = LoadEmptyColumns(transaction, table.entries);
  Strings chosen;
  if (!series.empty()) chosen = Texts(KeepRelatedColumns(series, table.columns));
  ColumnBySeries column_of_series;
  for (SeriesColumn& column : table.columns) {
    column.cells.resize(table.entries.size());
    column_of_series[column.series.series()] = &column;
  }
  // Arrays are much cheaper to read than a row for each result. The condition for all series
  // is always true: it mentions $2 only because PostgreSQL must know every parameter's type.
  const std::string sql =
      fmt::format(R"(
      SELECT place - 1 AS index_in_batch, found.*
      FROM unnest($1::integer[]) WITH ORDINALITY AS wanted (id, place),
      LATERAL (
        SELECT array_agg(series_id) AS series, array_agg(value) AS value, array_agg(error) AS error,
               array_agg(series_id) FILTER (WHERE is_kernel) AS kernel_series,
               array_agg(launches) FILTER (WHERE is_kernel) AS launches,
               array_agg(registers) FILTER (WHERE is_kernel) AS registers,
               array_agg(stack_bytes) FILTER (WHERE is_kernel) AS stack_bytes,
               array_agg(spill_store_bytes) FILTER (WHERE is_kernel) AS spill_store_bytes,
               array_agg(occupancy) FILTER (WHERE is_kernel) AS occupancy,
               array_agg(series_id) FILTER (WHERE origin IS NOT NULL) AS origin_series,
               array_agg(origin) FILTER (WHERE origin IS NOT NULL) AS origins,
               array_agg(series_id) FILTER (WHERE broken IS NOT NULL) AS broken_series,
               string_agg(broken, E'\n') AS reasons
        FROM (SELECT *, num_nonnulls(launches, registers, stack_bytes, spill_store_bytes, occupancy) > 0 AS is_kernel
              FROM results WHERE entry_id = wanted.id AND {} OFFSET 0) AS results) AS found)",
                  series.empty() ? "$2::integer[] IS NOT NULL" : "series_id = ANY($2::integer[])");
  // Results arrive as text, so a large table is read in batches to bound the memory.
  constexpr std::size_t kCellsPerBatch = 20'000;
  const std::size_t entries_per_batch =
      std::max<std::size_t>(1, kCellsPerBatch / (table.columns.size() + 1));
  for (std::size_t first = 0; first < table.entries.size(); first += entries_per_batch) {
    const std::size_t end = std::min(first + entries_per_batch, table.entries.size());
    Strings entry_ids;
    for (std::size_t i = first; i < end; ++i)
      entry_ids.push_back(std::to_string(table.entries[i].entry()));
    for (const Row& row : transaction.Query(sql, {entry_ids, chosen}))
      FillCells(row, first + row.Integer("index_in_batch"), column_of_series);
  }
  JoinContinuedSeries(table);
  return table;
}

std::vector<v1::Entry> EntriesOfJobs(Transaction& transaction,
                                     const std::vector<std::int64_t>& jobs) {
  return SelectEntries(transaction, "SELECT * FROM entries WHERE job_id = ANY($1::bigint[])",
                       {Texts(jobs)});
}

std::vector<v1::Entry> EntriesById(Transaction& transaction,
                                   const std::vector<std::int64_t>& numbers) {
  return SelectEntries(transaction, "SELECT * FROM entries WHERE id = ANY($1::bigint[])",
                       {Texts(numbers)});
}

std::vector<v1::Entry> EntriesOfTracks(Transaction& transaction,
                                       const std::vector<std::int64_t>& tracks, absl::Time since,
                                       absl::Time until) {
  return SelectEntries(
      transaction,
      "SELECT * FROM entries WHERE track_id = ANY($1::integer[]) AND at BETWEEN $2 AND $3",
      {Texts(tracks), since, until});
}

std::vector<v1::Entry> LatestEntries(Transaction& transaction, const std::string& suite,
                                     absl::Time until) {
  // The column `latest` marks the entries that the second query would find, and is faster.
  if (until == absl::InfiniteFuture()) {
    return SelectEntries(transaction, R"(
        SELECT entries.* FROM tracks JOIN entries ON track_id = tracks.id WHERE latest AND $1 IN ('', suite))",
                         {suite});
  }
  return SelectEntries(transaction, R"(
      SELECT DISTINCT ON (track_id, toolkit, driver) entries.* FROM tracks JOIN entries ON track_id = tracks.id
      WHERE $1 IN ('', suite) AND at <= $2
      ORDER BY track_id, toolkit, driver, at DESC, job_id DESC, source COLLATE "C" DESC, entries.id DESC)",
                       {suite, until});
}

std::set<std::int64_t> SeriesOfLastEntries(Transaction& transaction, const v1::Entry& entry,
                                           std::int64_t count) {
  const Rows rows =
      transaction.Query(R"(
      SELECT DISTINCT series_id FROM (
        SELECT id FROM entries WHERE (track_id, toolkit) = ($1, $2) AND at <= $3 ORDER BY at DESC LIMIT $4) AS last,
      LATERAL (SELECT series_id FROM results WHERE entry_id = last.id OFFSET 0) AS found)",
                        {entry.track().track(), entry.toolkit(), ToTime(entry.time()), count});
  const std::vector<std::int64_t> series = IntegerColumn(rows, "series_id");
  return {series.begin(), series.end()};
}

Strings ToolkitsBefore(Transaction& transaction, const std::string& sweep, absl::Time time) {
  const Row row = transaction.QueryRow(R"(
      SELECT string_agg(DISTINCT toolkit, E'\n') AS toolkits FROM tracks JOIN entries ON track_id = tracks.id
      WHERE sweep = $1 AND at < $2)",
                                       {sweep, time});
  return row.Lines("toolkits");
}

std::map<std::int64_t, std::int64_t> FindSeries(Transaction& transaction,
                                                const v1::GetHistoryRequest& request,
                                                std::int64_t limit) {
  Rows rows;
  if (request.series() != 0) {
    rows = transaction.Query("SELECT id, track_id FROM series WHERE id = $1::bigint",
                             {request.series()});
  } else {
    // An empty filter matches everything. OFFSET 0 makes the planner choose the tracks first.
    rows = transaction.Query(R"(
        SELECT found.id, found.track_id FROM tracks, LATERAL (
          SELECT id, track_id FROM series WHERE track_id = tracks.id AND id > $6::bigint
            AND strpos(lower(name), lower($2)) > 0 OFFSET 0) AS found
        WHERE suite = $1 AND strpos(lower(gpu), lower($3)) > 0 AND $4 IN ('', lane) AND $5 IN ('', benchmark)
        ORDER BY found.id LIMIT $7)",
                             {request.suite(), request.kernel(), request.gpu(), request.lane(),
                              request.benchmark(), request.cursor(), limit});
  }
  std::map<std::int64_t, std::int64_t> tracks;
  for (const Row& row : rows) tracks[row.Integer("id")] = row.Integer("track_id");
  return tracks;
}

std::vector<std::int64_t> SearchSeries(Transaction& transaction,
                                       const v1::GetHistoryRequest& request, std::int64_t offset,
                                       std::int64_t limit) {
  const Rows rows = transaction.Query(R"(
      SELECT series.id FROM series JOIN tracks ON tracks.id = track_id
      WHERE $1 IN ('', suite) AND (strpos(lower(benchmark), lower($2)) > 0 OR strpos(lower(name), lower($2)) > 0)
        AND strpos(lower(gpu || ' ' || arch), lower($3)) > 0 AND strpos(lower(lane || ' ' || sweep), lower($4)) > 0
        AND series.id > $5::bigint
      ORDER BY series.id LIMIT $6 OFFSET $7)",
                                      {request.suite(), request.kernel(), request.gpu(),
                                       request.lane(), request.cursor(), limit, offset});
  return IntegerColumn(rows, "id");
}

Strings SuiteNames(Transaction& transaction) {
  return TextColumn(transaction.Query("SELECT DISTINCT suite FROM tracks ORDER BY suite"), "suite");
}

std::vector<v1::TimeSeries> NewestOfSeries(Transaction& transaction,
                                           const std::vector<std::int64_t>& numbers) {
  std::vector<v1::TimeSeries> found;
  const Rows rows = transaction.Query(R"(
      SELECT series.id, name, unit, suite, sweep, benchmark, gpu, arch, lane, value, registers,
             coalesce(newest.broken, entry.broken) AS broken
      FROM series JOIN tracks ON tracks.id = track_id LEFT JOIN LATERAL (
        SELECT id, broken FROM entries WHERE track_id = tracks.id ORDER BY at DESC, id DESC LIMIT 1) AS entry ON true
      LEFT JOIN LATERAL (
        SELECT value, registers, broken FROM results WHERE series_id = series.id AND entry_id = entry.id OFFSET 0) AS newest ON true
      WHERE series.id = ANY($1::integer[]) ORDER BY series.id)",
                                      {Texts(numbers)});
  for (const Row& row : rows) {
    v1::TimeSeries& series = found.emplace_back();
    series.set_series(row.Integer("id"));
    series.set_name(row.Text("name"));
    series.set_unit(row.Text("unit"));
    series.mutable_track()->set_suite(row.Text("suite"));
    series.mutable_track()->set_sweep(row.Text("sweep"));
    series.mutable_track()->set_arch(row.Text("arch"));
    series.mutable_track()->set_benchmark(row.Text("benchmark"));
    series.mutable_track()->set_gpu(row.Text("gpu"));
    series.mutable_track()->set_lane(row.Text("lane"));
    const StoredFigures newest{.value = static_cast<float>(row.Real("value")),
                               .registers = static_cast<float>(row.Real("registers"))};
    *series.add_points()->mutable_figures() = newest.ToFigures();
    series.mutable_points(0)->mutable_figures()->set_broken(row.Text("broken"));
  }
  return found;
}

std::vector<std::int64_t> SeriesOfSameKernel(Transaction& transaction, std::int64_t series,
                                             std::int64_t limit) {
  // The index on series holds the MD5 of the name, since a name can be too long for an index.
  const Rows rows = transaction.Query(R"(
      SELECT other.id FROM series AS own JOIN tracks AS own_track ON own_track.id = own.track_id
      JOIN tracks ON (tracks.suite, tracks.benchmark) = (own_track.suite, own_track.benchmark), LATERAL (
        SELECT id FROM series WHERE (track_id, md5(name), method) = (tracks.id, md5(own.name), own.method) OFFSET 0) AS other
      WHERE own.id = $1::bigint ORDER BY tracks.gpu <> own_track.gpu, other.id LIMIT $2)",
                                      {series, limit});
  return IntegerColumn(rows, "id");
}

}  // namespace warpwatch
