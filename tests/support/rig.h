// Runs a whole farm on one machine, set up as an administrator would: PostgreSQL, servers that
// require tokens, and workers that replay recorded GPU runs. Tests and benchmarks both use it.
#pragma once

#include <map>

#include "client/local/postgres.h"
#include "client/local/service.h"
#include "lib/rpc/connection.h"
#include "server/store/tokens.h"
#include "tests/support/checks.h"
#include "tests/support/database_template.h"

namespace warpwatch {

// Returns a TCP port that is currently free on the loopback interface.
int FreePort();

class Rig {
 public:
  explicit Rig(DatabaseOrigin origin = DatabaseOrigin::kTemplate);
  ~Rig();

  const fs::path& folder() const { return folder_.path(); }
  Database& database() { return database_; }
  const Postgres& postgres() const { return postgres_; }

  std::string AddressOf(const std::string& server) const {
    return "unix:" + (postgres_.sockets / server).string();
  }
  // Creates the token on first use. The token's name is the role's name.
  const std::string& TokenFor(v1::Role role);
  Connection Connect(const std::string& server, v1::Role role = v1::ROLE_ADMINISTRATOR) {
    return {AddressOf(server), TokenFor(role)};
  }

  // These start a process, replacing any that has the same name, and return when it is ready. A
  // worker's home is folder() / name.
  void StartServer(const std::string& name, const Strings& arguments = {});
  void StartWorker(const std::string& name, const std::string& address, const Strings& arguments,
                   const Environment& environment = {});

  // Returns 0 if the process is not running. PostgreSQL has the name "postgres".
  pid_t PidOf(const std::string& name) const {
    return Must(processes_.at(name).service.Pid()).value_or(0);
  }
  void Signal(const std::string& name, int signal) const;
  // Restarts the process if it has died, without waiting for it to be ready.
  void RestartIfDead(const std::string& name);

  // Advances the farm's clock. Leases move with it, as if the workers had kept sending heartbeats.
  void AdvanceClock(absl::Duration time);

  // These run a query that has one column and at most one row, and return its value. No row gives
  // an empty string or 0.
  std::string Text(const std::string& sql, const std::vector<Parameter>& parameters = {});
  std::int64_t Number(const std::string& sql);

 private:
  struct ManagedProcess {
    Service service;
    Command command;
  };

  void Start(const std::string& name, const Command& command);

  const ScratchFolder folder_ = FolderWith();
  const Postgres postgres_{folder() / "database", folder() / "sockets"};
  Database database_{postgres_.ConnectionString(), 4};
  std::map<std::string, ManagedProcess> processes_;
  std::map<v1::Role, std::string> tokens_;
  absl::Duration skipped_;
};

}  // namespace warpwatch
