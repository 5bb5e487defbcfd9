// Runs child processes. Every child of a warpwatch program is started through this file.
#pragma once

#include <sys/types.h>

#include <absl/time/time.h>

#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "lib/files/files.h"
#include "lib/text/text.h"

namespace warpwatch {

using Environment = std::map<std::string, std::string>;

Environment InheritedEnvironment();

struct Command {
  // The first argument is looked up on the environment's PATH, unless it contains a slash.
  Strings arguments;
  // The working directory; empty for the caller's.
  fs::path folder;
  Environment environment = InheritedEnvironment();
  absl::Duration time_limit = absl::InfiniteDuration();
  // Receives standard output and standard error, merged, as they arrive.
  std::function<void(std::string_view)> on_output;
  // Called a few times a second with the root of the command's process tree. A non-empty result
  // kills the command, and gives the reason.
  std::function<std::string(pid_t)> watch;
};

struct Exit {
  // As in a shell: 128 plus the signal's number for a crash, 127 if the program could not start.
  int status = 0;
  bool timed_out = false;
  absl::Duration elapsed;
  // If `cut` is set, only the end of the output was kept: at least the last 16 MiB.
  std::string output;
  bool cut = false;
  // The reason that Command::watch gave for killing the command, if it did.
  std::string exceeded;

  bool ok() const { return status == 0 && !timed_out && exceeded.empty(); }
  // "exited with status 2", "crashed: Segmentation fault", "passed its time limit of 5m".
  std::string Describe(absl::Duration time_limit) const;
};

// Runs a command to its end. No descendant outlives the call or the caller, even one that has left
// its process group or session. Returns CANCELLED if `stop` is requested, and DEADLINE_EXCEEDED if
// the command cannot be killed, as when a GPU hangs.
absl::StatusOr<Exit> Run(const Command& command, const std::stop_token& stop = {});

// Returns the output of a command that must succeed. An error includes the output's last lines.
absl::StatusOr<std::string> OutputOf(const Command& command);

// Starts a process that outlives the caller, appending its output to `log`. The program must be
// given by its path.
absl::StatusOr<pid_t> StartDetached(const Command& command, const Descriptor& input,
                                    const fs::path& log);

}  // namespace warpwatch
