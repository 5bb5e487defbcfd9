#include "server/api/report_writer.h"

#include "lib/status/exceptions.h"
#include "server/jobs/matching.h"
#include "server/store/queue.h"

namespace warpwatch {

ReportWriter::ReportWriter(Database& database)
    : database_(database), thread_(std::bind_front(&ReportWriter::WriteBatches, this)) {}

void ReportWriter::Add(Report report) {
  const std::lock_guard lock(mutex_);
  reports_.push_back(std::move(report));
  changed_.notify_one();
}

void ReportWriter::WriteBatches(const std::stop_token& stop) {
  constexpr std::size_t kMaxBatchReports = 200;
  constexpr std::size_t kMaxBatchBytes = 8 << 20;
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !reports_.empty(); })) {
    std::vector<Report> batch;
    std::size_t bytes = 0;
    while (!reports_.empty() && batch.size() < kMaxBatchReports && bytes < kMaxBatchBytes) {
      bytes += reports_.front().request->ByteSizeLong();
      batch.push_back(std::move(reports_.front()));
      reports_.pop_front();
    }
    lock.unlock();
    WriteBatch(batch);
    lock.lock();
  }
}

void ReportWriter::WriteBatch(const std::vector<Report>& reports) {
  std::vector<const Report*> accepted;
  std::vector<TaskReport> task_reports;
  for (const Report& report : reports) {
    absl::Status status = report.authorize();
    if (status.ok())
      status = CatchExceptions([&] { return AdoptArtifact(database_, *report.request); });
    if (!status.ok()) {
      report.answer(status);
      continue;
    }
    accepted.push_back(&report);
    task_reports.push_back({report.request, ProgramNeeds(report.request->result().build())});
  }
  if (task_reports.empty()) return;
  const std::vector<absl::Status> outcomes = FinishTasks(database_, task_reports);
  for (std::size_t i = 0; i < accepted.size(); ++i) accepted[i]->answer(outcomes[i]);
}

}  // namespace warpwatch
