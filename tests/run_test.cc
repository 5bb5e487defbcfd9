#include "lib/blobs/digest.h"
#include "tests/support/test_farm.h"

#include <csignal>
#include <map>

namespace warpwatch {
namespace {

class Runs : public FarmTest {
 protected:
  // A suite of the recorded program.
  void WriteSuite(const std::string& benchmarks) {
    Write("s/paths.cu", Must(ReadFile(kPaths)));
    Write("s/warpwatch.toml", "[[build]]\nname = 'paths'\nsources = 'paths.cu'\n" + benchmarks);
  }

  // Its one benchmark locks "waiting" in its own folder, and then waits for "signals/go".
  const Service& AddWaitingWorker() {
    Must(MakeFolder(folder_.path() / "signals"));
    WriteSuite(fmt::format(
        "[[benchmark]]\nname = 'wait'\ncommand = 'exec 9>held; flock 9; mv held waiting; "
        "until test -e {}/signals/go; do sleep 0.1; done; ./paths'",
        folder_.path().string()));
    return AddGpuWorker("gpu", {}, {"--share", folder_.path() / "signals"});
  }

  // Returns a file that is locked for as long as the benchmark lives.
  fs::path AwaitWaiting() {
    Await("the benchmark",
          [&] { return Shell("mv gpu/work/*/*/task/source/waiting waiting").status == 0; });
    return folder_.path() / "waiting";
  }
};

TEST_F(Runs, AProgramBuiltOnOneWorkerIsTimedOnAnotherAndKeptThroughARestart) {
  AddGpuWorker("gpu");
  const Submitted job = Submit({kPaths, "--toolkit", "12.4,12.6"});
  EXPECT_EQ(job.status, 0);
  EXPECT_EQ(job.Of("paths", "12.6").gpu(), "NVIDIA H200");
  EXPECT_EQ(job.Kernel("12.6", "walk").verdict(), v1::VERDICT_SAME);
  EXPECT_EQ(job.Kernel("12.6", "scale").shapes_size(), 2);
  EXPECT_EQ(job.Kernel("12.6", "unused").verdict(), v1::VERDICT_NOT_MEASURED);
  EXPECT_THAT(Warpwatch({"logs", "1"}).out,
              HasSubstr("[12.6, round 2] $ ./paths\n[12.4, round 2] $ ./paths\n[12.4, round 3]"));

  const std::string shown = Warpwatch({"show", "1"}).out;
  EXPECT_THAT(shown, HasSubstr("12.4 → 12.6 on NVIDIA H200 (sm_90), driver 580.178.04"));
  EXPECT_EQ(Shell("warpwatch down >&2 && warpwatch up >&2 && warpwatch show 1").out, shown);
}

TEST_F(Runs, SlowerAndBrokenVariantsAreToldApartWorstFirst) {
  AddGpuWorker("gpu");
  const Submitted job = Submit({kPaths, "--toolkit", "12.6", "--flags", "", "--flags", "-DSLOW",
                                "--flags", "-DGREEDY", "--flags", "-DSTRAY"});
  EXPECT_EQ(job.status, 1);
  EXPECT_EQ(job.report.comparisons(2).candidate().label(), "-DSLOW");
  EXPECT_EQ(job.report.comparisons(2).kernels(0).name(), "walk(float*)");
  EXPECT_EQ(job.Kernel("-DSLOW", "walk").verdict(), v1::VERDICT_SLOWER);
  EXPECT_NEAR(job.Kernel("-DSLOW", "walk").ratio(), 1.099, 0.002);
  EXPECT_EQ(job.Kernel("-DSLOW", "scale").verdict(), v1::VERDICT_SAME);
  EXPECT_EQ(job.Kernel("-DGREEDY", "wide").verdict(), v1::VERDICT_BROKEN);
  EXPECT_THAT(job.Kernel("-DGREEDY", "wide").findings().rbegin()->text(),
              HasSubstr("at most 512 threads"));
  EXPECT_THAT(job.Of("paths", "-DSTRAY").candidate().reason(), HasSubstr("illegal memory access"));
}

TEST_F(Runs, ReplayNamesAMiscompiledKernelThatTheProgramDoesNotCheck) {
  AddGpuWorker("gpu");
  const Submitted job = Submit({kOvershoot, "--toolkit", "12.4,12.6"});
  EXPECT_EQ(job.status, 1);
  EXPECT_EQ(job.Kernel("12.6", "overshoot").verdict(), v1::VERDICT_BROKEN);
  EXPECT_EQ(job.Kernel("12.6", "widest").verdict(), v1::VERDICT_SAME);
  EXPECT_EQ(job.Kernel("12.6", "widest").method(), v1::METHOD_LAUNCH);
  EXPECT_THAT(Warpwatch({"show", "1"}).out,
              AllOf(HasSubstr("outputs: 1 wrong, 2 identical"), HasSubstr("1 + 1 replay"),
                    HasSubstr("its output is wrong with 12.6"), HasSubstr("argument 4")));

  EXPECT_THAT(Shell("warpwatch bundle 1 --kernel overshoot -o b.tar.gz >&2 && tar -xOf b.tar.gz "
                    "--wildcards '*.md'")
                  .out,
              HasSubstr("its output is wrong with 12.6"));

  const Submitted whole = Submit({kOvershoot, "--toolkit", "12.4,12.6", "--method", "process"});
  EXPECT_EQ(whole.status, 0);
  EXPECT_EQ(whole.Kernel("12.6", "overshoot").method(), v1::METHOD_PROCESS);
  EXPECT_FALSE(whole.Kernel("12.6", "overshoot").has_output());
}

TEST_F(Runs, EachWayOfFailingBreaksOnlyItsOwnBenchmark) {
  AddGpuWorker("gpu");
  WriteSuite(R"(
    [[benchmark]]
    name = "good"
    command = 'test ! -e left && touch left && test "$MODE" = "a b" && ./paths'
    environment.MODE = "a b"
    [[benchmark]]
    name = "wrong"
    check.output_matches = "recording 12.4"
    [[benchmark]]
    name = "crash"
    command = "./paths | grep 12.4 || kill -SEGV $$"
    [[benchmark]]
    name = "hang"
    command = "sleep 600"
    timeout = "100ms")");
  const Submitted job = Submit({"s", "--toolkit", "12.4,12.6"});
  EXPECT_EQ(job.Of("good", "12.6").candidate().state(), v1::SIDE_STATE_TIMED);
  EXPECT_EQ(job.Of("wrong", "12.6").candidate().output(), "recording 12.6-plain");
  EXPECT_EQ(job.Of("wrong", "12.6").verdict(), v1::VERDICT_BROKEN);
  EXPECT_EQ(job.Of("crash", "12.6").candidate().reason(), "it crashed: Segmentation fault");
  EXPECT_EQ(job.Of("hang", "12.6").base().reason(), "it passed its time limit of 100ms");
}

TEST_F(Runs, AProgramLoadsItsOwnToolkitsLibrariesOnAWorkerWithoutThem) {
  AddGpuWorker("gpu");
  Write("a.cu", R"(
    #include <dlfcn.h>
    #include <unistd.h>
    int main() {
      Dl_info library;
      dladdr(dlsym(RTLD_DEFAULT, "cudaFree"), &library);
      cudaFree(nullptr);
      execlp("sha256sum", "sha256sum", library.dli_fname, nullptr);
    })");
  Submit({"a.cu", "--toolkit", "12.4,12.6", "--flags", "-cudart shared"});
  for (const char* version : {"12.4", "12.6"}) {
    const std::string digest = Must(DigestOfFile(TestToolkit(version) / "lib/libcudart.so.12"));
    EXPECT_THAT(Warpwatch({"logs", "1"}).out,
                HasSubstr(fmt::format("[{}, round 1] $ ./a\n{}", version, digest)));
  }
}

TEST_F(Runs, GpusAndLabelsChooseTheWorkersAndAnOldDriverIsUnsupported) {
  AddGpuWorker("new", {}, {"--label", "rack=a"});
  AddGpuWorker("old", {{"REPLAY_GPU", "NVIDIA H100 PCIe"}, {"REPLAY_CUDA", "11.8"}});
  const Submitted all = Submit({kPaths, "--toolkit", "12.4,12.6", "--gpu", "all"});
  std::map<std::string, v1::SideState> states;
  for (const auto& one : all.report.comparisons()) states[one.gpu()] = one.candidate().state();
  EXPECT_EQ(states["NVIDIA H200"], v1::SIDE_STATE_TIMED);
  EXPECT_EQ(states["NVIDIA H100 PCIe"], v1::SIDE_STATE_UNSUPPORTED);
  EXPECT_EQ(all.status, 0);
  EXPECT_EQ(
      Submit({kPaths, "--toolkit", "12.4,12.6", "--label", "rack=a"}).report.tasks(2).worker(),
      "new");

  const Printed stuck =
      Warpwatch({"submit", kPaths, "--toolkit", "12.4,12.6", "--label", "rack=b"});
  EXPECT_EQ(stuck.status, 3);
  EXPECT_THAT(stuck.err, HasSubstr("rack=b"));
}

TEST_F(Runs, ARemoteFarmWaitsForAGpuAndSaysSo) {
  const std::string address =
      Warpwatch({"up", "--format", "json"}).As<v1::FarmStatus>().server_address();
  EXPECT_EQ(
      Warpwatch({"submit", kPaths, "--toolkit", "12.4,12.6", "--detach", "--server", address}).out,
      "1\n");
  EXPECT_THAT(Warpwatch({"show", "1"}).out, HasSubstr("no online worker has a GPU"));
  AddGpuWorker("gpu");
  EXPECT_THAT(Warpwatch({"show", "1", "--wait"}).out, HasSubstr("TIME/LAUNCH"));
}

TEST_F(Runs, AFileWithoutMainIsComparedCompileOnly) {
  AddGpuWorker("gpu");
  Write("a.cu", "__global__ void k(int* x) { *x = 1; }");
  const Printed printed = Warpwatch({"submit", "a.cu", "--toolkit", "12.4,12.6"});
  EXPECT_EQ(printed.status, 0);
  EXPECT_THAT(printed.out, AllOf(HasSubstr("it has no main"), HasSubstr("same code")));
}

TEST_F(Runs, CtrlCLeavesTheJobRunningAndCancelEndsItsProcesses) {
  AddWaitingWorker();
  const Printed interrupted = Shell(
      "set -m; warpwatch submit s --toolkit 12.4,12.6 & until test -e gpu/work/*/*/*/*/waiting; do "
      "sleep 0.1; done; "
      "kill -INT $!; wait $!");
  EXPECT_EQ(interrupted.status, 130);
  EXPECT_THAT(interrupted.err, HasSubstr("Job 1 goes on. `warpwatch show 1 --wait`"));
  const fs::path benchmark = AwaitWaiting();
  EXPECT_THAT(Warpwatch({"jobs"}).out, HasSubstr("running"));
  Await("the streamed log",
        [&] { return Warpwatch({"logs", "1"}).out.find("round 1]") != std::string::npos; });

  EXPECT_THAT(Warpwatch({"cancel", "1"}).out, HasSubstr("is cancelled"));
  Await("the benchmark's end", [&] { return LockFile(benchmark, false).ok(); });
  EXPECT_EQ(Show("1").summary().state(), v1::JOB_STATE_CANCELLED);
}

TEST_F(Runs, AWaitingSubmitRestartsWhatDiesAndEndsAfterDown) {
  AddWaitingWorker();
  const Printed printed = Shell(R"sh(
    warpwatch submit s --toolkit 12.4,12.6 & until test -e gpu/work/*/*/*/*/waiting; do sleep 0.1; done
    server() { warpwatch status --format json | jq .pids.server; }
    old=$(server); kill -KILL $old
    while new=$(server); test $new = $old -o $new = null; do sleep 0.1; done
    warpwatch down; wait $!)sh");
  EXPECT_EQ(printed.status, 3);
  EXPECT_THAT(printed.err,
              AllOf(HasSubstr("is restarted"), HasSubstr("was stopped. Job 1 is kept")));
}

TEST_F(Runs, ARunSurvivesTheLossOfItsWorkerAndOfTheServer) {
  const Service& worker = AddWaitingWorker();
  Warpwatch({"submit", "s", "--toolkit", "12.4,12.6", "--detach"});
  const fs::path orphan = AwaitWaiting();
  kill(*Must(worker.Pid()), SIGKILL);
  Await("the benchmark's end", [&] { return LockFile(orphan, false).ok(); });
  Must(worker.Stop());
  AddWaitingWorker();
  AwaitWaiting();

  kill(static_cast<pid_t>(Status().pids().at("server")), SIGKILL);
  Write("signals/go", "");
  Await("the server's end", [&] { return !Status().pids().contains("server"); });
  const auto report =
      Warpwatch({"show", "1", "--wait", "--format", "json"}).As<v1::GetReportResponse>();
  EXPECT_EQ(report.comparisons(0).candidate().state(), v1::SIDE_STATE_TIMED);
  EXPECT_EQ(report.tasks(2).attempts(), 2U);
}

}  // namespace
}  // namespace warpwatch
