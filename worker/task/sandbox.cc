#include "worker/task/sandbox.h"

#include "lib/files/locations.h"

namespace warpwatch {
namespace {

// Where a task's commands see the task's folder.
constexpr char kSandboxPath[] = "/usr/local/warpwatch-task";
// The user and group ID of "nobody".
constexpr char kNobodyId[] = "65534";

// What bubblewrap can do on this machine, from weakest to strongest.
enum class Isolation {
  kNone,
  // The task's folder is at kSandboxPath and there is no network, but no file is hidden.
  kPathsOnly,
  // Like kFull, but with the outer /proc, read-only. Container engines mask parts of /proc, and
  // Linux then refuses to mount a new one. CUDA cannot start here.
  kOuterProc,
  // Like kOuterProc, except for commands with a GPU. The driver writes to /proc/self/task/TID/comm,
  // so these share the worker's PID namespace, and warpwatch-guard protects its other processes.
  kGuarded,
  kFull,
};

// Whether a run on `gpu` needs the file /dev/`name`.
bool NeedsDevice(const v1::Gpu& gpu, const std::string& name) {
  if (gpu.has_device_number() && name == fmt::format("nvidia{}", gpu.device_number())) return true;
  // On WSL, dxg replaces all of NVIDIA's device files.
  return name == "nvidiactl" || name.starts_with("nvidia-uvm") || name == "dxg";
}

// Builds bubblewrap's command line, up to the command's own variables and arguments.
class BwrapArguments {
 public:
  BwrapArguments(Isolation isolation, const fs::path& folder, const FilesystemView& view,
                 const Confinement& confinement) {
    if (isolation == Isolation::kGuarded && confinement.gpu == nullptr)
      isolation = Isolation::kOuterProc;
    if (isolation == Isolation::kGuarded) Add({HelperPath("warpwatch-guard")});
    // The portable archive includes its own bubblewrap.
    Add({IsProgram(HelperPath("bwrap")) ? HelperPath("bwrap")
                                        : FindProgram("bwrap").value_or("bwrap")});
    if (!confinement.network) Add({"--unshare-net"});
    if (isolation <= Isolation::kPathsOnly) {
      Add({"--dev-bind", "/", "/"});
      MountUsrLocal(folder, nullptr, confinement);
      return;
    }
    if (isolation != Isolation::kGuarded) Add({"--unshare-pid"});
    Add({"--unshare-user", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try", "--uid",
         kNobodyId, "--gid", kNobodyId, "--cap-drop", "ALL", "--die-with-parent", "--new-session"});
    MountView(folder, view, isolation);
    if (confinement.gpu != nullptr) MountDevices(*confinement.gpu);
    MountUsrLocal(folder, &view, confinement);
    Add({"--bind", folder, folder});
    for (const std::string& path : tmpfs_mounts_) Add({"--remount-ro", path});
  }

  const Strings& words() const { return words_; }

 private:
  void Add(const Strings& words) { words_.insert(words_.end(), words.begin(), words.end()); }

  void MountTmpfs(const fs::path& path) {
    Add({"--tmpfs", path});
    tmpfs_mounts_.push_back(path);
  }

  void MountView(const fs::path& folder, const FilesystemView& view, Isolation isolation) {
    if (!view.shared.contains("/")) tmpfs_mounts_.emplace_back("/");
    // A folder sorts before its contents, so each path is mounted after its ancestors.
    std::set<fs::path> paths = view.shared;
    paths.insert(view.hidden.begin(), view.hidden.end());
    for (const fs::path& path : paths) {
      const bool parent_is_visible = path.has_relative_path() && view.IsVisible(path.parent_path());
      if (path == "/dev") {
        Add({"--dev", path, "--bind", folder / "tmp", "/dev/shm"});
        tmpfs_mounts_.push_back(path);
      } else if (path == "/proc" && isolation == Isolation::kFull) {
        Add({"--proc", path});
      } else if (path == "/proc" && isolation == Isolation::kGuarded) {
        MountProcessFoldersWritable();
      } else if (path == "/proc") {
        Add({"--ro-bind", path, path});
      } else if (path == "/tmp") {
        Add({"--bind", folder / "tmp", path});
      } else if (view.hidden.contains(path)) {
        if (parent_is_visible && IsFolder(path)) MountTmpfs(path);
      } else if (!parent_is_visible) {
        Add({"--ro-bind-try", path, path});
      }
    }
  }

  // The rest of /proc has the kernel's settings, which root could write without any capability.
  void MountProcessFoldersWritable() {
    Add({"--bind", "/proc", "/proc"});
    for (const fs::path& entry : ListFolder("/proc")) {
      std::error_code gone;
      if (ParseNumber(entry.filename().string()) || fs::is_symlink(entry, gone)) continue;
      Add({"--ro-bind", entry, entry});
    }
  }

  void MountDevices(const v1::Gpu& gpu) {
    for (const fs::path& device : ListFolder("/dev")) {
      if (NeedsDevice(gpu, device.filename())) Add({"--dev-bind", device, device});
    }
  }

  // Rebuilds /usr/local on a tmpfs, because mount points cannot be created in the real one. `view`
  // is null if nothing is hidden.
  void MountUsrLocal(const fs::path& folder, const FilesystemView* view,
                     const Confinement& confinement) {
    MountTmpfs("/usr/local");
    const bool is_build = !confinement.toolkit.empty();
    // A build that hard-codes one of these paths must still get the task's toolkit.
    std::set<fs::path> cuda_paths = {"/usr/local/cuda"};
    for (const fs::path& entry : ListFolder("/usr/local")) {
      std::error_code not_a_link;
      const fs::path target = fs::read_symlink(entry, not_a_link);
      if (is_build && entry.filename().string().starts_with("cuda")) {
        cuda_paths.insert(entry);
      } else if (not_a_link) {
        Add({view != nullptr ? "--ro-bind" : "--dev-bind", entry, entry});
      } else {
        Add({"--symlink", target, entry});
      }
    }
    if (view != nullptr) HideInUsrLocal(*view);
    Add({"--bind", folder, kSandboxPath});
    for (const auto& [name, root] : confinement.mounts)
      Add({"--ro-bind", root, fs::path(kSandboxPath) / name});
    if (!is_build) return;
    Add({"--ro-bind", confinement.toolkit, fs::path(kSandboxPath) / "toolkit"});
    const bool has_opt_cuda = IsFolder("/opt/cuda") && RealPath("/opt/cuda") == "/opt/cuda";
    if (has_opt_cuda && (view == nullptr || view->IsVisible("/opt/cuda"))) {
      cuda_paths.insert("/opt/cuda");
    }
    for (const fs::path& path : cuda_paths) Add({"--ro-bind", folder / "cuda", path});
  }

  // Rebuilding /usr/local exposes the folders in it that MountView hid, so they are hidden again.
  void HideInUsrLocal(const FilesystemView& view) {
    for (const fs::path& hidden : view.hidden) {
      if (!hidden.native().starts_with("/usr/local/") || !IsFolder(hidden)) continue;
      MountTmpfs(hidden);
      for (const fs::path& shared : view.shared) {
        if (shared.native().starts_with(hidden.native() + "/")) {
          Add({"--ro-bind-try", shared, shared});
        }
      }
    }
  }

  Strings words_;
  // These file systems exist only to hold other mounts, and are made read-only at the end.
  Strings tmpfs_mounts_;
};

struct SandboxSupport {
  Isolation isolation = Isolation::kNone;
  // Why tasks cannot be isolated. Empty if they can.
  std::string error;
};

// Finds the strongest isolation that works on this machine.
SandboxSupport ProbeSandbox() {
  const auto scratch = ScratchFolder::In(fs::temp_directory_path());
  if (!scratch.ok() || !MakeFolder(scratch->path() / "tmp").ok()) {
    return {Isolation::kNone, "there is no temporary folder"};
  }
  const FilesystemView view = MakeFilesystemView({}, scratch->path(), {});
  std::string first_error;
  for (const Isolation isolation :
       {Isolation::kFull, Isolation::kGuarded, Isolation::kOuterProc, Isolation::kPathsOnly}) {
    const v1::Gpu any_gpu;
    Strings probe = BwrapArguments(isolation, scratch->path(), view, {.gpu = &any_gpu}).words();
    // A guard can let a call continue only from Linux 5.5 on.
    probe.insert(probe.end(), {"/bin/sh", "-c", "kill -0 $$"});
    const absl::Status status = OutputOf({probe}).status();
    if (status.ok()) return {isolation, isolation == Isolation::kPathsOnly ? first_error : ""};
    if (first_error.empty()) first_error = LastLines(Message(status), 1);
  }
  return {Isolation::kNone, first_error};
}

const SandboxSupport& CachedSandboxSupport() {
  static const SandboxSupport support = ProbeSandbox();
  return support;
}

bool CanMount() { return CachedSandboxSupport().isolation != Isolation::kNone; }

}  // namespace

const std::string& Sandbox::UnavailableReason() { return CachedSandboxSupport().error; }

bool Sandbox::HasOuterProc() {
  const Isolation isolation = CachedSandboxSupport().isolation;
  return isolation == Isolation::kOuterProc || isolation == Isolation::kGuarded;
}

bool Sandbox::LacksGuard() { return CachedSandboxSupport().isolation == Isolation::kOuterProc; }

fs::path Sandbox::Inside(const fs::path& relative) const {
  const fs::path root = CanMount() ? kSandboxPath : folder_;
  return root / relative;
}

Command Sandbox::Confine(Command command, const Confinement& confinement) const {
  if (CanMount()) {
    MakeFolder(folder_ / "tmp").IgnoreError();
    Strings words =
        BwrapArguments(CachedSandboxSupport().isolation, folder_, view_, confinement).words();
    // The command's variables, such as LD_PRELOAD, must not affect bubblewrap, which starts outside
    // the sandbox.
    for (const auto& [name, value] : command.environment)
      words.insert(words.end(), {"--setenv", name, value});
    command.environment.clear();
    words.insert(words.end(), {"--chdir", Inside(command.folder), "--"});
    command.arguments.insert(command.arguments.begin(), words.begin(), words.end());
  }
  command.folder = folder_ / command.folder;
  command.watch = WatchQuota(quota_, folder_);
  return command;
}

void Sandbox::RemoveUnsafeFiles() const {
  if (!UnavailableReason().empty()) return;
  // The folder's top-level entries are mount sources and mount points. A link there would let the
  // task choose what the next command mounts.
  std::error_code ignored;
  for (const fs::path& entry : ListFolder(folder_)) {
    if (fs::is_symlink(entry, ignored)) fs::remove(entry, ignored);
  }
  RemoveUnsafeEntries(folder_, kSandboxPath, view_);
}

absl::Status Sandbox::MakeMountPoint(const fs::path& target, const fs::path& mount_point) {
  return CanMount() ? MakeFolder(mount_point) : MakeLink(target, mount_point);
}

}  // namespace warpwatch
