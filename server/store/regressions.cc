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

// `condition` is the SQL of a WHERE clause, with `parameter` as $1. The most severe come first.
std::vector<FiledSuspect> SelectMembers(Transaction& transaction, const char* condition,
                                        const Parameter& parameter) {
  std::vector<FiledSuspect> members;
  const std::string sql = fmt::format(R"(
      SELECT series_id, name, measure, before, after, members.ratio, members.seconds_lost, drift, unit,
             benchmark, gpu, lane, good_entry, bad_entry, regression_id, tracks.id AS track_id,
             extract(epoch FROM at) AS since, extract(epoch FROM recovered_at) AS recovered_at, blame, gpu_uuid,
             state <> 'fixed' AS unfixed
      FROM members JOIN regressions ON regressions.id = regression_id JOIN series ON series.id = series_id
      JOIN tracks ON tracks.id = series.track_id JOIN entries ON entries.id = bad_entry WHERE {}
      ORDER BY measure = 'broken' DESC, members.seconds_lost DESC, members.ratio DESC NULLS LAST,
               after - before DESC, name, series_id)",
                                      condition);
  for (const Row& row : transaction.Query(sql, {parameter})) {
    const bool recovered = !row.IsNull("recovered_at");
    FiledSuspect& member = members.emplace_back();
    member.regression = row.Integer("regression_id");
    member.track = row.Integer("track_id");
    member.since = row.Time("since");
    member.until = recovered ? row.Time("recovered_at") : absl::InfiniteFuture();
    member.blame = ParseBlame(row.Text("blame"));
    member.gpu_uuid = row.Text("gpu_uuid");
    member.lasts = !recovered && row.Boolean("unfixed");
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
    suspect.set_recovered(recovered);
  }
  return members;
}

void AddKernelsChangesAndEvents(Transaction& transaction, v1::ListRegressionsResponse& page) {
  std::map<std::int64_t, v1::Regression*> by_number;
  Strings numbers;
  for (v1::Regression& regression : *page.mutable_regressions()) {
    by_number[regression.regression()] = &regression;
    numbers.push_back(std::to_string(regression.regression()));
  }
  for (FiledSuspect& member :
       SelectMembers(transaction, "regression_id = ANY($1::bigint[])", numbers))
    *by_number[member.regression]->add_kernels() = std::move(member.suspect);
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
      "regressions.suite = $1 AND state <> 'fixed' AND NOT imported AND recovered_at IS NULL",
      suite);
}

std::vector<KnownCause> KnownCauses(Transaction& transaction, const std::string& suite,
                                    bool imported) {
  std::vector<KnownCause> causes;
  const Rows rows = transaction.Query(R"(
      SELECT id, array_to_string(cause, E'\n') AS cause, extract(epoch FROM first_seen) AS first_seen
      FROM regressions
      WHERE suite = $1 AND imported = $2 AND (imported OR state <> 'fixed') ORDER BY id)",
                                      {suite, imported});
  for (const Row& row : rows) {
    causes.push_back({.regression = row.Integer("id"),
                      .cause = row.Lines("cause"),
                      .first_seen = row.Time("first_seen")});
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

void InsertSuspect(Transaction& transaction, std::int64_t regression, const v1::Suspect& suspect) {
  transaction.Query(
      "INSERT INTO members VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT DO NOTHING",
      {regression, suspect.series(), suspect.measure(), suspect.good_entry(), suspect.bad_entry(),
       suspect.before(), suspect.after(),
       suspect.has_ratio() ? Parameter(suspect.ratio()) : std::nullopt, suspect.seconds_lost(),
       suspect.drift()});
}

void MarkRecovered(Transaction& transaction, const v1::Suspect& member, absl::Time time) {
  transaction.Query(
      "UPDATE members SET recovered_at = $4 WHERE (series_id, measure, bad_entry) = ($1, $2, $3)",
      {member.series(), member.measure(), member.bad_entry(), time});
}

void DropSuspects(Transaction& transaction, const std::set<std::int64_t>& tracks) {
  transaction.Query(
      "DELETE FROM members USING series WHERE series.id = series_id AND track_id = "
      "ANY($1::integer[])",
      {Texts(tracks)});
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

std::vector<std::int64_t> RecomputeRegressions(Transaction& transaction,
                                               const std::set<std::int64_t>& regressions) {
  const Strings numbers = Texts(regressions);
  transaction.Query(R"(
      DELETE FROM regressions WHERE id = ANY($1::bigint[])
        AND NOT EXISTS (SELECT FROM members WHERE regression_id = regressions.id)
        AND NOT EXISTS (SELECT FROM regression_events WHERE regression_id = regressions.id AND author <> ''))",
                    {numbers});
  // The time that a kernel loses counts once, even if the kernel is slower in several lanes.
  transaction.Query(R"(
      UPDATE regressions SET (ratio, seconds_lost, first_seen) = (
        SELECT max(ratio), coalesce(sum(lost), 0), coalesce(min(seen), regressions.first_seen) FROM (
          SELECT max(members.ratio) AS ratio, max(members.seconds_lost) AS lost, min(at) AS seen
          FROM members JOIN series ON series.id = series_id JOIN tracks ON tracks.id = series.track_id
          JOIN entries ON entries.id = bad_entry
          WHERE regression_id = regressions.id GROUP BY benchmark, name) AS kernels)
      WHERE id = ANY($1::bigint[]))",
                    {numbers});
  // Only a regression that was closed automatically is reopened, and it returns to the last state
  // that a person gave it.
  const Rows closed = transaction.Query(R"(
      WITH judged AS (
        SELECT regressions.id, count(series_id) AS kernels, count(series_id) = count(recovered_at) AS recovered,
               max(recovered_at) AS at
        FROM regressions LEFT JOIN members ON regression_id = regressions.id
        WHERE regressions.id = ANY($1::bigint[]) GROUP BY regressions.id
      ), changed AS (
        UPDATE regressions SET closed_itself = recovered, state = CASE WHEN recovered THEN 'fixed' ELSE coalesce((
            SELECT state FROM regression_events WHERE regression_id = regressions.id AND author <> ''
              AND state IS NOT NULL ORDER BY id DESC LIMIT 1), 'open') END
        FROM judged WHERE judged.id = regressions.id
          AND CASE WHEN recovered THEN state <> 'fixed' ELSE closed_itself END
        RETURNING regressions.id, state, recovered, kernels, at
      ), noted AS (
        INSERT INTO regression_events (regression_id, author, state, note)
        SELECT id, '', state, CASE
          WHEN kernels = 0 THEN 'The results now imported show no such change.'
          WHEN recovered THEN 'It recovered on ' || to_char(at AT TIME ZONE 'UTC', 'YYYY-MM-DD') || '.'
          ELSE 'The results now imported show that it has not recovered.' END FROM changed
      )
      SELECT id FROM changed WHERE recovered ORDER BY id)",
                                        {numbers});
  return IntegerColumn(closed, "id");
}

absl::Status AddEvent(Transaction& transaction, const v1::TriageRegressionRequest& event) {
  const Parameter state = event.state() == v1::REGRESSION_STATE_UNSPECIFIED
                              ? Parameter(std::nullopt)
                              : StoredName(event.state());
  const bool found = transaction.HasRows(R"(
      UPDATE regressions SET state = coalesce($2, state), closed_itself = closed_itself AND $2 IS NULL
      WHERE id = $1 RETURNING id)",
                                         {event.regression(), state});
  if (!found) return NoSuchRegression(event.regression());
  transaction.Query(
      "INSERT INTO regression_events (regression_id, author, state, note) VALUES ($1, $2, $3, $4)",
      {event.regression(), event.user(), state, event.note()});
  return absl::OkStatus();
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
  constexpr std::uint32_t kDefaultLimit = 50;
  constexpr std::uint32_t kMaxLimit = 1000;
  const std::uint32_t limit =
      request.limit() == 0 ? kDefaultLimit : std::min(request.limit(), kMaxLimit);
  // An empty or zero parameter filters nothing. The alias first_seen_epoch differs from its
  // column's name so that ORDER BY refers to the indexed column.
  const std::string sql = fmt::format(R"(
      SELECT id, suite, state, extract(epoch FROM first_seen) AS first_seen_epoch, blame, imported, ratio,
             seconds_lost, job_id, investigation_id, explanation
      FROM regressions
      WHERE ($1 = '' OR suite = $1) AND ($2::text[] = '{{}}' OR state = ANY($2))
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

absl::StatusOr<v1::Regression> Triage(Database& database, v1::TriageRegressionRequest event,
                                      const std::string& web_url) {
  constexpr std::size_t kMaxNoteBytes = 10'000;
  const bool is_empty =
      event.state() == v1::REGRESSION_STATE_UNSPECIFIED && Trim(event.note()).empty();
  if (is_empty || !v1::RegressionState_IsValid(event.state()))
    return BadInput("give the regression a state, a note, or both");
  if (event.note().size() > kMaxNoteBytes)
    return BadInput("a note may have up to {} bytes", kMaxNoteBytes);
  // The owner of a trusted socket may give no name, but an empty author would mean the farm.
  if (event.user().empty()) event.set_user("owner");
  return database.With<v1::Regression>(
      [&](Transaction& transaction) -> absl::StatusOr<v1::Regression> {
        RETURN_IF_ERROR(AddEvent(transaction, event));
        return LoadRegression(transaction, event.regression(), web_url);
      });
}

}  // namespace warpwatch
