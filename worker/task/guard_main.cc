// warpwatch-guard PROGRAM [ARGUMENT]...
//
// Runs a program whose processes may signal, limit and reschedule only each other. It stands in for
// a PID namespace where a task cannot have one. A seccomp filter hands such calls to the guard,
// which lets one continue only if its target descends from the guard.
//
// A call that waits for the guard can fail with EINTR, which callers of kill do not expect, and the
// first signal often brings a SIGCHLD. So Landlock confines signals instead, where Linux can.
//
// The guard stays outside the sandbox's user namespace, so the task cannot trace it. If the guard
// dies, those calls fail.

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int kCannotStartStatus = 127;
constexpr int kSignalStatusBase = 128;

#if defined(__aarch64__)
constexpr std::uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#else
constexpr std::uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#endif
// x32's calls have x86-64's architecture, and numbers from this one up.
constexpr std::uint32_t kFirstForeignCall = 0x40000000;
// IOPRIO_WHO_PROCESS, which older headers lack.
constexpr int kIoPriorityOfProcess = 1;

// Their first argument is a process or a thread, or 0 for the caller.
constexpr std::array kSignalCalls = {SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo,
                                     SYS_rt_tgsigqueueinfo};
constexpr std::array kSettingCalls = {SYS_prlimit64, SYS_sched_setaffinity, SYS_sched_setattr,
                                      SYS_sched_setparam, SYS_sched_setscheduler};

// Returns a Landlock ruleset that keeps signals among a process and its descendants, or -1 before
// Linux 6.12. Older headers lack the structure.
int MakeSignalScope() {
  constexpr std::uint64_t kScopeSignal = 1 << 1;
  const struct {
    std::uint64_t handled_access_fs = 0;
    std::uint64_t handled_access_net = 0;
    std::uint64_t scoped = kScopeSignal;
  } ruleset;
  return static_cast<int>(syscall(SYS_landlock_create_ruleset, &ruleset, sizeof ruleset, 0));
}

class Filter {
 public:
  Filter() {
    Load(offsetof(seccomp_data, arch));
    code_.push_back({BPF_JMP | BPF_JEQ, 1, 0, kArchitecture});
    Return(SECCOMP_RET_ERRNO | ENOSYS);
    Load(offsetof(seccomp_data, nr));
    code_.push_back({BPF_JMP | BPF_JGE, 0, 1, kFirstForeignCall});
    Return(SECCOMP_RET_ERRNO | ENOSYS);
  }

  // The first rule that matches a call decides.
  void On(std::uint32_t call, std::uint32_t action) {
    Load(offsetof(seccomp_data, nr));
    SkipUnless(call, 1);
    Return(action);
  }

  // Only the argument's lower half is compared, as the kernel reads only that.
  void OnArgument(std::uint32_t call, std::size_t argument, std::uint32_t value,
                  std::uint32_t action, std::uint16_t comparison = BPF_JEQ) {
    Load(offsetof(seccomp_data, nr));
    SkipUnless(call, 3);
    Load(offsetof(seccomp_data, args) + argument * sizeof(std::uint64_t));
    SkipUnless(value, 1, comparison);
    Return(action);
  }

  // Returns the descriptor on which calls are handed over, or -1. It is closed on exec.
  int Install() {
    Return(SECCOMP_RET_ALLOW);
    const sock_fprog program{static_cast<std::uint16_t>(code_.size()), code_.data()};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    // Without SPEC_ALLOW, Linux before 5.16 would turn off speculation, and slow the program.
    return static_cast<int>(
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program));
  }

 private:
  void Load(std::size_t offset) {
    code_.push_back({BPF_LD | BPF_ABS, 0, 0, static_cast<std::uint32_t>(offset)});
  }
  void SkipUnless(std::uint32_t value, std::uint8_t count, std::uint16_t comparison = BPF_JEQ) {
    code_.push_back({static_cast<std::uint16_t>(BPF_JMP | comparison), 0, count, value});
  }
  void Return(std::uint32_t action) { code_.push_back({BPF_RET, 0, 0, action}); }

  std::vector<sock_filter> code_;
};

int InstallFilter(bool guards_signals) {
  Filter filter;
  std::vector<int> calls(kSettingCalls.begin(), kSettingCalls.end());
  if (guards_signals) calls.insert(calls.end(), kSignalCalls.begin(), kSignalCalls.end());
  // To kill, -1 is every process.
  filter.OnArgument(SYS_kill, 0, UINT32_MAX, SECCOMP_RET_ERRNO | EPERM);
  for (const int call : calls) {
    filter.OnArgument(call, 0, 0, SECCOMP_RET_ALLOW);
    filter.On(call, SECCOMP_RET_USER_NOTIF);
  }
  // Once the guard has died, a listener of the task's own could answer in its place.
  filter.OnArgument(SYS_seccomp, 1, SECCOMP_FILTER_FLAG_NEW_LISTENER, SECCOMP_RET_ERRNO | EPERM,
                    BPF_JSET);
  filter.OnArgument(SYS_setpriority, 0, PRIO_PROCESS, SECCOMP_RET_USER_NOTIF);
  filter.OnArgument(SYS_ioprio_set, 0, kIoPriorityOfProcess, SECCOMP_RET_USER_NOTIF);
  // Otherwise they act on a group, or on all of the user's processes.
  for (const int call : {SYS_setpriority, SYS_ioprio_set})
    filter.On(call, SECCOMP_RET_ERRNO | EPERM);
  // A folder of /proc can be its argument. Callers fall back to kill.
  filter.On(SYS_pidfd_send_signal, SECCOMP_RET_ERRNO | ENOSYS);
  // These choose the process that gets a descriptor's SIGIO.
  for (const int command : {F_SETOWN, F_SETOWN_EX})
    filter.OnArgument(SYS_fcntl, 1, command, SECCOMP_RET_ERRNO | EPERM);
  for (const int command : {FIOSETOWN, SIOCSPGRP})
    filter.OnArgument(SYS_ioctl, 1, command, SECCOMP_RET_ERRNO | EPERM);
  return filter.Install();
}

struct Relatives {
  pid_t parent = 0;
  pid_t group = 0;
};

std::optional<Relatives> RelativesOf(pid_t pid) {
  std::string stat;
  if (!std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/stat"), stat, '\0'))
    return std::nullopt;
  // The format is "pid (name) S parent group …", where the name may contain any character.
  char* rest = &stat.at(stat.rfind(')') + std::string_view(") S").size());
  Relatives relatives;
  relatives.parent = static_cast<pid_t>(std::strtol(rest, &rest, 10));
  relatives.group = static_cast<pid_t>(std::strtol(rest, &rest, 10));
  return relatives;
}

// These two return the error for a call on that target, or 0 if the call may continue.
int CheckProcess(pid_t pid) {
  // The chain of parents breaks if one of them exits meanwhile, and is whole again at once.
  constexpr int kWalks = 3;
  for (int walk = 0; walk < kWalks; ++walk) {
    std::optional<Relatives> relatives = RelativesOf(pid);
    if (!relatives) return ESRCH;
    while (relatives && relatives->parent != getpid()) relatives = RelativesOf(relatives->parent);
    if (relatives) return 0;
  }
  return EPERM;
}

// The task has sessions of its own, and a group lies within one, so any member stands for all.
int CheckGroup(pid_t group) {
  // The exception: bubblewrap's first process descends from the guard, and is in its group.
  if (group == getpgrp()) return EPERM;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    const pid_t pid = std::atoi(entry->path().filename().c_str());
    if (RelativesOf(pid).value_or(Relatives()).group != group) continue;
    if (const int refusal = CheckProcess(pid); refusal != ESRCH) return refusal;
  }
  return ESRCH;
}

int CheckCall(const seccomp_data& call) {
  const bool sets_priority = call.nr == SYS_setpriority || call.nr == SYS_ioprio_set;
  const auto target = static_cast<pid_t>(call.args[sets_priority ? 1 : 0]);
  if (target == 0) return 0;
  if (target > 0) return CheckProcess(target);
  const bool is_group = call.nr == SYS_kill && target != INT32_MIN;
  return is_group ? CheckGroup(-target) : EPERM;
}

// Only arguments in registers are judged, which the caller cannot change while it waits.
[[noreturn]] void Supervise(int listener) {
  while (true) {
    seccomp_notif request{};
    bool ok = ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request) == 0;
    if (ok) {
      seccomp_notif_resp response{.id = request.id, .error = -CheckCall(request.data)};
      if (response.error == 0) response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
      ok = ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response) == 0;
    }
    // ENOENT means that the caller was interrupted or has died.
    if (ok || errno == ENOENT || errno == EINTR) continue;
    std::perror("warpwatch-guard: seccomp");
    _exit(kCannotStartStatus);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return kCannotStartStatus;
  // Orphans then remain its descendants.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const int scope = MakeSignalScope();
  const int listener = InstallFilter(/*guards_signals=*/scope < 0);
  const pid_t child = listener < 0 ? -1 : fork();
  if (child == 0 && (scope < 0 || syscall(SYS_landlock_restrict_self, scope, 0) == 0))
    execvp(argv[1], argv + 1);
  if (child <= 0) {
    std::perror(child == 0 ? argv[1] : "warpwatch-guard");
    return kCannotStartStatus;
  }
  std::thread(Supervise, listener).detach();
  int status = 0;
  while (TEMP_FAILURE_RETRY(wait(&status)) != child) {
  }
  _exit(WIFEXITED(status) ? WEXITSTATUS(status) : kSignalStatusBase + WTERMSIG(status));
}
