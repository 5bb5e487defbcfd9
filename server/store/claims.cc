#include "server/store/claims.h"

namespace warpwatch {
namespace {

// $1: the slots' workers. $2: the task kind. $3: the slots' offers. $4: the number of slots. OFFSET
// 0 keeps the planner to one index lookup for each build.
constexpr char kChooseTasks[] = R"(
    SELECT id, CASE WHEN avoided_until > farm_now() THEN avoided_worker END AS worker_to_avoid FROM tasks
    WHERE state = 'queued' AND kind = $2 AND needs <@ $3::text[]
      AND NOT coalesce(avoided_until > farm_now() AND avoided_worker = ALL($1::text[]), false)
      AND (kind = 'build' OR (
        SELECT bool_and(build.ended_at IS NOT NULL AND coalesce(build.program_needs, '{}') <@ $3::text[])
               AND bool_or(build.program_needs IS NOT NULL)
        FROM run_builds, LATERAL (SELECT * FROM tasks WHERE id = build_id OFFSET 0) AS build WHERE run_id = tasks.id))
    ORDER BY background, turn, id LIMIT $4 FOR NO KEY UPDATE SKIP LOCKED)";

// $1, $2 and $3 are parallel arrays of tasks, attempt tokens and workers. $4: the lease's duration.
constexpr char kLeaseChosenTasks[] = R"(
    WITH claimed AS (
      UPDATE tasks SET state = 'running', attempts = attempts + 1 WHERE id = ANY($1::bigint[])
      RETURNING id, attempts, spec, array_position($1::bigint[], id) AS place
    ), leased AS (
      INSERT INTO attempts (token, task_id, number, worker, lease_until)
      SELECT ($2::text[])[place], id, attempts, ($3::text[])[place], farm_now() + $4 FROM claimed
    )
    SELECT id, spec, place - 1 AS claim_index, (
      SELECT string_agg(build_id || ' ' || (SELECT artifact FROM tasks WHERE id = build_id AND program_needs IS NOT NULL), ' ')
      FROM run_builds WHERE run_id = claimed.id) AS artifacts
    FROM claimed)";

// `builds_and_artifacts` has the form "BUILD ARTIFACT BUILD ARTIFACT ...". It omits the builds that
// produced no runnable program.
void AddArtifacts(const std::string& builds_and_artifacts, v1::RunSpec& spec) {
  const Strings words = Split(builds_and_artifacts, " ");
  for (v1::RunVariant& variant : *spec.mutable_variants()) {
    const auto build = std::ranges::find(words, std::to_string(variant.build_task()));
    if (build != words.end()) variant.set_artifact(*std::next(build));
  }
}

// For a task that no worker could do. Left in the queue, it would hold up every task behind it.
void AbortTask(Transaction& transaction, const v1::Assignment& assignment,
               const std::string& error) {
  transaction.Query(
      "UPDATE attempts SET ending = 'farm_error', ended_at = farm_now(), detail = $2 WHERE token = "
      "$1",
      {assignment.token(), error});
  transaction.Query("UPDATE tasks SET state = 'aborted', ended_at = farm_now() WHERE id = $1",
                    {assignment.task()});
  transaction.Script("NOTIFY warpwatch");
}

// Returns the first slot that has no assignment and does not belong to `worker_to_avoid`.
std::optional<std::size_t> FindFreeSlot(
    const Slots& slots, const std::vector<std::optional<v1::Assignment>>& assignments,
    const std::string& worker_to_avoid) {
  for (std::size_t slot = 0; slot < assignments.size(); ++slot) {
    if (!assignments[slot] && slots.workers[slot] != worker_to_avoid) return slot;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<std::vector<std::optional<v1::Assignment>>> ClaimTasks(Database& database,
                                                                      const Slots& slots,
                                                                      absl::Duration lease) {
  std::vector<std::optional<v1::Assignment>> assignments;
  RETURN_IF_ERROR(database.Transact([&](Transaction& transaction) {
    assignments.assign(slots.workers.size(), std::nullopt);
    // The planner's statistics for a queue are always stale, and must not lead it to a full scan.
    transaction.Script("SET LOCAL enable_sort = off; SET LOCAL enable_seqscan = off");
    Strings tasks, tokens, workers;
    std::vector<std::size_t> slot_of_claim;
    const Rows chosen = transaction.Query(kChooseTasks, {slots.workers, StoredName(slots.kind),
                                                         slots.offers, std::ssize(slots.workers)});
    for (const Row& row : chosen) {
      const std::optional<std::size_t> slot =
          FindFreeSlot(slots, assignments, row.Text("worker_to_avoid"));
      if (!slot) continue;
      const std::string token = RandomToken();
      assignments[*slot].emplace().set_token(token);
      tasks.push_back(row.Text("id"));
      tokens.push_back(token);
      workers.push_back(slots.workers[*slot]);
      slot_of_claim.push_back(*slot);
    }
    if (tasks.empty()) return absl::OkStatus();
    for (const Row& row : transaction.Query(kLeaseChosenTasks, {tasks, tokens, workers, lease})) {
      const std::size_t slot = slot_of_claim[row.Integer("claim_index")];
      v1::Assignment& assignment = *assignments[slot];
      assignment.set_task(row.Integer("id"));
      if (const absl::Status parsed = row.Parse("spec", *assignment.mutable_spec()); !parsed.ok()) {
        AbortTask(transaction, assignment, Message(parsed));
        assignments[slot].reset();
      } else if (assignment.spec().has_run()) {
        AddArtifacts(row.Text("artifacts"), *assignment.mutable_spec()->mutable_run());
      }
    }
    return absl::OkStatus();
  }));
  return assignments;
}

absl::StatusOr<NeedsByKind> QueuedNeeds(Database& database) {
  return database.With<NeedsByKind>([](Transaction& transaction) {
    // The recursion steps through an index, from one distinct set of needs to the next.
    const Rows rows = transaction.Query(R"(
        WITH RECURSIVE found AS (
          (SELECT hash_array_extended(needs, 0) AS key, kind, needs FROM tasks
           WHERE state = 'queued' ORDER BY key LIMIT 1)
          UNION ALL
          SELECT next.* FROM found, LATERAL (
            SELECT hash_array_extended(needs, 0) AS next_key, kind, needs FROM tasks
            WHERE state = 'queued' AND hash_array_extended(needs, 0) > found.key
            ORDER BY next_key LIMIT 1) AS next
        )
        SELECT DISTINCT kind, unnest(needs) AS need FROM found)");
    NeedsByKind needs;
    for (const Row& row : rows)
      needs[FromStoredName<TaskKind>(row.Text("kind"))].insert(row.Text("need"));
    return needs;
  });
}

absl::StatusOr<Strings> TreesOfAttempt(Database& database, const std::string& token) {
  return database.With<Strings>([&](Transaction& transaction) -> absl::StatusOr<Strings> {
    const Rows rows = transaction.Query(R"(
        SELECT spec, (SELECT string_agg(artifact, ' ') FROM run_builds JOIN tasks AS build ON build.id = build_id
                      WHERE run_id = tasks.id) AS artifacts
        FROM attempts JOIN tasks ON id = task_id
        WHERE token = $1 AND number = attempts
          AND (ending IS NULL OR (ending = 'expired' AND state = 'queued')))",
                                        {token});
    if (rows.empty()) return absl::FailedPreconditionError("the attempt has ended");
    v1::TaskSpec spec;
    RETURN_IF_ERROR(rows[0].Parse("spec", spec));
    Strings trees = Split(rows[0].Text("artifacts"), " ");
    trees.insert(trees.end(), {spec.build().snapshot(), spec.build().reassembly().artifact(),
                               spec.run().benchmark().data()});
    for (const v1::RunVariant& variant : spec.run().variants()) trees.push_back(variant.snapshot());
    std::erase(trees, "");
    return trees;
  });
}

}  // namespace warpwatch
