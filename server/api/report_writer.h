// Stores workers' FinishTask reports in batches: the reports that arrive during one transaction are
// stored together in the next.
#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "server/store/database.h"
#include "warpwatch/v1/worker_service.pb.h"

namespace warpwatch {

class ReportWriter {
 public:
  struct Report {
    // The request must stay valid until `answer` is called.
    const v1::FinishTaskRequest* request;
    std::function<absl::Status()> authorize;
    // Called exactly once: after the commit, or with the reason for rejecting the report.
    std::function<void(const absl::Status&)> answer;
  };

  explicit ReportWriter(Database& database);

  void Add(Report report);

 private:
  void WriteBatches(const std::stop_token& stop);
  void WriteBatch(const std::vector<Report>& reports);

  Database& database_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Report> reports_;
  std::jthread thread_;
};

}  // namespace warpwatch
