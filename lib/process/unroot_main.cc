// warpwatch-unroot FOLDER PROGRAM [ARGUMENT]...
//
// Runs PostgreSQL, which refuses to run as root, for a farm that belongs to root. PostgreSQL must
// own FOLDER, and must be able to pass through folders such as /root that are closed to other
// users. Where user namespaces are available, root is mapped to "nobody" in a new one and loses its
// capabilities. Elsewhere, as in a default Docker container, the process becomes nobody and keeps
// only CAP_DAC_OVERRIDE.

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>

namespace {

constexpr uid_t kNobody = 65534;

bool Write(const char* path, const std::string& text) {
  std::ofstream file(path);
  return static_cast<bool>(file << text << std::flush);
}

bool EnterUserNamespace() {
  const std::string nobody = std::to_string(kNobody);
  const std::string group = std::to_string(getegid());
  if (unshare(CLONE_NEWUSER) != 0) return false;
  Write("/proc/self/setgroups", "deny");  // Not every Linux kernel has this file.
  return Write("/proc/self/uid_map", nobody + " 0 1") &&
         Write("/proc/self/gid_map", nobody + " " + group + " 1");
}

// The test runs in a child, because a process cannot leave a namespace that it failed to set up.
bool UserNamespacesWork() {
  const pid_t child = fork();
  if (child == 0) _exit(EnterUserNamespace() ? 0 : 1);
  int status = 1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool BecomeNobodyWithFileAccess() {
  constexpr unsigned kKept = 1U << CAP_DAC_OVERRIDE;
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> capabilities{{{kKept, kKept, kKept}, {}}};
  return prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) == 0 && setgroups(0, nullptr) == 0 &&
         setgid(kNobody) == 0 && setuid(kNobody) == 0 &&
         syscall(SYS_capset, &header, capabilities.data()) == 0 &&
         prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_DAC_OVERRIDE, 0, 0) == 0;
}

bool ChownRecursively(const char* folder, uid_t user, gid_t group) {
  struct stat info{};
  if (stat(folder, &info) != 0) return false;
  if (info.st_uid == user) return true;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(folder, error), end;
       !error && entry != end; entry.increment(error)) {
    if (lchown(entry->path().c_str(), user, group) != 0) return false;
  }
  return !error && chown(folder, user, group) == 0;
}

bool LeaveRoot(const char* folder) {
  if (UserNamespacesWork()) return ChownRecursively(folder, 0, getegid()) && EnterUserNamespace();
  return ChownRecursively(folder, kNobody, kNobody) && BecomeNobodyWithFileAccess();
}

}  // namespace

int main(int argc, char** argv) {
  constexpr int kCannotStartStatus = 127;
  if (argc < 3) return kCannotStartStatus;
  if (!LeaveRoot(argv[1])) {
    std::perror("cannot run PostgreSQL for root here; use an ordinary user");
    return kCannotStartStatus;
  }
  execv(argv[2], argv + 2);
  std::perror(argv[2]);
  return kCannotStartStatus;
}
