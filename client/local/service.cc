#include "client/local/service.h"

#include <absl/time/clock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "lib/blobs/digest.h"
#include "lib/files/locations.h"

namespace warpwatch {

Service::Service(const fs::path& farm, std::string name, int stop_signal)
    : name_(std::move(name)),
      stop_signal_(stop_signal),
      pid_file_(farm / (name_ + ".pid")),
      log_(farm / (name_ + ".log")) {}

absl::StatusOr<std::optional<pid_t>> Service::Pid() const {
  const absl::Status locked = LockFile(pid_file_, /*wait=*/false).status();
  if (locked.ok()) return std::nullopt;
  if (!absl::IsUnavailable(locked)) return locked;
  // The file's lines are the process id, the host name and the digest of the signature.
  const Strings lines = Split(ReadFile(pid_file_).value_or(""), "\n");
  const auto pid = lines.size() < 2 ? std::nullopt : ParseNumber(lines[0]);
  if (!pid || *pid <= 1) return Failure("{} is locked, but names no process", pid_file_.string());
  if (lines[1] == HostName()) return static_cast<pid_t>(*pid);
  return Failure(
      "the local farm in {} is running on {}; run `warpwatch down` there, or set WARPWATCH_HOME to "
      "another folder here",
      pid_file_.parent_path().parent_path().string(), lines[1]);
}

absl::Status Service::Start(const Command& command, const std::string& signature) const {
  ASSIGN_OR_RETURN(const Descriptor pid_file, LockFile(pid_file_, /*wait=*/false));
  // The service stores users' sources and results, so its files must be private.
  const mode_t mask = umask(0077);
  const absl::StatusOr<pid_t> pid = StartDetached(command, pid_file, log_);
  umask(mask);
  RETURN_IF_ERROR(pid);
  const std::string text = fmt::format("{}\n{}\n{}\n", *pid, HostName(), Digest(signature));
  if (ftruncate(pid_file.get(), 0) == 0 &&
      pwrite(pid_file.get(), text.data(), text.size(), 0) > 0) {
    return absl::OkStatus();
  }
  const absl::Status error = FileError("write", pid_file_);
  kill(*pid, stop_signal_);
  return error;
}

bool Service::StartedWith(const std::string& signature) const {
  return ReadFile(pid_file_).value_or("").ends_with(Digest(signature) + "\n");
}

absl::Status Service::Stop() const {
  for (const int signal : {stop_signal_, SIGKILL}) {
    ASSIGN_OR_RETURN(std::optional<pid_t> pid, Pid());
    if (pid) kill(*pid, signal);
    const absl::Time deadline = absl::Now() + absl::Seconds(30);
    while (pid && absl::Now() < deadline) {
      absl::SleepFor(absl::Milliseconds(20));
      ASSIGN_OR_RETURN(pid, Pid());
    }
    if (!pid) return absl::OkStatus();
  }
  return ErrorWithLog("does not stop");
}

absl::Status Service::ErrorWithLog(std::string_view problem) const {
  return Failure("the local farm's {} {}; its log {} ends with:\n{}", name_, problem, log_.string(),
                 LastLines(ReadFile(log_).value_or(""), 8));
}

}  // namespace warpwatch
