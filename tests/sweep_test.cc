// Sweeps on a fleet with two servers and a clock that the test moves.
#include <csignal>
#include <thread>

#include "lib/files/locations.h"
#include "lib/report/regressions.h"
#include "server/history/expiry.h"
#include "server/web/http.h"
#include "tests/support/modelled_gpu.h"
#include "tests/support/test_rig.h"
#include "warpwatch/v1/history_service.pb.h"

namespace warpwatch {
namespace {

class Sweep : public RigTest {
 protected:
  Sweep() {
    rig_.StartServer("two");
    Write("s/paths.cu",
          "#if __CUDACC_VER_MINOR__ >= 6\n#define SLOW\n#endif\n" + Must(ReadFile(kPaths)));
    Write("s/warpwatch.toml",
          "name = 's'\n[[build]]\nname = 'paths'\nsources = 'paths.cu'\n[[benchmark]]\nname = "
          "'paths'");
    AddToolkit("12.4");
    rig_.StartWorker("builder", rig_.AddressOf("one"), {"--build-slots", "2", "--gpus", "none"});
  }

  void AddToolkit(const std::string& version) {
    Must(MakeLink(TestToolkit(version), ToolkitsFolder(rig_.folder() / "builder") / version));
    Must(WriteFile(ToolkitsStamp(rig_.folder() / "builder"), version));
  }

  void AddGpu(const std::string& name, const Environment& changes = {}) {
    rig_.StartWorker(name, rig_.AddressOf("two"), {"--build-slots", "0"}, changes);
  }

  void SetSlow(const std::string& worker, bool slow) const {
    const fs::path mark = rig_.folder() / worker / "slow";
    if (slow) {
      Must(WriteFile(mark, ""));
    } else {
      RemoveAll(mark);
    }
  }

  // Lets a day pass, and waits for the night and its investigations.
  v1::Night NextNight() {
    ++nights_;
    rig_.AdvanceClock(absl::Hours(24));
    Await("night", [&] {
      // It would wait some minutes for a worker that has gone.
      if (rig_.Number(
              "SELECT count(*) FROM nights WHERE held_since < farm_now() - interval '2 seconds'") >
          0)
        rig_.AdvanceClock(absl::Minutes(1));
      return rig_.Number("SELECT count(*) FROM nights WHERE state = 'ended'") == nights_ &&
             rig_.Number(
                 "SELECT count(*) FROM regressions WHERE budget_seconds > 0 OR (investigation_id > "
                 "0 AND explanation IS NULL)") == 0;
    });
    return Json<v1::ListSweepsResponse>({"sweep", "list"}).sweeps(0).latest_night();
  }

  void AddSweep(Strings more) {
    // Half a day away, so that the real clock never reaches it.
    const std::string schedule = fmt::format(
        "0 {} * * *", (absl::ToCivilHour(absl::Now(), absl::UTCTimeZone()) + 12).hour());
    more.insert(more.begin(),
                {"sweep", "add", "--base", "12.4", "--schedule", schedule, "--time-zone", "UTC"});
    const Printed added = Warpwatch(more);
    ASSERT_EQ(added.status, 0) << added.err;
  }

  v1::ListRegressionsResponse Regressions() const {
    return Json<v1::ListRegressionsResponse>({"regressions"});
  }

  std::int64_t nights_ = 0;
};

TEST_F(Sweep, AProgramThatNoToolkitReachesHasOneToolkitLaneAndANewDriverIsCaught) {
  Write("s/warpwatch.toml",
        "name = 's'\n[[benchmark]]\nname = 'script'\ncommand = 'echo recording 12.6-plain'");
  AddToolkit("12.6");
  Await("12.6", [&] { return Warpwatch({"workers"}).out.find("12.6.85") != std::string::npos; });
  Environment gpu = {
      {"WARPWATCH_TOOLKITS", TestToolkit("12.4").string() + ":" + TestToolkit("12.6").string()}};
  AddGpu("h200", gpu);
  AddSweep({"s", "--toolkit", "12.4,12.6"});
  const v1::Night first = NextNight();
  EXPECT_EQ(first.covered(), 1U);
  EXPECT_THAT(first.not_covered(), ElementsAre(HasSubstr("--toolkit had no effect")));
  EXPECT_EQ(rig_.Number("SELECT count(*) FROM entries"), 1);
  for (int i = 0; i < 5; ++i) NextNight();
  gpu["REPLAY_DRIVER"] = "595.45";
  AddGpu("h200", gpu);
  SetSlow("h200", true);
  for (int i = 0; i < 3; ++i) NextNight();
  ASSERT_EQ(Regressions().regressions_size(), 1);
  EXPECT_THAT(Warpwatch({"regressions", "1"}).out, AllOf(HasSubstr("walk"), HasSubstr("595.45")));
}

TEST_F(Sweep, ABenchmarkWithNoBuildIsNotCoveredWithoutARun) {
  Write("s/warpwatch.toml", "name = 's'\n[[benchmark]]\nname = 'script'\ncommand = 'true'");
  AddSweep({"s", "--no-run"});
  const v1::Night night = NextNight();
  EXPECT_EQ(night.covered(), 0U);
  EXPECT_THAT(night.not_covered(), Contains(HasSubstr("until it runs on a GPU")));
}

TEST_F(Sweep, ThirtyNightsGiveExactlyTheRightRegressionsAndWebhooks) {
  std::mutex mutex;
  std::vector<HttpRequest> received;
  int calls = 0;
  const std::string address = fmt::format("127.0.0.1:{}", FreePort());
  const auto receiver =
      Must(HttpServer::Start(address, std::nullopt, [&](const HttpRequest& request) {
        const std::lock_guard lock(mutex);
        if (++calls % 4 == 0) return HttpResponse{.status = 500};
        received.push_back(request);
        return HttpResponse();
      }));
  const std::string secret =
      Json<v1::AddWebhookResponse>({"webhook", "add", "http://" + address + "/hook"}).secret();
  AddGpu("h200");
  AddGpu("h100", {{"REPLAY_GPU", "NVIDIA H100"}});
  AddSweep({"s", "--toolkit", "12.4,12.6"});

  std::map<int, Strings> news;
  for (int number = 1; number <= 30; ++number) {
    if (number == 5) {
      AddToolkit("12.6");
      Await("12.6",
            [&] { return Warpwatch({"workers"}).out.find("12.6.85") != std::string::npos; });
    }
    if (number == 15) AddGpu("h200", {{"REPLAY_DRIVER", "595.45"}});
    SetSlow("h200", number == 9 || (number >= 15 && number < 25));
    if (number == 12) {
      rig_.Signal("one", SIGKILL);
      rig_.StartServer("one");
    }
    if (number == 20) {
      rig_.Signal("h100", SIGKILL);
      Must(
          rig_.database().Query("UPDATE workers SET online_until = farm_now() + interval '1 "
                                "second' WHERE name = 'h100'"));
    }
    if (number == 22) AddGpu("h100", {{"REPLAY_GPU", "NVIDIA H100"}});
    const v1::Night night = NextNight();
    for (const std::int64_t one : night.new_regressions())
      news[number].push_back(fmt::format("new {}", one));
    for (const std::int64_t one : night.fixed_regressions())
      news[number].push_back(fmt::format("fixed {}", one));
    if (night.compiled_builds() > 0) news[number].emplace_back("compiled");
    EXPECT_EQ(night.covered(), number < 5 || number == 20 || number == 21 ? 2U : 4U)
        << number << night.DebugString();
    if (number == 21) {
      EXPECT_THAT(night.not_covered(), ElementsAre("NVIDIA H100: h100 is offline"));
    }
  }
  EXPECT_EQ(
      news,
      (std::map<int, Strings>{
          {1, {"compiled"}}, {5, {"new 1", "compiled"}}, {16, {"new 2"}}, {26, {"fixed 2"}}}));

  const auto found = Regressions();
  ASSERT_EQ(found.regressions_size(), 2);
  const v1::Regression& driver = found.regressions(0);
  const v1::Regression& toolkit = found.regressions(1);
  EXPECT_EQ(Headline(driver), "walk is 9.9% slower on NVIDIA H200; driver 580.178.04 → 595.45.");
  EXPECT_EQ(driver.blame(), "driver");
  EXPECT_EQ(CauseOf(toolkit), "toolkit 12.4.131 → 12.6.85");
  EXPECT_EQ(toolkit.kernels_size(), 2);
  EXPECT_EQ(toolkit.state(), v1::REGRESSION_STATE_OPEN);
  EXPECT_THAT(toolkit.explanation(),
              HasSubstr("slower since 12.6.85; the front end is responsible"));

  Await("deliveries", [&] {
    return rig_.AdvanceClock(absl::Seconds(10)),
           rig_.Number("SELECT count(next_at) FROM deliveries") == 0;
  });
  const std::lock_guard lock(mutex);
  Strings subjects, expected = {"regression-1", "regression-2"};
  for (int night = 1; night <= 30; ++night) expected.push_back(fmt::format("digest-{}", night));
  for (const HttpRequest& one : received) subjects.push_back(one.Header("x-warpwatch-delivery"));
  EXPECT_THAT(subjects, testing::UnorderedElementsAreArray(expected));
  Write("body", received[0].body);
  EXPECT_EQ(
      "sha256=" + Shell("openssl dgst -sha256 -r -hmac " + secret + " body").out.substr(0, 64),
      received[0].Header("x-warpwatch-signature"));

  // What is open keeps its builds, and so does each lane's last good night; the rest keep a report.
  rig_.AdvanceClock(absl::Hours(2));
  Must(Expire(rig_.database(), absl::Hours(1)));
  EXPECT_THAT(Warpwatch({"show", "3"}).out, AllOf(HasSubstr("have expired"), HasSubstr("walk")));
  EXPECT_EQ(
      Warpwatch({"bundle", std::to_string(toolkit.job()), "--kernel", "walk", "-o", "b.tar.gz"})
          .status,
      0);
  EXPECT_EQ(NextNight().compiled_builds(), 0U);
  EXPECT_EQ(rig_.Number("SELECT count(*) FROM history.results WHERE kernel LIKE 'walk%' AND lane = "
                        "'12.4' AND gpu = 'NVIDIA H200'"),
            31);
}

TEST_F(Sweep, AWrongOutputThatComesWithNewSourceIsBlamedOnTheToolkit) {
  AddToolkit("12.6");
  AddGpu("h200");
  Await("12.6", [&] { return Warpwatch({"workers"}).out.find("12.6.85") != std::string::npos; });
  const Strings sweep = {"s", "--toolkit", "12.4,12.6", "--budget", "0", "--replace"};
  Write("s/paths.cu", Must(ReadFile(kPaths)));
  AddSweep(sweep);
  EXPECT_THAT(NextNight().new_regressions(), IsEmpty());

  Write("s/paths.cu", Must(ReadFile(kOvershoot)));
  AddSweep(sweep);
  ASSERT_THAT(NextNight().new_regressions(), ElementsAre(1));
  EXPECT_EQ(CauseOf(Regressions().regressions(0)), "toolkit 12.4.131 → 12.6.85");
  EXPECT_THAT(Warpwatch({"show", std::to_string(Regressions().regressions(0).job())}).out,
              HasSubstr("its output is wrong with first bad (12.6.85)"));
  const v1::Night next = NextNight();
  EXPECT_THAT(next.new_regressions(), IsEmpty());
  EXPECT_THAT(next.fixed_regressions(), IsEmpty());

  // Without the right lane, nothing shows that the output is still wrong.
  Write("s/paths.cu",
        "#if __CUDACC_VER_MINOR__ == 4\n#error\n#endif\n" + Must(ReadFile(kOvershoot)));
  AddSweep(sweep);
  for (int night = 0; night < 3; ++night) EXPECT_THAT(NextNight().fixed_regressions(), IsEmpty());
}

TEST_F(Sweep, ANightSaysWhichPinnedSettingsNoLongerHelp) {
  AddGpu("gpu");
  const std::string pin = "#ifndef WARPWATCH_NO_PINS\n__maxnreg__(32)\n#endif\n";
  std::string source = ModelledMain("paths");
  for (const char* name : {"smooth", "steady", "steady_but_fussy"})
    source += fmt::format("{}__global__ void {}(float* x) {}", pin, name, BodyWithRegisters("36"));
  Write("s/paths.cu", source + "__global__ void plain(float* x) { *x = 1; }");
  AddSweep({"s", "--toolkit", "12.4"});
  const v1::Night night = NextNight();
  EXPECT_THAT(night.stale_pins(),
              ElementsAre(AllOf(testing::StartsWith("steady in paths, with 12.4.131"),
                                HasSubstr("its pinned setting no longer helps"))));
  EXPECT_THAT(night.new_regressions(), IsEmpty());
}

TEST_F(Sweep, OneSlowGpuIsToldFromItsModel) {
  AddGpu("good");
  AddGpu("bad");
  AddSweep({"s", "--toolkit", "12.4"});
  // Only one is in service while the night runs, and both while it is confirmed.
  for (const std::string runs :
       {"good", "bad", "good", "good", "bad", "good", "bad", "good", "bad", "good"}) {
    const fs::path busy = rig_.folder() / (runs == "good" ? "bad" : "good") / "busy";
    Must(WriteFile(busy, ""));
    SetSlow("bad", nights_ >= 3);
    const std::int64_t entries = nights_ + 1;
    const std::jthread release([&] {
      Await("results", [&] { return rig_.Number("SELECT count(*) FROM entries") == entries; });
      RemoveAll(busy);
    });
    NextNight();
  }
  const auto found = Regressions();
  ASSERT_EQ(found.regressions_size(), 1) << found.DebugString();
  EXPECT_EQ(found.regressions(0).blame(), "gpu");
  EXPECT_EQ(CauseOf(found.regressions(0)), "one GPU, GPU-bad");
  EXPECT_EQ(found.regressions(0).state(), v1::REGRESSION_STATE_OPEN);
}

TEST_F(Sweep, ARepositoryIsFetchedEachNightAndACommitThatBreaksItIsNamed) {
  Write("r/a.cu", "__global__ void k(int* x) { *x = 1; }");
  const std::string commit = "git add . && git -c user.name=a -c user.email=a@b commit -qm m";
  ASSERT_EQ(Shell("cd r && git init -q && " + commit).status, 0);
  AddSweep({"a.cu", "--git", "file://" + (folder_.path() / "r").string(), "--toolkit", "12.4",
            "--no-run", "--budget", "0"});
  EXPECT_EQ(NextNight().covered(), 1U);
  const std::string hash =
      Shell("cd r && echo nonsense >>a.cu && " + commit + " && git rev-parse HEAD")
          .out.substr(0, 10);
  NextNight();
  EXPECT_THAT(Headline(Regressions().regressions(0)),
              AllOf(HasSubstr("a is broken for sm_90; source"), HasSubstr(hash)));
  Shell("cd r && git checkout -q HEAD~ a.cu && " + commit);
  EXPECT_THAT(NextNight().fixed_regressions(), ElementsAre(1));
  Shell("cd r && ln -s /usr/share/zoneinfo out && " + commit);
  EXPECT_THAT(NextNight().not_covered(), ElementsAre("out leads out of the repository"));
}

TEST_F(Sweep, ARegressionThatComesWithARenamedBuildIsInvestigated) {
  const auto sweep = [&](const std::string& build, const std::string& body) {
    Write("r/" + build + ".cu", "__global__ void k(int* x) { " + body + " }");
    Write("r/warpwatch.toml",
          fmt::format("[[build]]\nname = '{0}'\nsources = '{0}.cu'\n[[benchmark]]\nname = 'b'",
                      build));
    AddSweep({"r", "--toolkit", "12.4", "--no-run", "--replace"});
    return NextNight();
  };
  sweep("old", "*x = 1;");
  sweep("old", "*x = 1;");
  EXPECT_THAT(sweep("new", "volatile int a[64]; a[*x] = 1; *x = a[2];").new_regressions(),
              ElementsAre(1));
  EXPECT_THAT(Regressions().regressions(0).explanation(),
              AllOf(HasSubstr("k keeps more in local memory"), HasSubstr("source is responsible")));
}

TEST_F(Sweep, TheFirstNightOfARenamedBenchmarkSaysThatItWasNotCompared) {
  Write("r/k.cu", "__global__ void k(int* x) { *x = 1; }");
  const auto gaps_of_night = [&](const std::string& name) {
    Write("r/warpwatch.toml", fmt::format("[[build]]\nname = '{}'\nsources = 'k.cu'", name));
    AddSweep({"r", "--toolkit", "12.4", "--no-run", "--replace"});
    return NextNight().not_covered();
  };
  EXPECT_THAT(gaps_of_night("old"), IsEmpty());
  EXPECT_THAT(gaps_of_night("new"),
              ElementsAre(HasSubstr("new with 12.4: there is no earlier result")));
  EXPECT_THAT(gaps_of_night("new"), IsEmpty());
}

TEST_F(Sweep, AKernelWhoseErrorTheBuildIgnoresIsNotFixed) {
  Write("r/other.cu", "__global__ void other() {}");
  Write("r/warpwatch.toml",
        "[[build]]\nname = 'b'\ncommand = 'nvcc -cubin k.cu; nvcc -cubin other.cu'");
  const auto night_with = [&](const std::string& body) {
    Write("r/k.cu", "__global__ void k(int* x) { " + body + " }");
    AddSweep({"r", "--toolkit", "12.4", "--no-run", "--budget", "0", "--replace"});
    return NextNight();
  };
  night_with("*x = 1;");
  ASSERT_THAT(night_with("volatile int a[64]; a[*x] = 1; *x = a[2];").new_regressions(),
              ElementsAre(1));
  for (int i = 0; i < 2; ++i) {
    const v1::Night night = night_with("oops;");
    EXPECT_THAT(night.fixed_regressions(), IsEmpty());
    EXPECT_THAT(night.not_covered(), ElementsAre(HasSubstr("nvcc failed on k.cu")));
  }
  EXPECT_THAT(night_with("*x = 1;").fixed_regressions(), ElementsAre(1));
}

TEST_F(Sweep, ASuiteThatReadsOutsideItsSnapshotIsBuiltEachNight) {
  Write("a.cu", "__global__ void k(int* x) { *x = 1; }");
  AddSweep({"a.cu", "--toolkit", "12.4", "--no-run", "--flags", "-I/opt/headers"});
  EXPECT_EQ(NextNight().compiled_builds(), 1U);
  EXPECT_EQ(NextNight().compiled_builds(), 1U);
}

TEST_F(Sweep, ANewToolkitRetestsWhatIsOpenAndClosesWhatItFixes) {
  AddToolkit("12.0");
  AddToolkit("12.1");
  Write("a.cu",
        "__global__ void k(int* x) {\n#if __CUDACC_VER_MINOR__ == 1\nvolatile int a[64]; a[*x] = "
        "1; *x = a[2];\n#endif\n}");
  Await("12.1", [&] { return Warpwatch({"workers"}).out.find("12.1.105") != std::string::npos; });
  ASSERT_EQ(Warpwatch({"sweep", "add", "a.cu", "--base", "12.0", "--toolkit", "12.1", "--no-run",
                       "--budget", "0"})
                .status,
            0);
  EXPECT_THAT(Warpwatch({"sweep", "run", "a"}).out, HasSubstr("New regressions: 1."));
  rig_.AdvanceClock(absl::Minutes(1));
  ASSERT_EQ(Warpwatch({"sweep", "add", "a.cu", "--base", "12.0", "--toolkit", "12.1,12.4",
                       "--no-run", "--replace"})
                .status,
            0);
  EXPECT_THAT(Warpwatch({"sweep", "run", "a"}).out, HasSubstr("Fixed: 1."));
  EXPECT_THAT(Warpwatch({"regressions", "1"}).out,
              testing::ContainsRegex("Retested a with 12.4.131 in job [0-9]+: k good again"));
}

}  // namespace

}  // namespace warpwatch
