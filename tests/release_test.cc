#include "lib/files/locations.h"
#include "tests/support/test_rig.h"

namespace warpwatch {
namespace {

// Each release leaves a dump of a farm that has a little of everything, and what it printed of it.
TEST(Releases, WhatEachStoredOpensWhole) {
  const fs::path releases = SourceFile("tests/fixtures/releases");
  int opened = 0;
  for (const fs::path& dump : ListFolder(releases)) {
    if (dump.extension() != ".dump") continue;
    ++opened;
    Rig rig;
    Must(rig.database().Query("DROP SCHEMA public, history CASCADE"));
    Must(rig.database().Query("CREATE SCHEMA public"));
    Must(OutputOf({{"pg_restore", "--single-transaction", "--no-owner", "--dbname",
                    rig.postgres().ConnectionString(), dump}}));
    rig.StartServer("one", {"--keep", "100000"});
    Command check{{releases / "check", fs::path(dump).replace_extension(".json.gz")}, rig.folder()};
    check.environment["PATH"] =
        (InstallRoot() / "bin").string() + ":" + EnvironmentVariable("PATH");
    check.environment["WARPWATCH_SERVER"] = rig.AddressOf("one");
    check.environment["WARPWATCH_TOKEN"] = rig.TokenFor(v1::ROLE_ADMINISTRATOR);
    EXPECT_EQ(ErrorOf(OutputOf(check)), "") << dump;
  }
  EXPECT_GT(opened, 0);
}

}  // namespace

}  // namespace warpwatch
