// A test fixture that runs a private PostgreSQL server, with a clock that the test controls.
#pragma once

#include "client/local/postgres.h"
#include "client/local/service.h"
#include "server/store/database.h"
#include "tests/support/checks.h"

namespace warpwatch {

class DatabaseTest : public testing::Test {
 protected:
  DatabaseTest();
  ~DatabaseTest() override;

  // The clock starts at Unix time 1e9 (2001-09-09), and moves only when this is called.
  void Advance(absl::Duration time);
  void RestartPostgres();

 private:
  const ScratchFolder folder_ = FolderWith();
  const Postgres postgres_{folder_.path() / "database", folder_.path()};
  const Service service_;
  absl::Duration advanced_;

 protected:
  Database database_{postgres_.ConnectionString(), 8};
};

}  // namespace warpwatch
