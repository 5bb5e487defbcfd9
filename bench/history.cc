// Usage: history MILLIONS
//
// Fills a real farm with a year of synthetic results, MILLIONS million in all, and times its RPCs
// and web pages. From 4 million up, the farm includes a suite named "wide", which has 2,000 kernels
// with 300-character names in five lanes.
#include <csignal>
#include <fstream>
#include <random>

#include "bench/stopwatch.h"
#include "lib/schedule/dates.h"
#include "server/history/suspicions.h"
#include "server/store/results.h"
#include "server/store/series.h"
#include "tests/support/rig.h"
#include "warpwatch/v1/farm_service.pb.h"
#include "warpwatch/v1/history_service.pb.h"

namespace warpwatch {
namespace {

constexpr int kNights = 365;
constexpr int kSeriesPerSuite = 500;
constexpr int kSeriesInWideSuite = 10'000;
constexpr char kServerName[] = "one";

// Night N's results belong to job N, and the source changes every seventh night. Every benchmark
// has 100 kernels and five lanes, which are the toolkits 12.1 to 12.5. An ordinary suite has one
// benchmark, and the wide suite has 20. One series in 50 becomes 10% slower for the last two
// nights.
void FillHistory(Database& database, int suites, bool wide) {
  Must(database.Transact([&](Transaction& transaction) {
    transaction.Query(R"(
        INSERT INTO tracks (suite, sweep, benchmark, gpu, arch, lane, threshold)
        SELECT suite, suite, 'b' || benchmark, 'NVIDIA H200', 'sm_90', '12.' || lane, 0.01
        FROM (SELECT 's' || n, 1 FROM generate_series(1, $1) AS n UNION ALL SELECT 'wide', 20 WHERE $2) AS suites (suite, benchmarks),
             generate_series(1, benchmarks) AS benchmark, generate_series(1, 5) AS lane)",
                      {std::int64_t{suites}, wide});
    transaction.Script(R"(
        INSERT INTO series (track_id, name, method, unit, higher_is_better)
        SELECT id, 'void kernel_' || n || '_<' || CASE suite WHEN 'wide' THEN repeat('tile<float, 128>, ', 16) ELSE '' END || 'int>(float*)', 'kernel', 's', false
        FROM tracks, generate_series(1, 100) AS n ORDER BY id, n;
        INSERT INTO jobs (suite, variants, submitter, plan, report) SELECT 's', '{}', 'sweep', '', '' FROM generate_series(1, 365);
        ANALYZE)");
    return absl::OkStatus();
  }));
  for (std::int64_t night = 1; night <= kNights; ++night) {
    Must(database.Query(R"(
        WITH made AS (
          INSERT INTO entries (track_id, at, job_id, variant, toolkit, driver, source, flags, host_compiler, workload, gpu_uuid, broken, latest)
          SELECT id, now() - (365 - $1::int) * interval '1 day', $1, right(lane, 1)::int - 1, lane || '.0', '580.65.06', left(md5(($1 / 7)::text), 10), '',
                 'gcc 12.2.0 (Debian 12.2.0-14)', '0123456789', 'GPU-' || md5('')::uuid, '', $1 = 365
          FROM tracks RETURNING id, track_id)
        INSERT INTO results (entry_id, series_id, value, error, launches, registers, stack_bytes, spill_store_bytes, occupancy)
        SELECT made.id, series.id, 1e-4 * (1 + 0.004 * random()) * CASE WHEN series.id % 50 = 0 AND $1 > 363 THEN 1.1 ELSE 1 END,
               0.001, 20, 32, 0, 0, 1
        FROM made JOIN series USING (track_id) ORDER BY 1, 2)",
                        {night}));
  }
  Must(database.Transact([&](Transaction& transaction) {
    // Add one regression, of five kernels, for every 2,000 results, that is, for one entry in
    // 20. The newest nights get none. Track T's series are numbered from (T - 1) * 100 + 1.
    transaction.Script(R"(
        CREATE TEMPORARY TABLE chosen AS SELECT id, track_id, at, row_number() OVER (ORDER BY id) AS number FROM entries
        WHERE hashint4(id) % 20 = 0 AND job_id < 360;
        INSERT INTO regressions (suite, state, imported, blame, cause, changed_what, changed_from, changed_to, first_seen, ratio, seconds_lost)
        SELECT suite, CASE WHEN number % 10 = 0 THEN 'open' ELSE 'fixed' END, false, 'code', '{}', '{source}', '{a}', '{b}', at, 1.1, random()
        FROM chosen JOIN tracks ON tracks.id = track_id ORDER BY number;
        INSERT INTO members (regression_id, series_id, measure, good_entry, bad_entry, before, after, ratio, seconds_lost, drift, recovered_at)
        SELECT number, (track_id - 1) * 100 + n, 'time', id, id, 1, 1.1, 1.1, 0.001, false, at FROM chosen, generate_series(1, 5) AS n;
        ANALYZE; CHECKPOINT)");
    return absl::OkStatus();
  }));
}

// Empties PostgreSQL's cache by restarting it. Also tries to empty the kernel's page cache, which
// needs root, and returns whether that worked.
bool DropCaches(Rig& rig) {
  rig.Signal("postgres", SIGINT);
  Await("PostgreSQL to exit", [&] { return rig.PidOf("postgres") == 0; });
  sync();
  std::ofstream drop_caches("/proc/sys/vm/drop_caches");
  drop_caches << "1" << std::flush;
  const bool dropped = drop_caches.good();
  rig.RestartIfDead("postgres");
  Await("the server", [&] { return rig.Connect(kServerName).Call(v1::ListJobsRequest()).ok(); });
  return dropped;
}

void TimeDetection(Rig& rig) {
  v1::Night night;
  night.set_suite("wide");
  night.set_sweep("wide");
  night.add_jobs(kNights);
  // Leave only the wide suite in the last night's job.
  Must(
      rig.database().Query("UPDATE entries SET job_id = 364 WHERE job_id = 365 AND track_id IN "
                           "(SELECT id FROM tracks WHERE suite <> 'wide')"));
  std::size_t suspects = 0;
  const double seconds = SecondsOf([&] {
    for (const v1::Rerun& rerun :
         Must(FindSuspicions(rig.database(), night, /*base=*/"12.1")).reruns)
      suspects += rerun.suspects_size();
  });
  fmt::print(
      "detection after a night of 10,000 series, 200 of which stepped: {:.1f} s, {} suspects\n",
      seconds, suspects);
}

void PrintDatabaseSize(Rig& rig) {
  const std::int64_t results = rig.Number("SELECT count(*) FROM results");
  const std::int64_t regressions = rig.Number("SELECT count(*) FROM regressions");
  const std::int64_t bytes = rig.Number(R"(
      SELECT sum(pg_total_relation_size(name)) FROM unnest('{results,entries,series,tracks}'::regclass[]) AS name)");
  fmt::print(
      "{} results and {} regressions; {:.0f} bytes a result, with indexes, entries and names\n",
      results, regressions, static_cast<double>(bytes) / static_cast<double>(results));
}

void TimePage(Rig& rig, const std::string& web_address, const std::string& path) {
  constexpr int kWarmFetches = 20;
  const Command curl{{"curl", "--noproxy", "*", "-fsS", "-o", "/dev/null", "-w", "%{time_total}",
                      "-H", "Authorization: Bearer " + rig.TokenFor(v1::ROLE_VIEWER),
                      "http://" + web_address + path}};
  const auto fetch_milliseconds = [&] { return 1000 * std::stod(Must(OutputOf(curl))); };
  const double first = fetch_milliseconds();
  std::vector<double> warm(kWarmFetches);
  std::ranges::generate(warm, fetch_milliseconds);
  std::ranges::sort(warm);
  const double p95 = warm[kWarmFetches * 95 / 100 - 1];
  fmt::print("{}: p95 {:.0f} ms; first {:.0f} ms\n", path, p95, first);
}

int Main(const Strings& arguments) {
  const int series = static_cast<int>(std::stod(arguments.at(0)) * 1e6 / kNights);
  const bool wide = series > kSeriesInWideSuite + kSeriesPerSuite;
  const int ordinary_series = wide ? series - kSeriesInWideSuite : series;
  const int suites = (ordinary_series + kSeriesPerSuite - 1) / kSeriesPerSuite;
  Rig rig(DatabaseOrigin::kFresh);
  FillHistory(rig.database(), suites, wide);
  PrintDatabaseSize(rig);
  const std::string web = fmt::format("127.0.0.1:{}", FreePort());
  rig.StartServer(kServerName, {"--web", web});
  const Connection farm = rig.Connect(kServerName);
  std::mt19937 random(1);
  const auto get_a_year = [&] {
    const auto request = Proto<v1::GetHistoryRequest>(
        fmt::format("suite: 's{}' kernel: 'kernel_{}_' lane: '12.{}'", 1 + random() % suites,
                    1 + random() % 100, 1 + random() % 5));
    if (Must(farm.Call(request)).series(0).points_size() != kNights)
      throw std::logic_error("the series does not have a point for every night");
  };
  const auto list_regressions = [&] {
    const std::array filters = {std::string(), fmt::format("suite: 's{}'", 1 + random() % suites),
                                std::string("states: REGRESSION_STATE_OPEN"),
                                std::string("kernel: 'kernel_3_' toolkit: '12.2'")};
    Must(farm.Call(Proto<v1::ListRegressionsRequest>(filters[random() % filters.size()])));
  };
  for (const auto& [name, work] : std::map<std::string, std::function<void()>>{
           {"a year of one series", get_a_year}, {"a page of regressions", list_regressions}}) {
    const bool dropped = DropCaches(rig);
    const double cold = 1000 * SecondsOf(work);
    P95Milliseconds(/*calls=*/300, work);  // Warm the caches.
    fmt::print("{}: p95 {:.1f} ms warm; {:.0f} ms for the first call with {} caches empty\n", name,
               P95Milliseconds(/*calls=*/500, work), cold, dropped ? "all" : "PostgreSQL's");
  }
  for (const std::string path :
       {"/", "/regressions", "/regressions/7", "/matrix?suite=s1",
        wide ? "/matrix?suite=wide" : "/matrix", "/compare?suite=s1&from=12.1&to=12.5",
        wide ? "/compare?suite=wide&from=12.1&to=12.5" : "/compare",
        wide ? "/kernels?suite=wide" : "/kernels", "/series/7", "/jobs", "/workers", "/metrics"}) {
    TimePage(rig, web, path);
  }
  if (wide) TimeDetection(rig);
  return 0;
}

}  // namespace

}  // namespace warpwatch

int main(int argc, char** argv) { return warpwatch::Main({argv + 1, argv + argc}); }
