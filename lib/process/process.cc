#include "lib/process/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <absl/cleanup/cleanup.h>
#include <absl/time/clock.h>

#include <algorithm>
#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <chrono>
#include <csignal>
#include <cstring>
#include <vector>

#include "lib/files/locations.h"

namespace warpwatch {
namespace {

namespace asio = boost::asio;

constexpr std::size_t kKeptOutputBytes = 16 << 20;
// A shell reports death by a signal as this plus the signal's number.
constexpr int kSignalStatusBase = 128;
constexpr int kLastStandardSignal = 31;

struct Pipe {
  Descriptor read;
  Descriptor write;
};

absl::StatusOr<Pipe> MakePipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return FileError("make", "a pipe");
  return Pipe{Descriptor(ends[0]), Descriptor(ends[1])};
}

std::vector<char*> Pointers(Strings& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// The child gets a session of its own, default signal handling, and no other descriptor.
absl::StatusOr<pid_t> Spawn(Strings arguments, const Command& command, int input, int output) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  const absl::Cleanup destroy = [&] {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  };
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  if (!command.folder.empty()) {
    posix_spawn_file_actions_addchdir_np(&actions, command.folder.c_str());
  }
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  Strings variables;
  for (const auto& [name, value] : command.environment) {
    variables.push_back(fmt::format("{}={}", name, value));
  }
  pid_t pid = 0;
  errno = posix_spawn(&pid, arguments.front().c_str(), &actions, &attributes,
                      Pointers(arguments).data(), Pointers(variables).data());
  if (errno != 0) return FileError("start", arguments.front());
  return pid;
}

// Reads the command's output to its end. When the time is up, a stop is requested or `watch`
// reports a violation, closes `lifeline`, which makes the reaper kill the command. Returns false if
// the output is still open long after that, which means that a process cannot be killed.
bool Supervise(pid_t pid, const Command& command, const std::stop_token& stop, Descriptor output,
               Descriptor& lifeline, Exit& exit) {
  asio::io_context io;
  asio::posix::stream_descriptor stream(io, output.Release());
  // The limit is capped at a year, because an infinite duration would overflow the timer.
  asio::steady_timer time_limit(
      io, absl::ToChronoMilliseconds(std::min(command.time_limit, absl::Hours(24 * 365))));
  asio::steady_timer kill_timer(io);
  asio::steady_timer watch_timer(io);
  bool ended = true;
  const auto kill_command = [&] {
    if (lifeline.get() < 0) return;
    lifeline = Descriptor();
    kill_timer.expires_after(std::chrono::minutes(2));
    kill_timer.async_wait([&](boost::system::error_code) {
      ended = false;
      io.stop();
    });
  };
  time_limit.async_wait([&](boost::system::error_code) {
    exit.timed_out = true;
    kill_command();
  });
  const std::stop_callback on_stop(stop, [&] { asio::post(io, kill_command); });
  std::function<void()> schedule_watch = [&] {
    watch_timer.expires_after(std::chrono::milliseconds(250));
    watch_timer.async_wait([&](boost::system::error_code) {
      exit.exceeded = command.watch(pid);
      if (exit.exceeded.empty()) {
        schedule_watch();
      } else {
        kill_command();
      }
    });
  };
  if (command.watch) schedule_watch();

  std::vector<char> buffer(1 << 16);
  std::function<void(boost::system::error_code, std::size_t)> on_read =
      [&](boost::system::error_code closed, std::size_t size) {
        if (closed) {
          io.stop();
          return;
        }
        if (command.on_output && size > 0) command.on_output({buffer.data(), size});
        exit.output.append(buffer.data(), size);
        if (exit.output.size() > 2 * kKeptOutputBytes) {
          exit.output.erase(0, kKeptOutputBytes);
          exit.cut = true;
        }
        stream.async_read_some(asio::buffer(buffer), on_read);
      };
  on_read({}, 0);
  io.run();
  return ended;
}

}  // namespace

Environment InheritedEnvironment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const char* equals = std::strchr(*entry, '=')) {
      environment.emplace(std::string_view(*entry, equals), equals + 1);
    }
  }
  return environment;
}

std::string Exit::Describe(absl::Duration time_limit) const {
  if (!exceeded.empty()) return exceeded;
  if (timed_out) return "passed its time limit of " + absl::FormatDuration(time_limit);
  const int signal = status - kSignalStatusBase;
  const char* name = signal > 0 && signal <= kLastStandardSignal ? sigdescr_np(signal) : nullptr;
  if (name != nullptr) return fmt::format("crashed: {}", name);
  return fmt::format("exited with status {}", status);
}

absl::StatusOr<Exit> Run(const Command& command, const std::stop_token& stop) {
  if (stop.stop_requested()) return absl::CancelledError("stopped");
  // The reaper's standard input. It kills the command when the write end is closed.
  ASSIGN_OR_RETURN(Pipe lifeline, MakePipe());
  ASSIGN_OR_RETURN(Pipe output, MakePipe());
  Strings arguments = command.arguments;
  arguments.insert(arguments.begin(), HelperPath("warpwatch-reaper"));
  const auto start = std::chrono::steady_clock::now();
  ASSIGN_OR_RETURN(const pid_t pid,
                   Spawn(std::move(arguments), command, lifeline.read.get(), output.write.get()));
  output.write = Descriptor();
  Exit exit;
  absl::Status supervised;
  try {
    if (!Supervise(pid, command, stop, std::move(output.read), lifeline.write, exit))
      return absl::DeadlineExceededError("its program cannot be killed");
  } catch (const boost::system::system_error& error) {
    supervised = Failure("cannot monitor {}: {}", command.arguments.front(), error.what());
  }
  lifeline.write = Descriptor();
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  RETURN_IF_ERROR(supervised);
  if (stop.stop_requested()) return absl::CancelledError("stopped");
  exit.elapsed = absl::FromChrono(std::chrono::steady_clock::now() - start);
  exit.status = WIFEXITED(status) ? WEXITSTATUS(status) : kSignalStatusBase + WTERMSIG(status);
  return exit;
}

absl::StatusOr<std::string> OutputOf(const Command& command) {
  ASSIGN_OR_RETURN(Exit exit, Run(command));
  if (exit.ok()) return std::move(exit.output);
  return Failure("{} {}\n{}", command.arguments.front(), exit.Describe(command.time_limit),
                 LastLines(exit.output, 12));
}

absl::StatusOr<pid_t> StartDetached(const Command& command, const Descriptor& input,
                                    const fs::path& log) {
  RETURN_IF_ERROR(MakeFolder(log.parent_path()));
  const Descriptor output(open(log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  if (output.get() < 0) return FileError("write", log);
  return Spawn(command.arguments, command, input.get(), output.get());
}

}  // namespace warpwatch
