// Waits for a job and shows its progress.
#pragma once

#include <functional>

#include <absl/time/clock.h>
#include <set>
#include "lib/report/states.h"
#include "lib/rpc/connection.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

// Returns whether none of the job's tasks can make progress until the fleet changes.
bool IsStalled(const v1::GetJobResponse& job);

// Prints a job's progress from successive snapshots. With `cancel_if_stalled`, a stalled job is
// cancelled instead of waited for. With `report_ended_tasks`, tasks are reported as they end.
class ProgressPrinter {
 public:
  ProgressPrinter(const Connection& farm, bool cancel_if_stalled, bool report_ended_tasks)
      : farm_(farm),
        cancel_if_stalled_(cancel_if_stalled),
        report_ended_tasks_(report_ended_tasks) {}
  absl::Status Update(const v1::GetJobResponse& job);

 private:
  void ReportTask(const v1::TaskStatus& task, int task_count);

  const Connection& farm_;
  const bool cancel_if_stalled_;
  const bool report_ended_tasks_;
  absl::Time last_progress_ = absl::Now();
  std::set<std::string> reported_reasons_;
  std::set<std::int64_t> ended_tasks_;
};

// Calls `is_done` until it returns true or fails, and waits out a restart of the server.
// `keep_alive` is called before each attempt; see Invocation::KeepAlive. If the farm stays
// unavailable, the error message ends with `resume_hint`.
absl::Status Poll(const std::function<absl::Status()>& keep_alive, const std::string& resume_hint,
                  const std::function<absl::StatusOr<bool>()>& is_done);

// Calls `visit` with the job's progress until the job has ended or `visit` fails. On Ctrl-C, the
// user is told how to resume waiting.
absl::Status PollJob(const Connection& farm, std::int64_t job,
                     const std::function<absl::Status()>& keep_alive,
                     const std::function<absl::Status(const v1::GetJobResponse&)>& visit);

// Shows the job's progress until it has ended.
absl::Status FollowJob(const Connection& farm, std::int64_t job,
                       const std::function<absl::Status()>& keep_alive, bool cancel_if_stalled);

}  // namespace warpwatch
