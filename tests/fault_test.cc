// End-to-end tests of what happens to jobs when parts of the farm fail.
#include <csignal>
#include <random>

#include "lib/blobs/digest.h"
#include "lib/files/locations.h"
#include "server/store/migrate.h"
#include "tests/support/modelled_gpu.h"
#include "tests/support/require_sandbox.h"
#include "tests/support/switchboard.h"
#include "tests/support/test_rig.h"
#include "worker/daemon/result_spool.h"

namespace warpwatch {
namespace {

class Faults : public RigTest {
 protected:
  Faults() : RigTest({"--lease", "2s"}) {}

  void SubmitAndAwaitRun() {
    ASSERT_EQ(Warpwatch({"submit", "s", "--toolkit", "12.6", "--rounds", "1", "--detach"}).status,
              0);
    Await("the run", [&] {
      return rig_.Number(
                 "SELECT count(*) FROM log_chunks JOIN tasks ON tasks.id = task_id WHERE kind = "
                 "'run' AND state = 'running'") > 0;
    });
  }

  // Waits for the job to end, and returns its last task, which is its run.
  v1::TaskStatus AwaitLastTask(const std::string& job) const {
    return *Json<v1::GetReportResponse>({"show", job, "--wait"}).tasks().rbegin();
  }

  void AwaitOutput(const Strings& command, const std::string& text) const {
    Await(text, [&] { return Warpwatch(command).out.find(text) != std::string::npos; });
  }
};

// The environment variables WARPWATCH_FAULTS and WARPWATCH_SEED set the number of injected faults
// and the random seed.
TEST_F(Faults, EveryJobFinishesExactlyOnceThroughKillsFreezesAndCuts) {
  const int faults = std::stoi(EnvironmentVariable("WARPWATCH_FAULTS", "25"));
  std::mt19937 random(std::stoi(EnvironmentVariable("WARPWATCH_SEED", "1")));
  rig_.StartServer("two", {"--lease", "2s"});
  const fs::path sockets = rig_.postgres().sockets;
  Switchboard network(sockets / "network", {sockets / "one", sockets / "two"});
  const Strings processes = {"postgres", "one", "two", "a", "b", "c"};
  for (const char* name : {"a", "b", "c"})
    rig_.StartWorker(name, rig_.AddressOf("network"), {"--build-slots", "1"},
                     {{"WARPWATCH_TOOLKITS", TestToolkit("12.6")}});
  WriteSuite("sleep 0.2 # {n}", "parameters.n = [1, 2]");
  // Its kernel is modelled as 15% slower without the limit on registers.
  Write("k.cu", "__global__ void k(float* x) " + BodyWithRegisters("40") + ModelledMain("k"));

  std::set<std::string> accepted;
  Strings replaying;
  std::map<std::string, absl::Time> frozen_until;
  // Resumes the processes whose freeze has ended, and restarts those that were killed.
  const auto recover = [&](absl::Time now) {
    for (const std::string& process : processes) {
      const auto frozen = frozen_until.find(process);
      if (frozen != frozen_until.end() && frozen->second < now) {
        rig_.Signal(process, SIGCONT);
        frozen_until.erase(frozen);
      }
      rig_.RestartIfDead(process);
    }
  };
  for (int fault = 0; fault < faults; ++fault) {
    // The flags change only now and then, so most jobs share an earlier job's builds.
    const bool replays = fault % 3 == 0;
    const std::string job =
        replays
            ? fmt::format("k.cu --flags='-DN={0} -maxrregcount=32' --flags=-DN={0}", fault / 100)
            : fmt::format("s --rounds 1 --flags=-DN={}", fault / 5);
    const Printed submitted =
        Shell(fmt::format("timeout 1 warpwatch submit {} --toolkit 12.6 --detach --server {}", job,
                          rig_.AddressOf(fault % 2 == 0 ? "one" : "two")));
    if (submitted.status == 0) accepted.emplace(Trim(submitted.out));
    if (submitted.status == 0 && replays) replaying.emplace_back(Trim(submitted.out));
    absl::SleepFor(absl::Milliseconds(random() % 400));
    const std::string& victim = processes[random() % processes.size()];
    const absl::Duration length = absl::Milliseconds(random() % 3500);
    // Of every eight faults, one cuts the network, two freeze a process and five kill one.
    const auto draw = random() % 8;
    if (draw == 0) {
      network.Cut(length);
    } else if (draw < 3) {
      frozen_until[victim] = absl::Now() + length;
      rig_.Signal(victim, SIGSTOP);
    } else {
      rig_.Signal(victim, SIGKILL);
    }
    absl::SleepFor(absl::Milliseconds(random() % 300));
    recover(absl::Now());
    absl::SleepFor(absl::Milliseconds(random() % 700));
  }
  Await("all tasks", [&] {
    recover(absl::InfiniteFuture());
    // This fails for as long as PostgreSQL is restarting.
    const auto any_left = rig_.database().With<bool>([](Transaction& transaction) {
      return transaction.HasRows("SELECT FROM tasks WHERE ended_at IS NULL");
    });
    return any_left.ok() && !*any_left;
  });

  EXPECT_GT(std::ssize(accepted), faults / 3);
  EXPECT_EQ(rig_.Number(fmt::format("SELECT count(*) FROM jobs WHERE id IN ({})",
                                    fmt::join(accepted, ","))),
            std::ssize(accepted));
  // A succeeded task has exactly one reported attempt, and any other task has none.
  EXPECT_EQ(rig_.Number(R"(
      SELECT count(*) FROM tasks WHERE (state = 'succeeded')::int <> (SELECT count(*) FROM attempts WHERE task_id = id AND ending = 'reported'))"),
            0);
  EXPECT_EQ(
      rig_.Number("SELECT count(*) FROM attempts WHERE ending IS NULL OR ending = 'farm_error'"),
      0);
  // A task may also be aborted, but only after losing three workers, since the farm cannot tell
  // that the task did not crash them.
  const std::int64_t aborted =
      rig_.Number("SELECT count(*) FROM tasks WHERE state = 'aborted' AND attempts >= 3");
  EXPECT_EQ(rig_.Number("SELECT count(*) FROM tasks WHERE state NOT IN ('succeeded', 'skipped')"),
            aborted);
  EXPECT_LE(aborted, 1 + faults / 50);

  // However often a run was cut short, its replay gives the right verdict.
  AwaitOutput({"jobs"}, "finished");
  int replayed = 0;
  for (const std::string& job : replaying) {
    const v1::GetReportResponse report = Show(job);
    if (std::ranges::count(report.tasks(), v1::TASK_STATE_ABORTED, &v1::TaskStatus::state) > 0)
      continue;
    const v1::KernelComparison& kernel = report.comparisons(0).kernels(0);
    EXPECT_EQ(kernel.method(), v1::METHOD_LAUNCH) << job;
    EXPECT_NEAR(kernel.ratio(), 1.15, 0.005) << job;
    ++replayed;
  }
  EXPECT_GT(replayed, faults / 12);
  fmt::print(
      "{} faults, {} jobs accepted of which {} replayed, {} tasks in {} attempts, {} aborted\n",
      faults, accepted.size(), replayed, rig_.Number("SELECT count(*) FROM tasks"),
      rig_.Number("SELECT count(*) FROM attempts"), aborted);
}

TEST_F(Faults, AResultSurvivesAWorkerCrashWhileTheServerIsDown) {
  AddWorker("w");
  WriteSuite("sleep 1");
  SubmitAndAwaitRun();
  rig_.Signal("one", SIGKILL);
  Await("the result", [&] {
    return Shell("ls " + (rig_.folder() / "w/work").string() + "/*.results/[0-9a-f]*").status == 0;
  });
  rig_.Signal("w", SIGKILL);
  rig_.StartServer("one", {"--lease", "2s"});
  AwaitOutput({"show", "1"}, "could take it, but is offline");
  AddWorker("w");
  EXPECT_EQ(AwaitLastTask("1").attempts(), 1U);
  EXPECT_EQ(AwaitLastTask("1").state(), v1::TASK_STATE_SUCCEEDED);
}

TEST_F(Faults, AKeptResultThatIsTooLargeForTheLinkHoldsUpNothingElse) {
  const fs::path sockets = rig_.postgres().sockets;
  const Switchboard network(sockets / "network", {sockets / "one"}, /*max_upload_bytes=*/1 << 20);
  rig_.StartWorker("w", rig_.AddressOf("network"), {"--build-slots", "1"},
                   {{"WARPWATCH_TOOLKITS", TestToolkit("12.6")}});
  const ResultSpool spool(rig_.folder() / "w/work" / (Digest("w").substr(0, 8) + ".results"));
  auto report = Proto<v1::FinishTaskRequest>("token: 'large'");
  report.mutable_result()->mutable_build()->set_error(std::string(4 << 20, 'x'));
  spool.Save(report);
  WriteSuite("sleep 1");
  SubmitAndAwaitRun();
  EXPECT_EQ(AwaitLastTask("1").state(), v1::TASK_STATE_SUCCEEDED);
  EXPECT_EQ(AwaitLastTask("1").attempts(), 1U);
  EXPECT_TRUE(IsFile(spool.FileOf("large")));
}

TEST_F(Faults, AWorkerThatHasBeenSilentForALeaseIsGivenNoTask) {
  AddWorker("w");
  WriteSuite("true");
  ASSERT_EQ(Warpwatch({"submit", "s", "--toolkit", "12.6", "--no-run"}).status, 0);
  rig_.Signal("w", SIGSTOP);
  absl::SleepFor(absl::Seconds(2));
  Warpwatch({"submit", "s", "--toolkit", "12.6", "--rounds", "1", "--detach"});
  AwaitOutput({"show", "2"}, "could take it, but is offline");
  rig_.Signal("w", SIGCONT);
  EXPECT_EQ(AwaitLastTask("2").state(), v1::TASK_STATE_SUCCEEDED);
  EXPECT_EQ(AwaitLastTask("2").attempts(), 1U);
}

TEST_F(Faults, AWorkerDrainsOnSigtermOrByCommand) {
  AddWorker("w");
  WriteSuite("sleep 1");
  SubmitAndAwaitRun();
  rig_.Signal("w", SIGTERM);
  Await("the worker to exit", [&] { return rig_.PidOf("w") == 0; });
  EXPECT_EQ(AwaitLastTask("1").attempts(), 1U);
  AddWorker("w");
  ASSERT_EQ(Warpwatch({"worker", "drain", "w"}).status, 0);
  AwaitOutput({"workers"}, "drained");
  Warpwatch({"submit", "s", "--toolkit", "12.6", "--rounds", "1", "--detach"});
  AwaitOutput({"show", "2"}, "worker w could take it, but is drained");
  Warpwatch({"worker", "resume", "w"});
  EXPECT_EQ(AwaitLastTask("2").state(), v1::TASK_STATE_SUCCEEDED);
}

TEST_F(Faults, AWorkerExitsWhenAnotherTakesItsName) {
  const Printed printed = Shell(fmt::format(R"(
      start() {{ WARPWATCH_HOME=$PWD/$1 WARPWATCH_TOKEN={} exec timeout 100 {} --name twin --allow-unsandboxed >&2; }}
      start first & first=$!
      until warpwatch workers | grep -q twin; do kill -0 $first || exit; sleep 0.1; done
      start second & second=$!
      wait $first; echo $?
      kill $second; wait)",
                                            rig_.TokenFor(v1::ROLE_WORKER),
                                            (InstallRoot() / "tests/replay-worker").string()));
  EXPECT_EQ(printed.out, "2\n") << printed.err;
}

TEST_F(Faults, AGpuThatHangsIsTakenOutOfServiceAndABusyOneIsLeftAlone) {
  AddWorker("w");
  WriteSuite("true");
  // The replay worker's GPU hangs, or is busy, while these files exist.
  const fs::path hung = rig_.folder() / "w/hung";
  const fs::path busy = rig_.folder() / "w/busy";
  Must(WriteFile(hung, ""));
  Warpwatch({"submit", "s", "--toolkit", "12.6", "--rounds", "1", "--detach"});
  AwaitOutput({"workers"}, "GPU-w is out of service: it stopped working");
  AwaitOutput({"show", "1"}, "its GPU is out of service");
  fs::rename(hung, busy);
  Warpwatch({"worker", "resume", "w"});
  AwaitOutput({"workers"}, "GPU-w is in use by another program");
  RemoveAll(busy);
  EXPECT_EQ(AwaitLastTask("1").state(), v1::TASK_STATE_SUCCEEDED);
  EXPECT_EQ(Show("1").comparisons(0).base().state(), v1::SIDE_STATE_TIMED);
}

TEST_F(Faults, AFullDiskIsBlamedOnTheWorkerAndTheTaskMovesToAnother) {
  AddWorker("w");
  WriteSuite("true");
  Write("s/large", std::string(8 << 20, 'x'));
  ASSERT_EQ(Warpwatch({"submit", "s", "--toolkit", "12.6", "--no-run"}).status, 0);
  // Keep w's GPU busy, so that the run goes first to a worker whose 4 MB disk cannot hold the
  // suite.
  Must(WriteFile(rig_.folder() / "w/busy", ""));
  const Printed printed =
      Shell(fmt::format(R"(set -e; mkdir small
      bwrap --dev-bind / / --size 4000000 --tmpfs $PWD/small --die-with-parent env WARPWATCH_HOME=$PWD/small WARPWATCH_TOKEN={} \
        {} --name small --build-slots 0 --allow-unsandboxed >&2 & small=$!
      trap 'kill $small' EXIT
      warpwatch submit s --toolkit 12.6 --rounds 1 --detach
      until warpwatch logs 2 | grep 'No space left'; do kill -0 $small; sleep 0.1; done
      rm {}/w/busy)",
                        rig_.TokenFor(v1::ROLE_WORKER),
                        (InstallRoot() / "tests/replay-worker").string(), rig_.folder().string()));
  const bool bubblewrap_failed = printed.err.find("bwrap: ") != std::string::npos;
  REQUIRE_SANDBOX(bubblewrap_failed ? printed.err : "");
  EXPECT_THAT(printed.out, HasSubstr("The worker failed"));
  EXPECT_EQ(AwaitLastTask("2").worker(), "w");
  EXPECT_EQ(AwaitLastTask("2").state(), v1::TASK_STATE_SUCCEEDED);
}

TEST_F(Faults, ABackupRestoresAndANewerDatabaseIsRefused) {
  AddWorker("w");
  WriteSuite("true");
  const std::string report =
      Warpwatch({"submit", "s", "--toolkit", "12.6", "--rounds", "1", "--format", "csv"}).out;
  Rig other;
  Must(other.database().Query("DROP SCHEMA public, history CASCADE"));
  Must(other.database().Query("CREATE SCHEMA public"));
  const Printed copied =
      Shell(fmt::format("set -e; pg_dump --format=custom --file=farm.dump '{}'; pg_restore "
                        "--single-transaction --no-owner --dbname='{}' farm.dump",
                        rig_.postgres().ConnectionString(), other.postgres().ConnectionString()));
  ASSERT_EQ(copied.status, 0) << copied.err;

  Must(other.database().Query("UPDATE tokens SET name = name || '-restored'"));
  other.StartServer("one");
  environment_["WARPWATCH_SERVER"] = other.AddressOf("one");
  EXPECT_EQ(Warpwatch({"show", "1", "--format", "csv"}).out, report);
  EXPECT_THAT(report, HasSubstr("walk"));
  Must(other.database().Query("INSERT INTO migrations (version) VALUES (1000)"));
  EXPECT_THAT(ErrorOf(Migrate(other.database())), HasSubstr("the database has schema 1000"));
}

TEST_F(Faults, AToolkitIsInstalledAcrossTheFleetAndAFailureIsNamed) {
  rig_.StartWorker("w", rig_.AddressOf("one"), {},
                   {{"WARPWATCH_ARCHIVES", Write("mirror/empty", "").parent_path()}});
  const Printed printed = Warpwatch({"toolkit", "add", "12.6", "--fleet"});
  EXPECT_EQ(printed.status, 3);
  EXPECT_THAT(printed.err,
              testing::ContainsRegex("1 of 1 worker failed:.*w: .*lists no redistrib"));
  EXPECT_THAT(Warpwatch({"workers"}).out, HasSubstr("an installation failed"));
}

}  // namespace

}  // namespace warpwatch
