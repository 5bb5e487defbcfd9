// warpwatch-reaper PROGRAM [ARGUMENT]...
//
// Runs a program, and kills all its descendants when it ends or when standard input closes, as it
// does when the launcher dies. As a subreaper it inherits every orphan, so a process cannot escape
// through setsid or a double fork. It exits with the status that a shell would give.

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace {

constexpr int kCannotStartStatus = 127;
constexpr int kSignalStatusBase = 128;

void KillChildren() {
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    const int pid = std::atoi(entry->path().filename().c_str());
    std::string stat;
    if (pid <= 0 || !std::getline(std::ifstream(entry->path() / "stat"), stat, '\0')) continue;
    // The format is "pid (name) S parent …", where the name may contain any character.
    const std::size_t parent = stat.rfind(')') + std::string_view(") S ").size();
    if (parent < stat.size() && std::atoi(&stat[parent]) == getpid()) kill(pid, SIGKILL);
  }
}

[[noreturn]] void ExecProgram(char** arguments, const sigset_t& blocked) {
  setpgid(0, 0);
  sigprocmask(SIG_UNBLOCK, &blocked, nullptr);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  const rlimit no_core_dump{};
  setrlimit(RLIMIT_CORE, &no_core_dump);
  execvp(arguments[0], arguments);
  std::perror(arguments[0]);
  _exit(kCannotStartStatus);
}

int AwaitExit(pid_t child, const sigset_t& blocked) {
  std::array<pollfd, 2> events{
      {{STDIN_FILENO, POLLIN, 0}, {signalfd(-1, &blocked, SFD_CLOEXEC), POLLIN, 0}}};
  while (true) {
    if (poll(events.data(), events.size(), -1) < 0) continue;
    signalfd_siginfo signal{};
    const bool input_closed = events[0].revents != 0;
    if (input_closed || read(events[1].fd, &signal, sizeof signal) < 0 ||
        signal.ssi_signo != SIGCHLD) {
      kill(-child, SIGKILL);
      return kSignalStatusBase + SIGKILL;
    }
    // Adopted orphans raise SIGCHLD too, and one signal can stand for several children.
    while (true) {
      int status = 0;
      const pid_t ended = waitpid(-1, &status, WNOHANG);
      if (ended <= 0) break;
      if (ended != child) continue;
      return WIFEXITED(status) ? WEXITSTATUS(status) : kSignalStatusBase + WTERMSIG(status);
    }
  }
}

// A child that dies passes its own children to this process, so this repeats until none is left.
void KillDescendants() {
  while (true) {
    const pid_t ended = waitpid(-1, nullptr, WNOHANG);
    if (ended < 0) return;
    if (ended > 0) continue;
    KillChildren();
    usleep(1000);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return kCannotStartStatus;
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) sigaddset(&blocked, signal);
  sigprocmask(SIG_BLOCK, &blocked, nullptr);
  const pid_t child = fork();
  if (child == 0) ExecProgram(argv + 1, blocked);
  if (child < 0) {
    std::perror("fork");
    return kCannotStartStatus;
  }
  const int status = AwaitExit(child, blocked);
  KillDescendants();
  return status;
}
