// Deleting jobs, and getting their disk space back.

#include <random>

#include "tests/support/modelled_gpu.h"
#include "tests/support/test_rig.h"
#include "warpwatch/v1/admin_service.pb.h"

namespace warpwatch {
namespace {

class Housekeeping : public RigTest {
 protected:
  static constexpr std::int64_t kLargeBytes = 16 << 20;

  // It cannot be compressed.
  void WriteLargeFile() const {
    std::mt19937 random(1);
    std::string bytes(kLargeBytes, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    Write("s/large", bytes);
  }

  Printed SubmitSuite(const std::string& more = "") const {
    return Shell("warpwatch submit s --toolkit 12.6 --rounds 1 " + more);
  }

  std::int64_t DatabaseBytes() const { return Json<v1::FarmStatus>({"status"}).database_bytes(); }
};

TEST_F(Housekeeping, ADeletedJobGivesItsSpaceBackOnceNoOtherSharesIt) {
  AddWorker("w");
  WriteSuite("true");
  WriteLargeFile();
  for (int i = 0; i < 2; ++i) ASSERT_EQ(SubmitSuite().status, 0);
  const std::int64_t full = DatabaseBytes();
  const std::string second = Warpwatch({"show", "2", "--format", "csv"}).out;

  ASSERT_EQ(Warpwatch({"delete", "1"}).status, 0);
  EXPECT_THAT(Warpwatch({"show", "1"}).err, HasSubstr("there is no job 1"));
  EXPECT_EQ(Warpwatch({"delete", "1"}).status, 2);
  ASSERT_EQ(Warpwatch({"gc", "--now"}).status, 0);
  EXPECT_EQ(Warpwatch({"show", "2", "--format", "csv"}).out, second);
  EXPECT_GT(DatabaseBytes(), full - kLargeBytes / 2);

  ASSERT_EQ(Warpwatch({"delete", "2"}).status, 0);
  EXPECT_THAT(Warpwatch({"gc"}).out, HasSubstr("--now deletes them too"));
  EXPECT_THAT(Json<v1::CollectGarbageResponse>({"gc", "--now"}).notes(), IsEmpty());
  EXPECT_LT(DatabaseBytes(), full - kLargeBytes * 9 / 10);
  EXPECT_EQ(rig_.Number("SELECT (SELECT count(*) FROM blobs) + (SELECT count(*) FROM tasks)"), 0);
  EXPECT_EQ(SubmitSuite().status, 0);
}

TEST_F(Housekeeping, GcKeepsAnExpiredJobsReportAndEmptiesTheWorkersCache) {
  AddWorker("w");
  WriteSuite("true");
  WriteLargeFile();
  ASSERT_EQ(SubmitSuite().status, 0);
  const std::string report = Warpwatch({"show", "1", "--format", "csv"}).out;
  const auto await_cache = [&](const char* what, const auto& matcher) {
    Await(what, [&] {
      const v1::DiskUse disk = Json<v1::FarmStatus>({"status"}).workers(0).standing().disk();
      return disk.free_bytes() > 0 && testing::Value(disk.cache_bytes(), matcher);
    });
  };
  EXPECT_EQ(Json<v1::CollectGarbageResponse>({"gc"}).expired_jobs(), 0U);
  await_cache("a cache that keeps its recent files", testing::Gt(kLargeBytes));
  EXPECT_THAT(Warpwatch({"status"}).out, AllOf(HasSubstr("Database: "), HasSubstr("MiB of cache")));

  const auto rehearsed =
      Json<v1::CollectGarbageResponse>({"gc", "--before", "now", "--now", "--dry-run"});
  EXPECT_EQ(rehearsed.expired_jobs(), 1U);
  EXPECT_GT(rehearsed.unused_file_bytes(), kLargeBytes);
  EXPECT_THAT(Warpwatch({"logs", "1"}).out, HasSubstr("nvcc"));

  Shell("touch -d '2 hours ago' " + ShellJoin({rig_.folder() / "w/cache/blobs"}) + "/*");
  const auto collected = Json<v1::CollectGarbageResponse>({"gc", "--before", "now", "--now"});
  EXPECT_EQ(collected.expired_jobs(), 1U);
  EXPECT_LT(collected.database_bytes(), collected.database_bytes_before() - kLargeBytes / 2);
  EXPECT_EQ(Warpwatch({"show", "1", "--format", "csv"}).out, report);
  await_cache("an empty cache", testing::Lt(kLargeBytes / 2));
  EXPECT_EQ(Warpwatch({"delete", "1"}).status, 0);
}

TEST_F(Housekeeping, AJobGoesWithItsInvestigationButNotWhileItRunsOrIsAnothers) {
  AddWorker("w");
  Write("k.cu", "__global__ void k(float* x) " + BodyWithRegisters("40") + ModelledMain("k"));
  const std::string submit =
      "warpwatch submit k.cu --toolkit 12.6 --flags=-maxrregcount=32 --flags=-O3";
  ASSERT_EQ(Shell(submit).status, 1);
  Warpwatch({"explain", "1"});
  EXPECT_THAT(Warpwatch({"delete", "2"}).err, HasSubstr("is deleted with that job"));
  const std::string as_other = "WARPWATCH_TOKEN=" + rig_.TokenFor(v1::ROLE_SUBMITTER);
  EXPECT_THAT(Shell(as_other + " warpwatch delete 1").err, HasSubstr("belongs to"));
  EXPECT_THAT(Shell(as_other + " warpwatch gc").err, HasSubstr("is for administrators"));
  EXPECT_THAT(Warpwatch({"delete", "1"}).out, HasSubstr("of its investigations"));
  EXPECT_EQ(rig_.Number("SELECT count(*) FROM jobs"), 0);

  const std::string waiting(Trim(Shell(submit + " --label no=such --detach").out));
  EXPECT_THAT(Warpwatch({"delete", waiting}).err, HasSubstr("warpwatch cancel"));
  Warpwatch({"cancel", waiting});
  EXPECT_EQ(Warpwatch({"delete", waiting}).status, 0);
}

TEST_F(Housekeeping, ASweepsJobCannotBeDeleted) {
  AddWorker("w");
  WriteSuite("true");
  ASSERT_EQ(Shell("warpwatch sweep add s --base 12.6 --no-run && warpwatch sweep run s").status, 0);
  EXPECT_THAT(Warpwatch({"delete", "1"}).err, HasSubstr("part of a sweep's history"));
  EXPECT_EQ(Json<v1::CollectGarbageResponse>({"gc", "--before", "now"}).expired_jobs(), 0U);
}

}  // namespace
}  // namespace warpwatch
