// A fleet as an administrator would set it up, on one machine: PostgreSQL, servers that want
// tokens, and workers with replayed GPUs. Tests and benchmarks both use it.
#pragma once

#include <map>

#include "client/local/postgres.h"
#include "client/local/service.h"
#include "lib/rpc/connection.h"
#include "server/store/tokens.h"
#include "tests/support/checks.h"

namespace warpwatch {

// One that is free on loopback.
int FreePort();

class Rig {
 public:
  Rig();
  ~Rig();

  const fs::path& folder() const { return folder_.path(); }
  Database& database() { return database_; }
  const Postgres& postgres() const { return postgres_; }

  std::string AddressOf(const std::string& server) const {
    return "unix:" + (postgres_.sockets / server).string();
  }
  // Made at its first use.
  const std::string& TokenFor(v1::Role role);
  Connection Connect(const std::string& server, v1::Role role = v1::ROLE_ADMINISTRATOR) {
    return {AddressOf(server), TokenFor(role)};
  }

  // Each starts it, in place of any of that name, and returns when it is ready. A worker's home is
  // the folder of its name.
  void StartServer(const std::string& name, const Strings& arguments = {});
  void StartWorker(const std::string& name, const std::string& address, const Strings& arguments,
                   const Environment& changes = {});

  // 0 if it is not running. PostgreSQL's name is "postgres".
  pid_t PidOf(const std::string& name) const {
    return Must(parts_.at(name).service.Pid()).value_or(0);
  }
  void Signal(const std::string& name, int signal) const;
  // Starts it again if it has died, and does not wait.
  void Revive(const std::string& name);

  // Moves the farm's clock on, as if workers had gone on calling.
  void Skip(absl::Duration time);

  // These run a query that has one column and at most one row, and return its value. No row gives
  // an empty string or 0.
  std::string Text(const std::string& sql, const std::vector<Parameter>& parameters = {});
  std::int64_t Number(const std::string& sql);

 private:
  struct Part {
    Service service;
    Command command;
  };

  void Start(const std::string& name, const Command& command);

  const ScratchFolder folder_ = FolderWith();
  const Postgres postgres_{folder() / "database", folder() / "sockets"};
  Database database_{postgres_.ConnectionString(), 4};
  std::map<std::string, Part> parts_;
  std::map<v1::Role, std::string> tokens_;
  absl::Duration skipped_;
};

}  // namespace warpwatch
