// Keeps results on disk until the server has them, so that they survive an outage and a restart.
#pragma once

#include <stop_token>
#include <vector>

#include "lib/rpc/connection.h"
#include "warpwatch/v1/worker_service.pb.h"

namespace warpwatch {

// Thread-safe.
class ResultSpool {
 public:
  // The folder outlives the process.
  explicit ResultSpool(fs::path folder) : folder_(std::move(folder)) {}

  void Save(const v1::FinishTaskRequest& report) const;
  void Remove(const std::string& token) const;

  // Returns the files of the saved results.
  std::vector<fs::path> List() const;
  fs::path FileOf(const std::string& token) const;

  // Sends the result in `file`, and removes it unless it is worth sending again.
  static void Deliver(const fs::path& file, const Connection& farm, const std::stop_token& stop);

 private:
  const fs::path folder_;
};

// The time that the server is given to receive and answer a report. It allows for a slow link.
absl::Duration TimeLimitToSend(const v1::FinishTaskRequest& report);

// Whether the server has accepted a report or refused it permanently, so that resending is useless.
inline bool IsFinalAnswer(const absl::Status& answer) {
  return answer.ok() || absl::IsFailedPrecondition(answer) || absl::IsInvalidArgument(answer) ||
         absl::IsResourceExhausted(answer);
}

}  // namespace warpwatch
