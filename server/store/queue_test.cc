#include "server/store/queue.h"

#include <algorithm>
#include <array>
#include <set>
#include <thread>
#include <vector>

#include "lib/blobs/digest.h"
#include "server/jobs/plan.h"
#include "server/store/blobs.h"
#include "server/store/claims.h"
#include "server/store/jobs.h"
#include "server/store/workers.h"
#include "tests/support/test_database.h"
#include "tests/support/test_fleet.h"

namespace warpwatch {
namespace {

const std::string kEmptyTree = Digest("");
const std::string kBuilt =
    "result { build { outcome: BUILD_OUTCOME_BUILT runnable: true artifact: '" + kEmptyTree +
    "' } }";
const std::string kFailed = "result { build { outcome: BUILD_OUTCOME_FAILED } }";

class Queue : public DatabaseTest {
 protected:
  Queue() {
    Must(PutBlob(database_, kEmptyTree, [](const ByteSink&) { return absl::OkStatus(); }));
    Register("first");
  }

  void Register(const std::string& session) {
    auto request = Proto<v1::RegisterWorkerRequest>("worker { name: 'a' }");
    request.mutable_worker()->set_session(session);
    *request.mutable_inventory() = worker_.inventory();
    Must(RegisterWorker(database_, request));
  }

  // `fields` are fields of a JobRequest in Protobuf's text format.
  std::int64_t Submit(const std::string& fields) {
    v1::JobRequest request = TestRequest(fields);
    request.set_snapshot(kEmptyTree);
    return Must(InsertJob(database_, Must(PlanJob(request, {worker_}))));
  }

  // Returns an empty assignment if there was no task to claim.
  v1::Assignment Claim(TaskKind kind, const std::string& worker = "a") {
    const v1::Inventory& inventory = worker_.inventory();
    const Strings offers =
        kind == TaskKind::kRun ? RunOffers(inventory, inventory.gpus(0)) : BuildOffers(inventory);
    return Must(ClaimTasks(database_, {{worker}, kind, offers}))[0].value_or(v1::Assignment());
  }

  absl::Status Finish(const v1::Assignment& claim, const std::string& ending,
                      const Strings& needs = {}) {
    auto request = Proto<v1::FinishTaskRequest>(ending);
    request.set_token(claim.token());
    return FinishTasks(database_, std::vector<TaskReport>{{&request, needs}})[0];
  }

  // Returns the tokens that the server revoked.
  absl::StatusOr<Strings> Heartbeat(const v1::Assignment& claim) {
    auto request = Proto<v1::HeartbeatRequest>("worker { name: 'a' session: 'first' }");
    request.add_attempts()->set_token(claim.token());
    ASSIGN_OR_RETURN(const auto response, RenewWorker(database_, request));
    return Strings(response.revoked_tokens().begin(), response.revoked_tokens().end());
  }

  void AdvanceAndExpire(absl::Duration time) {
    Advance(time);
    Must(ExpireLeases(database_, /*after_grace_period=*/true));
    Must(SkipEmptyRuns(database_, absl::Hours(1)));
  }

  v1::TaskState StateOf(std::int64_t job, std::int64_t task) {
    return Must(LoadJob(database_, job, /*with_results=*/false)).tasks.at(task).status.state();
  }

  const v1::Worker worker_ = TestWorker("a", {"12.4.131", "12.6.85"}, kH200);
  const std::string one_build_ = "toolkits: '12.4' no_run: true";
  const std::string two_builds_ = "toolkits: ['12.4', '12.6']";
};

TEST_F(Queue, ADamagedTaskIsAbortedAndTheNextIsClaimed) {
  const std::int64_t job = Submit(two_builds_);
  Must(database_.Query("UPDATE tasks SET spec = $1 WHERE id = 1", {Parameter::Bytes("\xff")}));
  EXPECT_EQ(Claim(TaskKind::kBuild).task(), 0);
  EXPECT_EQ(Claim(TaskKind::kBuild).task(), 2);
  const v1::TaskStatus damaged =
      Must(LoadJob(database_, job, /*with_results=*/false)).tasks.at(1).status;
  EXPECT_EQ(damaged.state(), v1::TASK_STATE_ABORTED);
  EXPECT_THAT(damaged.detail(), HasSubstr("damaged"));
}

TEST_F(Queue, ConcurrentClaimsNeverShareATask) {
  for (int i = 0; i < 40; ++i)
    Submit(one_build_ + fmt::format(" flag_sets {{ flags: '-D{}' }}", i));
  std::array<std::vector<std::int64_t>, 6> claimed;
  {
    std::vector<std::jthread> threads;
    threads.reserve(claimed.size());
    for (auto& claimed_by_thread : claimed) {
      threads.emplace_back([this, &claimed_by_thread] {
        while (true) {
          const std::int64_t task = Claim(TaskKind::kBuild).task();
          if (task == 0) break;
          claimed_by_thread.push_back(task);
        }
      });
    }
  }
  std::multiset<std::int64_t> all;
  for (const auto& tasks : claimed) all.insert(tasks.begin(), tasks.end());
  EXPECT_EQ(all.size(), 40U);
  EXPECT_EQ(std::ranges::adjacent_find(all), all.end());
}

TEST_F(Queue, AHeartbeatKeepsALeaseAndAStaleWorkerCannotFinish) {
  const std::int64_t job = Submit(one_build_);
  const v1::Assignment stale = Claim(TaskKind::kBuild);
  AdvanceAndExpire(kLease / 2);
  EXPECT_THAT(Must(Heartbeat(stale)), IsEmpty());
  AdvanceAndExpire(kLease / 2);
  EXPECT_EQ(StateOf(job, stale.task()), v1::TASK_STATE_RUNNING);
  AdvanceAndExpire(kLease);
  const v1::Assignment fresh = Claim(TaskKind::kBuild, "b");
  EXPECT_EQ(fresh.task(), stale.task());
  EXPECT_THAT(Must(Heartbeat(stale)), ElementsAre(stale.token()));
  EXPECT_TRUE(absl::IsFailedPrecondition(Finish(stale, kFailed)));
  Must(Finish(fresh, kBuilt));
  Must(Finish(fresh, kFailed));
  EXPECT_EQ(StateOf(job, fresh.task()), v1::TASK_STATE_SUCCEEDED);
}

TEST_F(Queue, AFarmErrorIsTriedThreeTimesAndOnAnotherWorkerFirst) {
  const std::int64_t job = Submit(one_build_);
  Must(Finish(Claim(TaskKind::kBuild), "released: true"));
  Must(Finish(Claim(TaskKind::kBuild), "farm_error: 'disk full'"));
  EXPECT_EQ(Claim(TaskKind::kBuild).token(), "");
  Must(Finish(Claim(TaskKind::kBuild, "b"), "farm_error: 'disk full'"));
  const v1::Assignment last = Claim(TaskKind::kBuild);
  Must(Finish(last, "farm_error: 'disk full'"));
  EXPECT_EQ(StateOf(job, last.task()), v1::TASK_STATE_ABORTED);
}

TEST_F(Queue, OnlyWorkersThatNeverComeBackCountAgainstATask) {
  const std::int64_t job = Submit(one_build_);
  const auto lose_an_attempt = [&] {
    const v1::Assignment claim = Claim(TaskKind::kBuild, RandomToken());
    AdvanceAndExpire(5 * kLease);
    return claim;
  };
  const v1::Assignment disconnected = lose_an_attempt();
  const v1::Assignment frozen = lose_an_attempt();
  EXPECT_TRUE(absl::IsFailedPrecondition(Finish(disconnected, kFailed)));
  EXPECT_TRUE(absl::IsFailedPrecondition(Finish(frozen, "released: true")));
  Must(Finish(frozen, "released: true"));
  lose_an_attempt();
  lose_an_attempt();
  EXPECT_EQ(StateOf(job, frozen.task()), v1::TASK_STATE_QUEUED);
  const v1::Assignment last = lose_an_attempt();
  EXPECT_TRUE(absl::IsFailedPrecondition(Finish(last, "released: true")));
  EXPECT_EQ(StateOf(job, last.task()), v1::TASK_STATE_ABORTED);
}

TEST_F(Queue, TheLastAttemptWaitsLongerForItsWorker) {
  const std::int64_t job = Submit(one_build_);
  for (const char* worker : {"b", "c"})
    Must(Finish(Claim(TaskKind::kBuild, worker), "farm_error: 'full'"));
  const v1::Assignment last = Claim(TaskKind::kBuild);
  AdvanceAndExpire(3 * kLease);
  EXPECT_THAT(Must(Heartbeat(last)), IsEmpty());
  AdvanceAndExpire(3 * kLease);
  EXPECT_EQ(StateOf(job, last.task()), v1::TASK_STATE_RUNNING);
  AdvanceAndExpire(2 * kLease);
  EXPECT_EQ(StateOf(job, last.task()), v1::TASK_STATE_ABORTED);
}

TEST_F(Queue, ATaskThatStallsEveryWorkerIsAbortedInTheEnd) {
  const std::int64_t job = Submit(one_build_);
  const v1::Assignment first = Claim(TaskKind::kBuild, RandomToken());
  int attempts = 0;
  for (v1::Assignment claim = first; claim.task() != 0 && attempts < 100;
       claim = Claim(TaskKind::kBuild, RandomToken())) {
    ++attempts;
    AdvanceAndExpire(5 * kLease);
    Finish(claim, "released: true").IgnoreError();
  }
  EXPECT_EQ(attempts, 12);
  EXPECT_EQ(StateOf(job, first.task()), v1::TASK_STATE_ABORTED);
}

TEST_F(Queue, ARunWaitsForItsBuildsAndUsesThoseThatSucceeded) {
  Submit(two_builds_);
  Must(Finish(Claim(TaskKind::kBuild), kFailed));
  EXPECT_EQ(Claim(TaskKind::kRun).token(), "");
  Must(Finish(Claim(TaskKind::kBuild), kBuilt, {"glibc 2.34 or later"}));
  EXPECT_EQ(Claim(TaskKind::kBuild).token(), "");
  const v1::RunSpec run = Claim(TaskKind::kRun).spec().run();
  ASSERT_EQ(run.variants_size(), 2);
  EXPECT_EQ(run.variants(0).artifact(), "");
  EXPECT_EQ(run.variants(1).artifact(), kEmptyTree);
}

TEST_F(Queue, AProgramDoesNotGoToAWorkerWhoseGlibcIsTooOld) {
  Submit(two_builds_);
  for (int i = 0; i < 2; ++i)
    Must(Finish(Claim(TaskKind::kBuild), kBuilt, {"glibc 2.38 or later"}));
  EXPECT_EQ(Claim(TaskKind::kRun).token(), "");
}

TEST_F(Queue, CancellingSparesABuildThatAnotherJobWaitsFor) {
  const std::int64_t both = Submit(two_builds_);
  const std::int64_t one = Submit(one_build_);
  const v1::Assignment shared = Claim(TaskKind::kBuild);
  const v1::Assignment own = Claim(TaskKind::kBuild);
  EXPECT_EQ(Must(CancelJob(database_, both)), v1::JOB_STATE_CANCELLED);
  EXPECT_THAT(Must(Heartbeat(own)), ElementsAre(own.token()));
  Must(Finish(shared, kBuilt));
  EXPECT_EQ(Must(CancelJob(database_, one)), v1::JOB_STATE_FINISHED);
}

TEST_F(Queue, ARestartedWorkerGivesUpItsOldLeasesAtOnce) {
  const std::int64_t job = Submit(one_build_);
  const v1::Assignment claim = Claim(TaskKind::kBuild);
  Register("second");
  AdvanceAndExpire(absl::ZeroDuration());
  EXPECT_EQ(StateOf(job, claim.task()), v1::TASK_STATE_QUEUED);
  EXPECT_TRUE(absl::IsAborted(Heartbeat(claim).status()));
}

TEST_F(Queue, ALogChunkThatIsSentTwiceIsKeptOnce) {
  Submit(one_build_);
  const v1::Assignment claim = Claim(TaskKind::kBuild);
  for (const char* chunk : {"data: 'a\\0'", "data: 'a\\0'", "sequence: 1 data: '\\xff'"}) {
    auto request = Proto<v1::AppendLogRequest>(chunk);
    request.set_token(claim.token());
    Must(AppendLog(database_, request));
  }
  const auto read = Proto<v1::ReadLogRequest>(fmt::format("task: {}", claim.task()));
  EXPECT_EQ(Must(ReadLog(database_, read)).data(), std::string("a\0\xff", 3));
}

TEST_F(Queue, SubmittersTakeTurnsAndSweepsComeLast) {
  for (const std::string user : {"sweep", "ada", "ada", "ada", "bob", "bob"}) {
    const bool background = user == "sweep";
    Submit(fmt::format("toolkits: '12.6' no_run: true user: '{}' background: {} salt: '{}{}'", user,
                       background, user, RandomToken()));
  }
  // Each build's salt starts with the initial of its submitter.
  std::string order;
  for (int i = 0; i < 6; ++i) order += Claim(TaskKind::kBuild).spec().build().salt()[0];
  EXPECT_EQ(order, "ababas");
}

TEST_F(Queue, AResultThatComesLateCountsIfNoOneElseHasTheTask) {
  const std::int64_t job = Submit("toolkits: '12.6' no_run: true");
  const v1::Assignment claim = Claim(TaskKind::kBuild);
  AdvanceAndExpire(2 * kLease);
  EXPECT_EQ(StateOf(job, claim.task()), v1::TASK_STATE_QUEUED);
  EXPECT_EQ(ErrorOf(Finish(claim, kBuilt)), "");
  EXPECT_EQ(StateOf(job, claim.task()), v1::TASK_STATE_SUCCEEDED);
}

TEST_F(Queue, NoLeaseExpiresBecauseTheServerWasDown) {
  const std::int64_t job = Submit("toolkits: '12.6' no_run: true");
  const v1::Assignment claim = Claim(TaskKind::kBuild);
  Advance(2 * kLease);
  Must(ExpireLeases(database_, /*after_grace_period=*/false));
  EXPECT_THAT(Must(Heartbeat(claim)), IsEmpty());
  AdvanceAndExpire(kLease / 2);
  EXPECT_EQ(StateOf(job, claim.task()), v1::TASK_STATE_RUNNING);
}

}  // namespace
}  // namespace warpwatch
