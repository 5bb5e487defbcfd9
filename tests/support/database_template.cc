#include "tests/support/database_template.h"

#include <csignal>
#include <fstream>

#include "client/local/postgres.h"
#include "client/local/service.h"
#include "lib/files/locations.h"
#include "server/store/migrate.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

void CopyDataFolder(const fs::path& from, const fs::path& to) {
  Must(OutputOf({{"cp", "--archive", "--reflink=auto", "--no-target-directory", from, to}}));
}

void MakeTemplate(const fs::path& destination) {
  const ScratchFolder scratch = FolderWith();
  const Postgres postgres{scratch.path() / "database", scratch.path()};
  const Command command = Must(postgres.Prepare());
  std::ofstream(postgres.data / "postgresql.conf", std::ios::app) << "fsync = off\n";
  const Service service(scratch.path(), "postgres", SIGINT);
  Must(service.Start(command, ""));
  Await("PostgreSQL", [&] { return postgres.Ready(); });
  {
    Database database(postgres.ConnectionString(), 1);
    Must(Migrate(database));
  }
  Must(service.Stop());
  const fs::path partial = destination.string() + ".new";
  RemoveAll(partial);
  CopyDataFolder(postgres.data, partial);
  fs::rename(partial, destination);
}

}  // namespace

void CopyDatabaseTemplate(const fs::path& data) {
  // The build deletes it whenever the server's code, which holds the migrations, has changed.
  const fs::path folder = InstallRoot() / "tests/database-template";
  {
    const Descriptor lock = Must(LockFile(folder.string() + ".lock", true));
    if (!IsFolder(folder)) MakeTemplate(folder);
  }
  Must(MakeFolder(data.parent_path()));
  CopyDataFolder(folder, data);
}

}  // namespace warpwatch
