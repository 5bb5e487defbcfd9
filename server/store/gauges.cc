#include "server/store/gauges.h"

namespace warpwatch {

namespace {

constexpr char kSelectGauges[] = R"(
    WITH kinds (kind) AS (VALUES ('build'), ('run'))
    SELECT 'tasks_queued' AS name, 'kind' AS label, kind AS label_value,
           (SELECT count(*) FROM tasks WHERE state = 'queued' AND kind = kinds.kind)::float8 AS value
      FROM kinds
    UNION ALL SELECT 'tasks_running', 'kind', kind,
                     (SELECT count(*) FROM tasks WHERE state = 'running' AND kind = kinds.kind)
      FROM kinds
    UNION ALL SELECT 'longest_wait_seconds', '', '', coalesce(extract(epoch FROM farm_now() - min(created_at)), 0)
      FROM tasks WHERE state = 'queued'
    UNION ALL SELECT 'regressions', 'state', wanted, (SELECT count(*) FROM regressions WHERE state = wanted)
      FROM unnest(ARRAY['open', 'acknowledged', 'ignored', 'fixed']) AS wanted
    UNION ALL SELECT 'last_night_timestamp_seconds', 'sweep', name,
                     coalesce((SELECT extract(epoch FROM started_at) FROM nights
                               WHERE sweep = name AND state = 'ended' ORDER BY id DESC LIMIT 1), 0)
      FROM sweeps
    UNION ALL SELECT 'deliveries_waiting', '', '', count(*) FROM deliveries WHERE next_at IS NOT NULL
    UNION ALL SELECT 'database_bytes', '', '', pg_database_size(current_database())
    ORDER BY name, label_value)";

}  // namespace

absl::StatusOr<std::vector<Gauge>> ReadGauges(Database& database) {
  return database.With<std::vector<Gauge>>([](Transaction& transaction) {
    std::vector<Gauge> gauges;
    for (const Row& row : transaction.Query(kSelectGauges)) {
      gauges.push_back({.name = row.Text("name"),
                        .label = row.Text("label"),
                        .label_value = row.Text("label_value"),
                        .value = row.Real("value")});
    }
    return gauges;
  });
}

}  // namespace warpwatch
