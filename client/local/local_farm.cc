#include "client/local/local_farm.h"

#include <absl/time/clock.h>
#include <re2/re2.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include <fmt/ranges.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <algorithm>
#include <functional>
#include <utility>
#include "client/console/console.h"
#include "lib/blobs/digest.h"
#include "lib/files/locations.h"
#include "lib/toolkit/probe.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {
namespace {

constexpr char kWorkerName[] = "local";
// The database, the server and the worker.
constexpr std::size_t kServiceCount = 3;
constexpr int kMaxStartAttempts = 2;
// This is long because the worker's first scan compiles a probe with each toolkit and host
// compiler.
constexpr absl::Duration kStartTimeout = absl::Minutes(5);

// A Unix socket's path is limited to 107 bytes, and is used unquoted in addresses. If the farm's
// folder has a long or unusual name, the sockets go into a temporary folder instead.
fs::path SocketFolder(const fs::path& farm) {
  // 85 bytes leave room for the sockets' own names.
  if (RE2::FullMatch(farm.string(), R"([\w./-]{1,85})")) return farm;
  return fmt::format("/tmp/warpwatch-{}-{}", geteuid(), Digest(farm.string()).substr(0, 12));
}

absl::Status MakePrivateFolder(const fs::path& folder) {
  RETURN_IF_ERROR(MakeFolder(folder.parent_path()));
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) return FileError("make", folder);
  struct stat info{};
  if (lstat(folder.c_str(), &info) != 0 || !S_ISDIR(info.st_mode) || info.st_uid != geteuid()) {
    return Failure("{} is not a folder that you own; set WARPWATCH_HOME to another place",
                   folder.string());
  }
  return chmod(folder.c_str(), 0700) == 0 ? absl::OkStatus() : FileError("protect", folder);
}

bool Exists(const fs::path& path) { return access(path.c_str(), F_OK) == 0; }

fs::path ProgramOf(const Service& service) {
  return InstallRoot() / "bin" / ("warpwatch-" + service.name());
}

// Summarizes a service's program and settings. If the signature changes, the service is outdated.
std::string SignatureOf(const Service& service) {
  struct stat program{};
  stat(ProgramOf(service).c_str(), &program);
  Strings parts = {ProgramOf(service), std::to_string(program.st_mtime)};
  if (service.name() == "worker") {
    parts.push_back(EnvironmentVariable("WARPWATCH_TOOLKITS"));
    parts.push_back(EnvironmentVariable("WARPWATCH_ALLOW_NETWORK"));
    parts.push_back(EnvironmentVariable("CUDA_VISIBLE_DEVICES"));
    parts.push_back(FindProgram("nvcc").value_or(""));
  }
  return ShellJoin(parts);
}

// Reuses the port in `record` if it is free, so that links stay valid across restarts. Otherwise
// the kernel chooses a port. Returns 0 if no port can be bound.
int ChooseWebPort(const fs::path& record) {
  constexpr double kAnyPort = 0;
  const double previous = ParseNumber(Trim(ReadFile(record).value_or(""))).value_or(kAnyPort);
  for (const double wanted : {previous, kAnyPort}) {
    const Descriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int on = 1;
    setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    sockaddr_in address{.sin_family = AF_INET,
                        .sin_port = htons(static_cast<std::uint16_t>(wanted)),
                        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (bind(probe.get(), generic, size) != 0 || getsockname(probe.get(), generic, &size) != 0)
      continue;
    WriteFile(record, std::to_string(ntohs(address.sin_port))).IgnoreError();
    return ntohs(address.sin_port);
  }
  return 0;
}

// The worker does not run in this command's working directory, so relative paths are made absolute.
Environment WorkerEnvironment(const fs::path& home) {
  Environment environment = InheritedEnvironment();
  environment["WARPWATCH_HOME"] = home;
  environment.erase("WARPWATCH_TOKEN");
  for (const char* name : {"WARPWATCH_TOOLKITS", "PATH"}) {
    Strings folders = Split(EnvironmentVariable(name), ":");
    for (std::string& folder : folders) folder = fs::absolute(folder);
    environment[name] = fmt::to_string(fmt::join(folders, ":"));
  }
  return environment;
}

}  // namespace

LocalFarm::LocalFarm(const fs::path& home)
    : home_(home),
      folder_(home / "farm"),
      postgres_{folder_ / "database", SocketFolder(folder_)},
      database_(folder_, "postgres", SIGINT),
      server_(folder_, "server", SIGTERM),
      worker_(folder_, "worker", SIGINT) {}

absl::StatusOr<Descriptor> LocalFarm::Lock() const {
  RETURN_IF_ERROR(MakePrivateFolder(folder_));
  return LockFile(folder_ / "lock", /*wait=*/true);
}

absl::Status LocalFarm::Up(Freshness freshness) const {
  ASSIGN_OR_RETURN(const Descriptor lock, Lock());
  RETURN_IF_ERROR(MakePrivateFolder(postgres_.sockets));
  RETURN_IF_ERROR(StopOutdated(freshness));
  ASSIGN_OR_RETURN(const auto database, database_.Pid());
  if (!database) Tell("Starting the local farm in {}.", home_.string());
  return StartAndWait(absl::InfinitePast());
}

absl::Status LocalFarm::Revive() const {
  ASSIGN_OR_RETURN(const auto pids, Pids());
  if (pids.size() == kServiceCount) return absl::OkStatus();
  if (pids.empty()) return Failure("the local farm was stopped");
  Tell("A process of the local farm has died, and is restarted; its log is in {}.",
       folder_.string());
  return Up(kKeepRunning);
}

absl::Status LocalFarm::StopOutdated(Freshness freshness) const {
  for (const Service* service : {&worker_, &server_}) {
    if (freshness == kRestartOutdated && !service->StartedWith(SignatureOf(*service))) {
      RETURN_IF_ERROR(service->Stop());
    }
  }
  // A cleaner of temporary files may have deleted the sockets.
  if (!Exists(Socket())) RETURN_IF_ERROR(server_.Stop());
  if (!Exists(postgres_.Socket())) RETURN_IF_ERROR(database_.Stop());
  return absl::OkStatus();
}

absl::Status LocalFarm::Start(const Service& service) const {
  Command command{.arguments = {ProgramOf(service)}, .folder = "/"};
  if (&service == &database_) {
    ASSIGN_OR_RETURN(command, postgres_.Prepare());
  } else if (&service == &server_) {
    command.arguments.insert(command.arguments.end(),
                             {"--listen", Connect().address(), "--trust-socket", "--database",
                              postgres_.ConnectionString()});
    if (const int port = ChooseWebPort(folder_ / "web-port"); port != 0)
      command.arguments.insert(command.arguments.end(),
                               {"--web", fmt::format("127.0.0.1:{}", port)});
    command.environment.erase("WARPWATCH_URL");
    // PGSSLMODE and similar variables are meant for the user's other databases.
    std::erase_if(command.environment,
                  [](const auto& variable) { return variable.first.starts_with("PG"); });
  } else {
    command.arguments.insert(command.arguments.end(),
                             {"--server", Connect().address(), "--name", kWorkerName,
                              // A local worker runs only its owner's code, on its owner's GPU.
                              "--share", "/", "--allow-unsandboxed", "--use-busy-gpus"});
    command.environment = WorkerEnvironment(home_);
  }
  return service.Start(command, SignatureOf(service));
}

// Starts the services in order, and waits until all are ready. Each pass checks again from the
// database onward, because any service may die while a later one starts.
absl::Status LocalFarm::StartAndWait(absl::Time scanned_since) const {
  const auto is_ready = [&](const Service* service) {
    if (service == &database_) return postgres_.Ready();
    if (service == &worker_) return WorkerHasScannedSince(scanned_since);
    return Connect().Call(v1::ListWorkersRequest()).ok();
  };
  std::map<const Service*, int> starts;
  const absl::Time deadline = absl::Now() + kStartTimeout;
  while (true) {
    const Service* not_ready = nullptr;
    for (const Service* service : {&database_, &server_, &worker_}) {
      ASSIGN_OR_RETURN(const auto pid, service->Pid());
      if (pid && is_ready(service)) continue;
      not_ready = service;
      if (pid) break;
      if (starts[service] == kMaxStartAttempts)
        return service->ErrorWithLog("exited during startup");
      ++starts[service];
      if (service == &worker_) scanned_since = absl::Now();
      RETURN_IF_ERROR(Start(*service));
      break;
    }
    if (not_ready == nullptr) return absl::OkStatus();
    if (absl::Now() > deadline) return not_ready->ErrorWithLog("is not ready");
    absl::SleepFor(absl::Milliseconds(25));
  }
}

bool LocalFarm::WorkerHasScannedSince(absl::Time time) const {
  const auto fleet = Connect().Call(v1::ListWorkersRequest());
  return fleet.ok() && std::ranges::any_of(fleet->workers(), [&](const v1::Worker& worker) {
           const auto& scan = worker.inventory().scan_time();
           return worker.name() == kWorkerName && worker.online() &&
                  absl::FromUnixSeconds(scan.seconds()) + absl::Nanoseconds(scan.nanos()) >= time;
         });
}

absl::Status LocalFarm::Down() const {
  if (!IsFolder(folder_)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Descriptor lock, Lock());
  for (const Service* service : {&worker_, &server_, &database_}) RETURN_IF_ERROR(service->Stop());
  if (postgres_.sockets != folder_) rmdir(postgres_.sockets.c_str());
  return absl::OkStatus();
}

absl::Status LocalFarm::Rescan() const {
  const absl::Time requested = absl::Now();
  RETURN_IF_ERROR(WriteFile(ToolkitsStamp(home_), RandomToken()));
  ASSIGN_OR_RETURN(const auto pids, Pids());
  if (pids.size() < kServiceCount) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Descriptor lock, Lock());
  return StartAndWait(requested);
}

absl::StatusOr<std::map<std::string, pid_t>> LocalFarm::Pids() const {
  std::map<std::string, pid_t> pids;
  if (!IsFolder(folder_)) return pids;
  ASSIGN_OR_RETURN(const Descriptor lock, Lock());
  for (const Service* service : {&database_, &server_, &worker_}) {
    ASSIGN_OR_RETURN(const auto pid, service->Pid());
    if (pid) pids[service->name()] = *pid;
  }
  return pids;
}

}  // namespace warpwatch
