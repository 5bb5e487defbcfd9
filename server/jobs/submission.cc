#include "server/jobs/submission.h"

#include "lib/blobs/tree_limits.h"
#include "lib/compare/series.h"
#include "server/jobs/plan.h"
#include "server/store/blobs.h"
#include "server/store/jobs.h"
#include "server/store/workers.h"

namespace warpwatch {

absl::Status AdoptTrees(Database& database, const v1::JobRequest& request) {
  for (const std::string& tree : TreesOf(request)) {
    RETURN_IF_ERROR(AdoptTree(database, tree));
    ASSIGN_OR_RETURN(const std::int64_t bytes, TreeBytes(database, tree));
    const auto reassembles_it = [&](const v1::Variant& variant) {
      return variant.reassembly().artifact() == tree && variant.revision().snapshot() != tree;
    };
    // An artifact has the same limit as data.
    const bool is_data =
        std::ranges::count(request.suite().benchmarks(), tree, &v1::Benchmark::data) > 0 ||
        std::ranges::any_of(request.variants(), reassembles_it);
    const TreeKind kind = is_data ? TreeKind::kData : TreeKind::kSnapshot;
    if (bytes <= MaxBytesOf(kind)) continue;
    ASSIGN_OR_RETURN(std::vector<SizedFile> files, SizesOfFiles(database, tree));
    return TreeTooLargeError(kind, bytes, std::move(files));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::JobPlan> PrepareJob(Database& database, const v1::JobRequest& request) {
  ASSIGN_OR_RETURN(const Fleet fleet, ListWorkers(database));
  ASSIGN_OR_RETURN(v1::JobPlan plan, PlanJob(request, fleet));
  RETURN_IF_ERROR(AdoptTrees(database, plan.request()));
  for (v1::PlannedComparison& planned : *plan.mutable_comparisons()) {
    for (v1::PlannedRun& run : *planned.mutable_runs()) {
      if (run.spec().effort().samples_only()) continue;
      ASSIGN_OR_RETURN(const auto earlier, EarlierRuns(database, plan, planned));
      const std::vector<v1::KnownNoise> noise = LearnNoise(earlier);
      run.mutable_spec()->mutable_known_noise()->Add(noise.begin(), noise.end());
    }
  }
  return plan;
}

absl::StatusOr<Fleet> FleetFor(Database& database, const StoredJob& job) {
  const bool waits = std::ranges::any_of(job.tasks, [](const auto& task) {
    return task.second.status.state() == v1::TASK_STATE_QUEUED;
  });
  return waits ? ListWorkers(database) : Fleet();
}

}  // namespace warpwatch
