#include "server/store/regression_states.h"

#include "lib/report/regressions.h"
#include "lib/schedule/dates.h"
#include "server/store/results.h"
#include "server/store/stored_enums.h"

namespace warpwatch {
namespace {

// An empty user is the farm itself.
void AddEvent(Transaction& transaction, std::int64_t regression, const std::string& user,
              v1::RegressionState state, const std::string& note) {
  Parameter name = std::nullopt;
  if (state != v1::REGRESSION_STATE_UNSPECIFIED) {
    name = StoredName(state);
    const bool closed_itself = user.empty() && state == v1::REGRESSION_STATE_FIXED;
    transaction.Query("UPDATE regressions SET state = $2, closed_itself = $3 WHERE id = $1",
                      {regression, name, closed_itself});
  }
  transaction.Query(
      "INSERT INTO regression_events (regression_id, author, state, note) VALUES ($1, $2, $3, $4)",
      {regression, user, name, note});
}

// The time that a kernel loses counts once, even if the kernel is slower in several lanes.
void RecomputeTotals(Transaction& transaction, const Strings& numbers) {
  transaction.Query(R"(
      UPDATE regressions SET (ratio, seconds_lost, first_seen) = (
        SELECT max(ratio), coalesce(sum(lost), 0), coalesce(min(seen), regressions.first_seen) FROM (
          SELECT max(members.ratio) FILTER (WHERE counts) AS ratio,
                 max(members.seconds_lost) FILTER (WHERE counts) AS lost, min(at) AS seen
          FROM (SELECT *, ended_at IS NULL OR bool_and(ended_at IS NOT NULL) OVER () AS counts
                FROM members WHERE regression_id = regressions.id) AS members
          JOIN series ON series.id = series_id JOIN tracks ON tracks.id = series.track_id
          JOIN entries ON entries.id = bad_entry GROUP BY benchmark, name) AS kernels)
      WHERE id = ANY($1::bigint[]))",
                    {numbers});
}

std::string WhyClosed(v1::Closure closure, absl::Time ended) {
  const std::string date = FormatDate(ToTimestamp(ended));
  if (closure == v1::CLOSURE_WITHDRAWN)
    return "It is withdrawn: the results now imported show no such change.";
  if (closure == v1::CLOSURE_RECOVERED) return fmt::format("It recovered on {}.", date);
  return fmt::format(
      "What was worse has not been measured since {}, and was not seen to recover. It may have "
      "been "
      "removed, renamed or excluded, or its benchmark changed.",
      date);
}

// The state to which a regression returns if its closure proves wrong.
v1::RegressionState LastTriage(const v1::Regression& regression) {
  v1::RegressionState state = v1::REGRESSION_STATE_OPEN;
  for (const v1::RegressionEvent& event : regression.events()) {
    if (event.user().empty() || event.state() == v1::REGRESSION_STATE_UNSPECIFIED) continue;
    state = event.state() == v1::REGRESSION_STATE_FIXED ? v1::REGRESSION_STATE_OPEN : event.state();
  }
  return state;
}

// Empty if the event's state may be set.
std::string WhyStateStays(const v1::Regression& regression,
                          const v1::TriageRegressionRequest& event) {
  if (regression.closure() != v1::CLOSURE_UNSPECIFIED) {
    return fmt::format("Regression {} is already closed ({}), and was not marked as {}.",
                       regression.regression(), ClosureWords(regression.closure()),
                       StateWords(event.state()));
  }
  if (event.expected_state() == v1::REGRESSION_STATE_UNSPECIFIED ||
      event.expected_state() == regression.state())
    return "";
  return fmt::format("Regression {} has become {} meanwhile, and was not marked as {}.",
                     regression.regression(), StateWords(regression.state()),
                     StateWords(event.state()));
}

bool RepeatsLastEvent(Transaction& transaction, const v1::TriageRegressionRequest& event) {
  return transaction.HasRows(R"(
      SELECT FROM (SELECT * FROM regression_events WHERE regression_id = $1 ORDER BY id DESC LIMIT 1) AS last
      WHERE (author, note) = ($2, $3) AND at > farm_now() - interval '1 minute')",
                             {event.regression(), event.user(), event.note()});
}

}  // namespace

absl::StatusOr<std::vector<v1::Regression>> RecomputeRegressions(
    Transaction& transaction, const std::set<std::int64_t>& regressions,
    const std::string& web_url) {
  const Strings numbers = Texts(regressions);
  transaction.Query(R"(
      DELETE FROM regressions WHERE id = ANY($1::bigint[]) AND announcement IS NULL
        AND NOT EXISTS (SELECT FROM members WHERE regression_id = regressions.id)
        AND NOT EXISTS (SELECT FROM regression_events WHERE regression_id = regressions.id AND author <> ''))",
                    {numbers});
  RecomputeTotals(transaction, numbers);
  // One that is closed is noted again if it has lost or regained its kernels.
  const Rows due = transaction.Query(R"(
      SELECT id, extract(epoch FROM ended_at) AS ended_at FROM regressions, LATERAL (
        SELECT count(*) = count(ended_at) AS has_ended, max(ended_at) AS ended_at, count(*) = 0 AS is_empty
        FROM members WHERE regression_id = regressions.id) AS kernels
      WHERE id = ANY($1::bigint[])
        AND CASE WHEN has_ended THEN state <> 'fixed' OR is_empty <> withdrawn ELSE closed_itself END
      ORDER BY id)",
                                     {numbers});
  std::vector<v1::Regression> changed;
  for (const Row& row : due) {
    const std::int64_t number = row.Integer("id");
    ASSIGN_OR_RETURN(const v1::Regression before, LoadRegression(transaction, number, web_url));
    if (before.closure() == v1::CLOSURE_UNSPECIFIED) {
      AddEvent(transaction, number, "", LastTriage(before), "The results now show that it lasts.");
    } else {
      AddEvent(transaction, number, "", v1::REGRESSION_STATE_FIXED,
               WhyClosed(before.closure(), row.Time("ended_at")));
    }
    transaction.Query("UPDATE regressions SET withdrawn = $2 WHERE id = $1",
                      {number, before.closure() == v1::CLOSURE_WITHDRAWN});
    ASSIGN_OR_RETURN(changed.emplace_back(), LoadRegression(transaction, number, web_url));
  }
  return changed;
}

bool ReopenIfMarkedFixed(Transaction& transaction, std::int64_t regression, absl::Time measured) {
  // A night's time is in whole seconds.
  const bool was_marked = transaction.HasRows(R"(
      SELECT FROM regressions WHERE id = $1 AND state = 'fixed' AND NOT closed_itself AND NOT EXISTS (
        SELECT FROM regression_events WHERE regression_id = $1 AND state = 'fixed' AND date_trunc('second', at) > $2))",
                                              {regression, measured});
  if (was_marked) {
    AddEvent(transaction, regression, "", v1::REGRESSION_STATE_OPEN,
             "It was marked as fixed, but the newest result still shows it.");
  }
  return was_marked;
}

void AddNote(Transaction& transaction, std::int64_t regression, const std::string& note) {
  AddEvent(transaction, regression, "", v1::REGRESSION_STATE_UNSPECIFIED, note);
}

absl::StatusOr<v1::TriageRegressionResponse> Triage(Database& database,
                                                    v1::TriageRegressionRequest event,
                                                    const std::string& web_url) {
  const bool has_note = !Trim(event.note()).empty();
  const bool has_state = event.state() != v1::REGRESSION_STATE_UNSPECIFIED;
  if ((!has_note && !has_state) || !v1::RegressionState_IsValid(event.state()))
    return BadInput("give the regression a state, a note, or both");
  if (Width(event.note()) > kMaxNoteCharacters)
    return BadInput("a note may have up to {} characters", kMaxNoteCharacters);
  // The owner of a trusted socket may give no name, but an empty author would mean the farm.
  if (event.user().empty()) event.set_user("owner");
  v1::TriageRegressionResponse response;
  RETURN_IF_ERROR(database.Transact([&](Transaction& transaction) -> absl::Status {
    const auto load = [&] { return LoadRegression(transaction, event.regression(), web_url); };
    ASSIGN_OR_RETURN(v1::Regression regression, load());
    LockSuite(transaction, regression.suite());
    ASSIGN_OR_RETURN(regression, load());
    const bool wants_change = has_state && event.state() != regression.state();
    response.set_warning(wants_change ? WhyStateStays(regression, event) : "");
    if (wants_change && response.warning().empty()) {
      AddEvent(transaction, event.regression(), event.user(), event.state(), event.note());
    } else if (has_note && !RepeatsLastEvent(transaction, event)) {
      AddEvent(transaction, event.regression(), event.user(), v1::REGRESSION_STATE_UNSPECIFIED,
               event.note());
    }
    ASSIGN_OR_RETURN(*response.mutable_regression(), load());
    return absl::OkStatus();
  }));
  return response;
}

}  // namespace warpwatch
