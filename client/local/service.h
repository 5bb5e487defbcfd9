// One background process of the local farm.
//
// The process's standard input is its pid file, on which it holds a lock. It is therefore alive
// exactly while that lock is held. A reused process id cannot be mistaken for it, and another host
// that shares the folder sees the lock too. Callers must hold the farm's lock.
#pragma once

#include <optional>
#include <string>

#include "lib/process/process.h"

namespace warpwatch {

class Service {
 public:
  Service(const fs::path& farm, std::string name, int stop_signal);

  const std::string& name() const { return name_; }

  // Returns no id if the process is not running, and an error if it runs on another host.
  absl::StatusOr<std::optional<pid_t>> Pid() const;

  // `signature` summarizes the program and its settings, for StartedWith to compare later.
  absl::Status Start(const Command& command, const std::string& signature) const;
  bool StartedWith(const std::string& signature) const;

  // Blocks until the process has exited.
  absl::Status Stop() const;

  // Returns an error that states `problem` and quotes the end of the service's log.
  absl::Status ErrorWithLog(std::string_view problem) const;

 private:
  std::string name_;
  int stop_signal_;
  fs::path pid_file_;
  fs::path log_;
};

}  // namespace warpwatch
