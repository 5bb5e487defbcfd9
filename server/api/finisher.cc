#include "server/api/finisher.h"

#include "server/jobs/matching.h"
#include "server/store/queue.h"

namespace warpwatch {

Finisher::Finisher(Database& database)
    : database_(database), thread_(std::bind_front(&Finisher::Work, this)) {}

void Finisher::Add(Report report) {
  const std::lock_guard lock(mutex_);
  reports_.push_back(std::move(report));
  changed_.notify_one();
}

void Finisher::Work(const std::stop_token& stop) {
  constexpr std::size_t kMostReports = 200;
  constexpr std::size_t kMostBytes = 8 << 20;
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !reports_.empty(); })) {
    std::vector<Report> batch;
    for (std::size_t bytes = 0;
         !reports_.empty() && batch.size() < kMostReports && bytes < kMostBytes;
         reports_.pop_front())
      bytes += batch.emplace_back(std::move(reports_.front())).request->ByteSizeLong();
    lock.unlock();
    Store(batch);
    lock.lock();
  }
}

void Finisher::Store(const std::vector<Report>& reports) {
  std::vector<const Report*> accepted;
  std::vector<Finish> finishes;
  for (const Report& report : reports) {
    absl::Status status = report.admit();
    if (status.ok()) status = AdoptArtifact(database_, *report.request);
    if (!status.ok()) {
      report.answer(status);
      continue;
    }
    accepted.push_back(&report);
    finishes.push_back({report.request, ProgramNeeds(report.request->result().build())});
  }
  if (finishes.empty()) return;
  const std::vector<absl::Status> outcomes = FinishTasks(database_, finishes);
  for (std::size_t i = 0; i < accepted.size(); ++i) accepted[i]->answer(outcomes[i]);
}

}  // namespace warpwatch
