#include "server/store/claims.h"

namespace warpwatch {
namespace {

constexpr char kChoose[] = R"(
    SELECT id, CASE WHEN avoided_until > farm_now() THEN avoided_worker END AS worker_to_avoid FROM tasks
    WHERE state = 'queued' AND kind = $2 AND needs <@ $3::text[]
      AND NOT coalesce(avoided_until > farm_now() AND avoided_worker = ALL($1::text[]), false)
      AND (kind = 'build' OR (
        SELECT bool_and(build.ended_at IS NOT NULL AND coalesce(build.program_needs, '{}') <@ $3::text[])
               AND bool_or(build.program_needs IS NOT NULL)
        FROM run_builds, LATERAL (SELECT * FROM tasks WHERE id = build_id OFFSET 0) AS build WHERE run_id = tasks.id))
    ORDER BY background, turn, id LIMIT $4 FOR NO KEY UPDATE SKIP LOCKED)";

constexpr char kLeaseChosen[] = R"(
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

// `pairs` are a build's number and its artifact, by turns.
void AddArtifacts(const Strings& pairs, v1::RunSpec& spec) {
  for (v1::RunVariant& variant : *spec.mutable_variants()) {
    const auto found = std::ranges::find(pairs, std::to_string(variant.build_task()));
    if (found != pairs.end()) variant.set_artifact(*(found + 1));
  }
}

}  // namespace

absl::StatusOr<std::vector<std::optional<v1::Assignment>>> ClaimTasks(Database& database,
                                                                      const Slots& slots,
                                                                      absl::Duration lease) {
  std::vector<std::optional<v1::Assignment>> assignments;
  RETURN_IF_ERROR(database.Transact([&](Transaction& transaction) {
    assignments.assign(slots.workers.size(), std::nullopt);
    // A queue's statistics are always out of date, and must not lead to reading all of it.
    transaction.Script("SET LOCAL enable_sort = off; SET LOCAL enable_seqscan = off");
    Strings tasks, tokens, workers;
    std::vector<std::size_t> takers;
    for (const Row& row : transaction.Query(kChoose, {slots.workers, StoredName(slots.kind),
                                                      slots.offers, std::ssize(slots.workers)})) {
      std::size_t slot = 0;
      while (slot < assignments.size() &&
             (assignments[slot] || slots.workers[slot] == row.Text("worker_to_avoid")))
        ++slot;
      if (slot == assignments.size()) continue;
      assignments[slot].emplace().set_token(tokens.emplace_back(RandomToken()));
      tasks.push_back(row.Text("id"));
      workers.push_back(slots.workers[slot]);
      takers.push_back(slot);
    }
    if (tasks.empty()) return absl::OkStatus();
    for (const Row& row : transaction.Query(kLeaseChosen, {tasks, tokens, workers, lease})) {
      v1::Assignment& assignment = *assignments[takers[row.Integer("claim_index")]];
      assignment.set_task(row.Integer("id"));
      RETURN_IF_ERROR(row.Parse("spec", *assignment.mutable_spec()));
      if (assignment.spec().has_run())
        AddArtifacts(Split(row.Text("artifacts"), " "), *assignment.mutable_spec()->mutable_run());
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
    trees.insert(trees.end(), {spec.build().snapshot(), spec.run().benchmark().data()});
    for (const v1::RunVariant& variant : spec.run().variants()) trees.push_back(variant.snapshot());
    std::erase(trees, "");
    return trees;
  });
}

}  // namespace warpwatch
