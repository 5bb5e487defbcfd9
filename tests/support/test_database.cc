#include "tests/support/test_database.h"

#include <csignal>

#include "tests/support/database_template.h"
#include "tests/support/test_farm.h"

namespace warpwatch {

DatabaseTest::DatabaseTest() : service_(folder_.path(), "postgres", SIGINT) {
  CopyDatabaseTemplate(postgres_.data);
  RestartPostgres();
  Advance(absl::ZeroDuration());
}

DatabaseTest::~DatabaseTest() { EXPECT_EQ(ErrorOf(service_.Stop()), ""); }

void DatabaseTest::Advance(absl::Duration time) {
  advanced_ += time;
  Must(database_.Query(
      fmt::format("CREATE OR REPLACE FUNCTION farm_now() RETURNS timestamptz LANGUAGE sql STABLE "
                  "AS 'SELECT to_timestamp(1e9 + {})'",
                  absl::ToInt64Seconds(advanced_))));
}

void DatabaseTest::RestartPostgres() {
  Must(service_.Stop());
  Must(service_.Start(Must(postgres_.Prepare()), ""));
  Await("PostgreSQL", [&] { return postgres_.Ready(); });
}

}  // namespace warpwatch
