#include "worker/daemon/result_spool.h"

#include <fcntl.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "lib/blobs/digest.h"

namespace warpwatch {

fs::path ResultSpool::FileOf(const std::string& token) const { return folder_ / Digest(token); }

void ResultSpool::Save(const v1::FinishTaskRequest& report) const {
  const fs::path path = FileOf(report.token());
  // If the disk is full, the slot can still report the result from memory.
  if (!WriteFile(path, report.SerializeAsString()).ok()) return;
  for (const fs::path& written : {path, folder_}) {
    const Descriptor file(open(written.c_str(), O_RDONLY | O_CLOEXEC));
    fsync(file.get());
  }
}

void ResultSpool::Remove(const std::string& token) const { RemoveAll(FileOf(token)); }

std::vector<fs::path> ResultSpool::List() const {
  std::vector<fs::path> files = ListFolder(folder_);
  // A file that is still being written has another kind of name.
  std::erase_if(files, [](const fs::path& file) { return !IsDigest(file.filename().string()); });
  return files;
}

void ResultSpool::Deliver(const fs::path& file, const Connection& farm,
                          const std::stop_token& stop) {
  v1::FinishTaskRequest report;
  if (report.ParseFromString(ReadFile(file).value_or("")) && report.has_result()) {
    const absl::Status sent = farm.Call(report, stop, TimeLimitToSend(report)).status();
    if (!IsFinalAnswer(sent)) return;
    spdlog::info("a result that was saved on disk is {}",
                 sent.ok() ? "reported" : "no longer wanted");
  }
  RemoveAll(file);
}

absl::Duration TimeLimitToSend(const v1::FinishTaskRequest& report) {
  constexpr double kSlowLinkBytesPerSecond = 10'000;
  const auto bytes = static_cast<double>(report.ByteSizeLong());
  return absl::Minutes(2) + absl::Seconds(bytes / kSlowLinkBytesPerSecond);
}

}  // namespace warpwatch
