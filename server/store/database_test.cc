#include "server/store/database.h"

#include "server/store/migrate.h"
#include "server/store/stored_enums.h"
#include "tests/support/test_database.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {
namespace {

class Sql : public DatabaseTest {
 protected:
  absl::StatusOr<std::int64_t> ReadInteger(const std::string& sql, const std::string& column) {
    return database_.With<std::int64_t>([&](Transaction& transaction) {
      ++tries_;
      return transaction.QueryRow(sql).Integer(column);
    });
  }

  int tries_ = 0;
};

TEST_F(Sql, ColumnsAreReadByNameAndAWrongShapeIsAnErrorThatIsNotRetried) {
  EXPECT_EQ(Must(ReadInteger("SELECT 1 AS a, 2 AS b", "b")), 2);
  const absl::Status unknown = ReadInteger("SELECT 1 AS a, 2 AS b", "c").status();
  EXPECT_TRUE(absl::IsInternal(unknown));
  EXPECT_THAT(ErrorOf(unknown), HasSubstr("no column \"c\" (it has: a, b)"));
  EXPECT_THAT(ErrorOf(ReadInteger("SELECT jobs.id, tasks.id FROM jobs, tasks", "id")),
              HasSubstr("two columns named \"id\""));
  EXPECT_THAT(ErrorOf(ReadInteger("SELECT id FROM jobs", "id")),
              HasSubstr("0 rows instead of one"));
  EXPECT_EQ(tries_, 4);
}

TEST_F(Sql, ReadingAnUnknownColumnRollsTheTransactionBack) {
  EXPECT_FALSE(ReadInteger("INSERT INTO blobs DEFAULT VALUES RETURNING id", "number").ok());
  EXPECT_EQ(Must(ReadInteger("SELECT count(*) AS blobs FROM blobs", "blobs")), 0);
}

TEST_F(Sql, AnExceptionInATransactionGivesItsOwnCauseAndIsNotRetried) {
  const absl::Status status = database_.Transact([&](Transaction&) -> absl::Status {
    ++tries_;
    throw std::out_of_range("no such key");
  });
  EXPECT_TRUE(absl::IsInternal(status));
  EXPECT_THAT(ErrorOf(status), AllOf(HasSubstr("no such key"), Not(HasSubstr("PostgreSQL"))));
  EXPECT_EQ(tries_, 1);
}

TEST_F(Sql, SpecialCharactersInParametersAreNotInterpreted) {
  const Strings texts = {"'; DROP TABLE jobs; --", "a\"b\\c,{d}", "NULL", "", " é "};
  const Strings read = Must(database_.With<Strings>([&](Transaction& transaction) {
    return TextColumn(transaction.Query("SELECT unnest($1::text[]) AS text", {texts}), "text");
  }));
  EXPECT_EQ(read, texts);
}

TEST_F(Sql, MigratingAgainChangesNothingAndANewerSchemaIsRefused) {
  EXPECT_EQ(ErrorOf(Migrate(database_)), "");
  Must(database_.Query("INSERT INTO migrations (version) VALUES (999)"));
  EXPECT_THAT(ErrorOf(Migrate(database_)), HasSubstr("upgrade it"));
}

TEST(StoredEnums, AProtobufValueIsStoredInLowerCaseWithoutItsPrefix) {
  EXPECT_EQ(StoredName(v1::TASK_STATE_TIMED_OUT), "timed_out");
  EXPECT_EQ(FromStoredName<v1::TaskState>("timed_out"), v1::TASK_STATE_TIMED_OUT);
  EXPECT_EQ(StoredName(static_cast<v1::TaskState>(999)), "");
  EXPECT_EQ(FromStoredName<v1::TaskState>(""), v1::TASK_STATE_UNSPECIFIED);
}

}  // namespace
}  // namespace warpwatch
