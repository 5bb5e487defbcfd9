#include "server/store/regressions.h"

#include <algorithm>
#include <map>

#include "lib/schedule/dates.h"
#include "server/store/stored_enums.h"

namespace warpwatch {
namespace {

absl::Status NoSuchRegression(std::int64_t number) {
  return Error(absl::StatusCode::kNotFound,
               "there is no regression {}; `warpwatch regressions` lists them", number);
}

v1::Suspect AtLevel(v1::Suspect slowdown, double level) {
  const double before = slowdown.before();
  slowdown.set_seconds_lost(slowdown.seconds_lost() * (level - before) /
                            (slowdown.after() - before));
  slowdown.set_ratio(std::max(level / before, before / level));
  slowdown.set_after(level);
  return slowdown;
}

// `condition` is the SQL of a WHERE clause, with `parameter` as $1. The most severe come first.
std::vector<FiledSuspect> SelectMembers(Transaction& transaction, const char* condition,
                                        const Parameter& parameter) {
  std::vector<FiledSuspect> members;
  const std::string sql = fmt::format(R"(
      SELECT series_id, name, measure, before, after, first_after, members.ratio, members.seconds_lost, drift, unit,
             benchmark, gpu, lane, good_entry, bad_entry, regression_id, tracks.id AS track_id,
             extract(epoch FROM at) AS since, extract(epoch FROM ended_at) AS ended_at, blame, gpu_uuid,
             state <> 'fixed' AS unfixed, gone_at IS NOT NULL AS gone, stage, sweep, arch,
             CASE WHEN measure = 'broken' THEN coalesce(
               (SELECT broken FROM results WHERE (entry_id, series_id) = (bad_entry, series.id)), entries.broken) END AS reason
      FROM members JOIN regressions ON regressions.id = regression_id JOIN series ON series.id = series_id
      JOIN tracks ON tracks.id = series.track_id JOIN entries ON entries.id = bad_entry WHERE {}
      ORDER BY members.ended_at IS NOT NULL, measure = 'broken' DESC, members.seconds_lost DESC, members.ratio DESC NULLS LAST,
               after - before DESC, name, series_id)",
                                      condition);
  for (const Row& row : transaction.Query(sql, {parameter})) {
    FiledSuspect& member = members.emplace_back();
    member.regression = row.Integer("regression_id");
    member.track = row.Integer("track_id");
    member.since = row.Time("since");
    if (!row.IsNull("ended_at")) member.ending = {row.Time("ended_at"), row.Boolean("gone")};
    member.stage = row.Integer("stage");
    member.blame = ParseBlame(row.Text("blame"));
    member.gpu_uuid = row.Text("gpu_uuid");
    member.lasts = !member.ending && row.Boolean("unfixed");
    v1::Suspect& suspect = member.suspect;
    suspect.set_series(row.Integer("series_id"));
    suspect.set_name(row.Text("name"));
    suspect.set_measure(row.Text("measure"));
    suspect.set_before(row.Real("before"));
    suspect.set_after(row.Real("after"));
    if (!row.IsNull("ratio")) suspect.set_ratio(row.Real("ratio"));
    suspect.set_seconds_lost(row.Real("seconds_lost"));
    suspect.set_drift(row.Boolean("drift"));
    if (suspect.has_ratio()) suspect.set_unit(row.Text("unit"));
    suspect.set_benchmark(row.Text("benchmark"));
    suspect.set_gpu(row.Text("gpu"));
    suspect.set_lane(row.Text("lane"));
    suspect.set_good_entry(row.Integer("good_entry"));
    suspect.set_bad_entry(row.Integer("bad_entry"));
    suspect.set_recovered(member.ending && !member.ending->gone);
    suspect.set_gone(row.Boolean("gone"));
    suspect.set_sweep(row.Text("sweep"));
    suspect.set_arch(row.Text("arch"));
    suspect.set_reason(row.Text("reason"));
    if (!row.IsNull("first_after")) {
      member.level = suspect.after();
      suspect = AtLevel(suspect, row.Real("first_after"));
    }
  }
  return members;
}

v1::Closure ClosureOf(const v1::Regression& regression) {
  if (regression.kernels().empty()) return v1::CLOSURE_WITHDRAWN;
  const v1::Suspect& first = regression.kernels(0);
  if (!first.recovered() && !first.gone()) return v1::CLOSURE_UNSPECIFIED;
  const bool any_gone = std::ranges::any_of(regression.kernels(), &v1::Suspect::gone);
  return any_gone ? v1::CLOSURE_GONE : v1::CLOSURE_RECOVERED;
}

void AddKernelsChangesAndEvents(Transaction& transaction, v1::ListRegressionsResponse& page) {
  std::map<std::int64_t, v1::Regression*> by_number;
  Strings numbers;
  for (v1::Regression& regression : *page.mutable_regressions()) {
    by_number[regression.regression()] = &regression;
    numbers.push_back(std::to_string(regression.regression()));
  }
  for (FiledSuspect& member :
       SelectMembers(transaction, "regression_id = ANY($1::bigint[])", numbers)) {
    if (member.level) member.suspect = AtLevel(member.suspect, *member.level);
    *by_number[member.regression]->add_kernels() = std::move(member.suspect);
  }
  for (v1::Regression& regression : *page.mutable_regressions())
    regression.set_closure(ClosureOf(regression));
  const Rows changes = transaction.Query(R"(
      SELECT id, what, old_value, new_value
      FROM regressions, unnest(changed_what, changed_from, changed_to) AS change (what, old_value, new_value)
      WHERE id = ANY($1::bigint[]))",
                                         {numbers});
  for (const Row& row : changes) {
    v1::Difference& change = *by_number[row.Integer("id")]->add_changed();
    change.set_what(row.Text("what"));
    change.set_from(row.Text("old_value"));
    change.set_to(row.Text("new_value"));
  }
  const Rows events = transaction.Query(R"(
      SELECT regression_id, extract(epoch FROM at) AS at, author, state, note FROM regression_events
      WHERE regression_id = ANY($1::bigint[]) ORDER BY id)",
                                        {numbers});
  for (const Row& row : events) {
    v1::RegressionEvent& event = *by_number[row.Integer("regression_id")]->add_events();
    *event.mutable_time() = ToTimestamp(row.Time("at"));
    event.set_user(row.Text("author"));
    event.set_state(FromStoredName<v1::RegressionState>(row.Text("state")));
    event.set_note(row.Text("note"));
  }
}

}  // namespace

std::vector<FiledSuspect> SuspectsOfTrack(Transaction& transaction, std::int64_t track) {
  return SelectMembers(transaction, "tracks.id = $1", track);
}

std::vector<FiledSuspect> SuspectsOfSeries(Transaction& transaction, std::int64_t series) {
  return SelectMembers(transaction, "series_id = $1::bigint", series);
}

std::vector<FiledSuspect> LastingSuspects(Transaction& transaction, const std::string& suite) {
  return SelectMembers(
      transaction,
      "regressions.suite = $1 AND state <> 'fixed' AND NOT imported AND ended_at IS NULL", suite);
}

std::vector<std::int64_t> RegressionsOf(Transaction& transaction,
                                        const std::vector<v1::Suspect>& suspects) {
  Strings series, measures, entries;
  for (const v1::Suspect& suspect : suspects) {
    series.push_back(std::to_string(suspect.series()));
    measures.push_back(suspect.measure());
    entries.push_back(std::to_string(suspect.bad_entry()));
  }
  const Rows rows = transaction.Query(R"(
      SELECT DISTINCT regression_id FROM members
      JOIN unnest($1::integer[], $2::text[], $3::integer[]) AS given (series_id, measure, bad_entry)
        USING (series_id, measure, bad_entry)
      ORDER BY regression_id)",
                                      {series, measures, entries});
  return IntegerColumn(rows, "regression_id");
}

std::vector<KnownCause> KnownCauses(Transaction& transaction, const std::string& suite,
                                    bool imported) {
  std::vector<KnownCause> causes;
  const Rows rows = transaction.Query(R"(
      SELECT id, array_to_string(cause, E'\n') AS cause, extract(epoch FROM first_seen) AS first_seen,
             (SELECT CASE WHEN state = 'ignored' THEN coalesce(ratio, 0) END FROM regression_events
              WHERE regression_id = regressions.id AND author <> '' AND state IS NOT NULL
              ORDER BY id DESC LIMIT 1) AS ignored_ratio
      FROM regressions
      WHERE suite = $1 AND imported = $2 AND (imported OR state <> 'fixed') ORDER BY id)",
                                      {suite, imported});
  for (const Row& row : rows) {
    causes.push_back({.regression = row.Integer("id"),
                      .cause = row.Lines("cause"),
                      .first_seen = row.Time("first_seen")});
    if (!row.IsNull("ignored_ratio")) causes.back().ignored_ratio = row.Real("ignored_ratio");
  }
  return causes;
}

std::int64_t InsertRegression(Transaction& transaction, const v1::Regression& regression,
                              const Strings& cause) {
  Strings what, from, to;
  for (const v1::Difference& change : regression.changed()) {
    what.push_back(change.what());
    from.push_back(change.from());
    to.push_back(change.to());
  }
  const Row inserted =
      transaction.QueryRow(R"(
      INSERT INTO regressions (suite, imported, blame, cause, changed_what, changed_from, changed_to, first_seen, job_id)
      VALUES ($1, $2, $3, $4, $5, $6, $7, $8, nullif($9::bigint, 0)) RETURNING id)",
                           {regression.suite(), regression.imported(), regression.blame(), cause,
                            what, from, to, ToTime(regression.first_seen()), regression.job()});
  return inserted.Integer("id");
}

void InsertSuspect(Transaction& transaction, std::int64_t regression, const v1::Suspect& suspect,
                   std::int64_t stage) {
  transaction.Query(R"(
      INSERT INTO members (regression_id, series_id, measure, good_entry, bad_entry, before, after, ratio,
                           seconds_lost, drift, stage)
      VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT DO NOTHING)",
                    {regression, suspect.series(), suspect.measure(), suspect.good_entry(),
                     suspect.bad_entry(), suspect.before(), suspect.after(),
                     suspect.has_ratio() ? Parameter(suspect.ratio()) : std::nullopt,
                     suspect.seconds_lost(), suspect.drift(), stage});
}

void SetEnding(Transaction& transaction, const v1::Suspect& suspect,
               const std::optional<Ending>& ending) {
  Parameter recovered_at = std::nullopt;
  Parameter gone_at = std::nullopt;
  if (ending && ending->gone) gone_at = ending->time;
  if (ending && !ending->gone) recovered_at = ending->time;
  transaction.Query(
      R"(
      UPDATE members SET recovered_at = $4, gone_at = $5 WHERE (series_id, measure, bad_entry) = ($1, $2, $3))",
      {suspect.series(), suspect.measure(), suspect.bad_entry(), recovered_at, gone_at});
}

std::int64_t SetLevel(Transaction& transaction, const NewLevel& news) {
  const v1::Suspect now = AtLevel(news.suspect, news.level);
  const Row row = transaction.QueryRow(
      R"(
      UPDATE members SET first_after = coalesce(first_after, after), (after, ratio, seconds_lost) = ($4, $5, $6)
      WHERE (series_id, measure, bad_entry) = ($1, $2, $3) RETURNING regression_id)",
      {now.series(), now.measure(), now.bad_entry(), now.after(), now.ratio(), now.seconds_lost()});
  return row.Integer("regression_id");
}

void DropSuspect(Transaction& transaction, const v1::Suspect& suspect) {
  transaction.Query("DELETE FROM members WHERE (series_id, measure, bad_entry) = ($1, $2, $3)",
                    {suspect.series(), suspect.measure(), suspect.bad_entry()});
}

bool MoveIntoEmpty(Transaction& transaction, std::int64_t regression, std::int64_t destination) {
  if (transaction.HasRows("SELECT FROM members WHERE regression_id = $1 LIMIT 1", {destination}))
    return false;
  transaction.Query(R"(
      WITH moved AS (UPDATE members SET regression_id = $2 WHERE regression_id = $1)
      UPDATE regressions SET (cause, changed_what, changed_from, changed_to) =
        (SELECT cause, changed_what, changed_from, changed_to FROM regressions WHERE id = $1)
      WHERE id = $2)",
                    {regression, destination});
  return true;
}

void MarkAnnounced(Transaction& transaction, std::int64_t regression, const std::string& headline) {
  transaction.Query("UPDATE regressions SET announcement = $2 WHERE id = $1",
                    {regression, headline});
}

void RequestInvestigation(Transaction& transaction, std::int64_t regression,
                          double budget_seconds) {
  transaction.Query("UPDATE regressions SET budget_seconds = $2 WHERE id = $1",
                    {regression, budget_seconds});
}

absl::StatusOr<std::vector<Unexplained>> UnexplainedRegressions(Database& database) {
  return database.With<std::vector<Unexplained>>([](Transaction& transaction) {
    const Rows rows = transaction.Query(R"(
        SELECT id, job_id, investigation_id, budget_seconds,
               EXISTS (SELECT FROM members WHERE regression_id = id AND measure IN ('time', 'broken')) AS needs_runs
        FROM regressions
        WHERE (budget_seconds IS NOT NULL OR (investigation_id IS NOT NULL AND explanation IS NULL))
          AND NOT EXISTS (SELECT FROM investigations WHERE id = investigation_id AND state = 'running'))");
    std::vector<Unexplained> found;
    for (const Row& row : rows) {
      found.push_back({.regression = row.Integer("id"),
                       .job = row.Integer("job_id"),
                       .investigation = row.Integer("investigation_id"),
                       .budget_seconds = row.Real("budget_seconds"),
                       .needs_runs = row.Boolean("needs_runs")});
    }
    return found;
  });
}

void SetInvestigation(Transaction& transaction, std::int64_t regression, std::int64_t investigation,
                      const std::optional<std::string>& explanation) {
  transaction.Query(R"(
      UPDATE regressions SET budget_seconds = NULL, investigation_id = nullif($2::bigint, 0),
        explanation = coalesce($3, explanation) WHERE id = $1)",
                    {regression, investigation, explanation});
}

v1::ListRegressionsResponse ListRegressions(Transaction& transaction,
                                            const v1::ListRegressionsRequest& request,
                                            const std::string& web_url) {
  Strings states;
  for (const int state : request.states())
    states.push_back(StoredName(static_cast<v1::RegressionState>(state)));
  for (const int closure : request.closures())
    states.push_back(v1::Closure_Name(static_cast<v1::Closure>(closure)));
  constexpr std::uint32_t kDefaultLimit = 50;
  constexpr std::uint32_t kMaxLimit = 1000;
  const std::uint32_t limit =
      request.limit() == 0 ? kDefaultLimit : std::min(request.limit(), kMaxLimit);
  // An empty or zero parameter filters nothing. The alias first_seen_epoch differs from its
  // column's name so that ORDER BY refers to the indexed column.
  const std::string sql = fmt::format(R"(
      SELECT id, suite, state, extract(epoch FROM first_seen) AS first_seen_epoch, blame, imported, ratio,
             seconds_lost, job_id, investigation_id, explanation, announcement
      FROM regressions
      WHERE ($1 = '' OR suite = $1) AND ($2::text[] = '{{}}' OR state = ANY($2) OR (
          SELECT CASE WHEN count(*) = 0 THEN 'CLOSURE_WITHDRAWN' WHEN count(*) > count(ended_at) THEN ''
                      WHEN count(gone_at) > 0 THEN 'CLOSURE_GONE' ELSE 'CLOSURE_RECOVERED' END
          FROM members WHERE regression_id = regressions.id) = ANY($2))
        AND ($3::float8 = 0 OR ratio >= $3) AND first_seen BETWEEN $4 AND $5
        AND ($6::bigint[] = '{{}}' OR id = ANY($6))
        AND ($7::text || $8::text || $9::text || $10::text = '' OR EXISTS (
          SELECT FROM members JOIN series ON series.id = series_id JOIN tracks ON tracks.id = series.track_id
          JOIN entries ON entries.id = bad_entry
          WHERE regression_id = regressions.id AND strpos(lower(name), lower($7)) > 0
            AND strpos(lower(gpu), lower($8)) > 0 AND ($9 = '' OR starts_with(toolkit || '.', $9 || '.'))
            AND ($10 = '' OR starts_with(driver || '.', $10 || '.')) OFFSET 0))
      ORDER BY {} first_seen DESC, id DESC LIMIT $11 OFFSET $12)",
                                      request.by_time_lost() ? "seconds_lost DESC," : "");
  const absl::Time since = request.has_since() ? ToTime(request.since()) : absl::InfinitePast();
  const absl::Time until = request.has_until() ? ToTime(request.until()) : absl::InfiniteFuture();
  // One row beyond the limit shows whether there is another page.
  const Rows rows =
      transaction.Query(sql, {request.suite(), states, request.least_ratio(), since, until,
                              Texts(request.regressions()), request.kernel(), request.gpu(),
                              request.toolkit(), request.driver(), limit + 1, request.offset()});
  v1::ListRegressionsResponse page;
  page.set_more(rows.size() > limit);
  for (const Row& row : rows) {
    if (std::cmp_equal(page.regressions_size(), limit)) break;
    v1::Regression& regression = *page.add_regressions();
    regression.set_regression(row.Integer("id"));
    regression.set_suite(row.Text("suite"));
    regression.set_state(FromStoredName<v1::RegressionState>(row.Text("state")));
    *regression.mutable_first_seen() = ToTimestamp(row.Time("first_seen_epoch"));
    regression.set_blame(row.Text("blame"));
    regression.set_confirmed(!regression.blame().empty());
    regression.set_imported(row.Boolean("imported"));
    if (!row.IsNull("ratio")) regression.set_ratio(row.Real("ratio"));
    regression.set_seconds_lost(row.Real("seconds_lost"));
    regression.set_job(row.Integer("job_id"));
    regression.set_investigation(row.Integer("investigation_id"));
    regression.set_explanation(row.Text("explanation"));
    regression.set_announcement(row.Text("announcement"));
    if (!web_url.empty())
      regression.set_url(fmt::format("{}/regressions/{}", web_url, regression.regression()));
  }
  AddKernelsChangesAndEvents(transaction, page);
  return page;
}

absl::StatusOr<v1::Regression> LoadRegression(Transaction& transaction, std::int64_t regression,
                                              const std::string& web_url) {
  v1::ListRegressionsRequest request;
  request.add_regressions(regression);
  const v1::ListRegressionsResponse page = ListRegressions(transaction, request, web_url);
  if (page.regressions().empty()) return NoSuchRegression(regression);
  return page.regressions(0);
}

std::int64_t CountUnfixed(Transaction& transaction, const std::string& suite) {
  const Row row = transaction.QueryRow(R"(
      SELECT count(*) AS unfixed FROM regressions
      WHERE $1 IN ('', suite) AND state IN ('open', 'acknowledged'))",
                                       {suite});
  return row.Integer("unfixed");
}

}  // namespace warpwatch
