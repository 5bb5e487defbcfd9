#include "tests/support/rig.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <csignal>

#include "lib/files/locations.h"
#include "server/store/migrate.h"

namespace warpwatch {

int FreePort() {
  const Descriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(probe.get(), generic, size) != 0 || getsockname(probe.get(), generic, &size) != 0)
    Must(FileError("find", "a port"));
  return ntohs(address.sin_port);
}

Rig::Rig(DatabaseOrigin origin) {
  if (origin == DatabaseOrigin::kTemplate) CopyDatabaseTemplate(postgres_.data);
  Must(MakeFolder(postgres_.sockets));
  Start("postgres", Must(postgres_.Prepare()));
  Await("PostgreSQL", [&] { return postgres_.Ready(); });
  Must(Migrate(database_));
}

Rig::~Rig() {
  for (const auto& [name, process] : processes_) {
    if (name != "postgres") Signal(name, SIGKILL);
  }
  for (const auto& [name, process] : processes_) process.service.Stop().IgnoreError();
}

const std::string& Rig::TokenFor(v1::Role role) {
  if (!tokens_.contains(role)) tokens_[role] = Must(CreateToken(database_, RoleName(role), role));
  return tokens_[role];
}

void Rig::Start(const std::string& name, const Command& command) {
  processes_.try_emplace(name, ManagedProcess{.service = {folder(), name, SIGINT}});
  ManagedProcess& process = processes_.at(name);
  Must(process.service.Stop());
  process.command = command;
  Must(process.service.Start(command, ""));
}

void Rig::StartServer(const std::string& name, const Strings& arguments) {
  Command command{{InstallRoot() / "bin/warpwatch-server", "--database",
                   postgres_.ConnectionString(), "--listen", AddressOf(name)}};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  Start(name, command);
  Await("server " + name, [&] { return Connect(name).Call(v1::GetCallerRequest()).ok(); });
}

void Rig::StartWorker(const std::string& name, const std::string& address, const Strings& arguments,
                      const Environment& environment) {
  Command command{.arguments = {InstallRoot() / "tests/replay-worker", "--server", address,
                                "--name", name, "--allow-unsandboxed"},
                  .environment = environment};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  // Hide any CUDA 13 that the machine has, because there are no recordings of its programs.
  // Variables that the caller set take precedence.
  command.environment.insert({{"WARPWATCH_HOME", folder() / name},
                              {"PATH", "/usr/bin:/bin"},
                              {"REPLAY_CUDA", "12.9"},
                              {"WARPWATCH_TOKEN", TokenFor(v1::ROLE_WORKER)}});
  // All test workers share these folders, which are slow to fill.
  for (const fs::path shared : {"compilers", "cache/accepted"}) {
    Must(MakeFolder(InstallRoot() / "tests/home" / shared));
    Must(MakeLink(InstallRoot() / "tests/home" / shared, folder() / name / shared));
  }
  const auto session = [&] { return Text("SELECT session FROM workers WHERE name = $1", {name}); };
  // The worker is ready when it has registered with a new session.
  const std::string before = session();
  Start(name, command);
  Await("worker " + name, [&] { return session() != before; });
}

void Rig::Signal(const std::string& name, int signal) const {
  if (const pid_t pid = PidOf(name); pid != 0) kill(pid, signal);
}

void Rig::RestartIfDead(const std::string& name) {
  if (PidOf(name) != 0) return;
  // Preparing PostgreSQL removes the lock files that a crash leaves behind.
  const Command command =
      name == "postgres" ? Must(postgres_.Prepare()) : processes_.at(name).command;
  Start(name, command);
}

std::string Rig::Text(const std::string& sql, const std::vector<Parameter>& parameters) {
  return Must(database_.With<std::string>([&](Transaction& transaction) {
    return transaction.QueryRow(fmt::format("SELECT ({}) AS value", sql), parameters).Text("value");
  }));
}

std::int64_t Rig::Number(const std::string& sql) {
  const std::string value = Text(sql);
  return value.empty() ? 0 : std::stoll(value);
}

void Rig::AdvanceClock(absl::Duration time) {
  skipped_ += time;
  Must(database_.Transact([&](Transaction& transaction) {
    transaction.Script("LOCK TABLE workers");
    transaction.Query(
        "UPDATE workers SET online_until = online_until + $1 WHERE online_until > farm_now()",
        {time});
    transaction.Query("UPDATE attempts SET lease_until = lease_until + $1 WHERE ending IS NULL",
                      {time});
    transaction.Script(fmt::format(
        "CREATE OR REPLACE FUNCTION farm_now() RETURNS timestamptz LANGUAGE sql STABLE AS "
        "$$SELECT now() + interval '{} seconds'$$",
        absl::ToInt64Seconds(skipped_)));
    return absl::OkStatus();
  }));
}

}  // namespace warpwatch
