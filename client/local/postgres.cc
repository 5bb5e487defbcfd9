#include "client/local/postgres.h"

#include <unistd.h>

#include <algorithm>
#include <vector>
#include "lib/files/locations.h"
#include "lib/text/version.h"
#include "lib/toolkit/probe.h"

namespace warpwatch {
namespace {

// Returns the folder of PostgreSQL's programs. A database opens only with the major version that
// created it, which is `major`. If `major` is empty, any version will do.
absl::StatusOr<fs::path> FindPrograms(const std::string& major) {
  std::vector<fs::path> folders;
  for (const fs::path& parent :
       {HelperPath("postgresql/lib/postgresql"), {"/usr/lib/postgresql"}}) {
    const std::vector<fs::path> versions = ListFolder(parent);
    for (auto version = versions.rbegin(); version != versions.rend(); ++version) {
      folders.push_back(*version / "bin");
    }
  }
  std::ranges::copy(SearchPath(), std::back_inserter(folders));
  for (const fs::path& folder : folders) {
    if (!IsProgram(folder / "postgres") || !IsProgram(folder / "initdb")) continue;
    const std::string version = OutputOf({{folder / "postgres", "--version"}}).value_or("");
    if (version.find("(PostgreSQL) " + major) != std::string::npos) return fs::absolute(folder);
  }
  return Failure(
      "the local farm needs the programs of PostgreSQL{}{}; install them (Debian: postgresql), put "
      "them on PATH, or name a remote farm with --server",
      major.empty() ? "" : " ", major);
}

// PostgreSQL refuses to run as root, so root runs it through warpwatch-unroot.
Command AsOwnerOf(const fs::path& data, Strings arguments) {
  if (geteuid() == 0) arguments.insert(arguments.begin(), {HelperPath("warpwatch-unroot"), data});
  return {.arguments = std::move(arguments), .folder = "/", .environment = CleanEnvironment()};
}

}  // namespace

absl::StatusOr<Command> Postgres::Prepare() const {
  const std::string major(Trim(ReadFile(data / "PG_VERSION").value_or("")));
  ASSIGN_OR_RETURN(const fs::path programs, FindPrograms(major));
  if (!IsFolder(data)) {
    const fs::path fresh = data.string() + ".new";
    RemoveAll(fresh);
    RETURN_IF_ERROR(MakeFolder(fresh));
    RETURN_IF_ERROR(OutputOf(AsOwnerOf(fresh, {programs / "initdb", "-D", fresh, "-U", "warpwatch",
                                               "--auth=trust", "-E", "UTF8", "--locale=C"})));
    if (rename(fresh.c_str(), data.c_str()) != 0) return FileError("make", data);
  }
  // After a crash, these lock files name a process id that may by now be another program's.
  RemoveAll(data / "postmaster.pid");
  RemoveAll(Socket().string() + ".lock");
  return AsOwnerOf(data, {programs / "postgres", "-D", data, "-k", sockets, "-c",
                          "listen_addresses=", "-c", "jit=off", "-c", "max_wal_size=256MB"});
}

// The last line of this file is the status that pg_ctl waits for.
bool Postgres::Ready() const {
  return Trim(ReadFile(data / "postmaster.pid").value_or("")).ends_with("\nready");
}

std::string Postgres::ConnectionString() const {
  return fmt::format("host={} port=5432 user=warpwatch dbname=postgres", sockets.string());
}

}  // namespace warpwatch
