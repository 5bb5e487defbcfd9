#include "tests/support/test_farm.h"

#include "worker/task/sandbox.h"

namespace warpwatch {
namespace {

// Benchmarks' data, checks and metrics. The variants are -DV=1, the base, and -DV=2.
class Benchmarks : public FarmTest {
 protected:
  Submitted SubmitWith(const std::string& benchmarks) {
    AddGpuWorker("gpu");
    Write("s/a.cu", R"(
      #include <cstdio>
      __global__ void k() {}
      int main() {
        const double field[] = {1, 2 + 1e-6 * V};
        std::fwrite(field, sizeof field, 1, std::fopen("field.bin", "w"));
        std::printf("sum = %d\nMop/s = %.2f\n", V, 1000.0 / V);
        std::fprintf(std::fopen("out.json", "w"), R"j({"benchmarks": [{"name": "b", "real_time": %d}]})j", 50 * V);
      })");
    Write("s/warpwatch.toml", "[[build]]\nname = 'a'\nsources = 'a.cu'\n" + benchmarks);
    return Submit({"s", "--toolkit", "12.6", "--flags", "-DV=1", "--flags", "-DV=2"});
  }
};

TEST_F(Benchmarks, OutputsAreCheckedAgainstTheBaseOrAReference) {
  Write("s/expected.txt", "sum = 1.0\r\n");
  Write("s/left.txt", "from an earlier run");
  const Submitted job = SubmitWith(R"(
    [[benchmark]]
    name = "close"
    check.same_as_base = { file = "field.bin", type = "f64", tolerance = 1e-5 }
    [[benchmark]]
    name = "far"
    check.same_as_base = { file = "field.bin", type = "f64", tolerance = 1e-9 }
    [[benchmark]]
    name = "reference"
    check.same_as_reference = { reference = "expected.txt", lines = "^sum" }
    [[benchmark]]
    name = "stale"
    check.same_as_base.file = "left.txt"
    [[benchmark]]
    name = "unsteady"
    command = "date +%s%N"
    check.same_as_base = true)");
  EXPECT_THAT(job.Of("close", "-DV=2").findings(0).text(), HasSubstr("the largest error is 1e-06"));
  EXPECT_EQ(job.Of("far", "-DV=2").verdict(), v1::VERDICT_BROKEN);
  EXPECT_THAT(job.Of("far", "-DV=2").candidate().reason(), HasSubstr("differs from that of -DV=1"));
  EXPECT_THAT(job.Of("reference", "-DV=2").candidate().reason(), HasSubstr("is 2 and not 1"));
  EXPECT_EQ(job.Of("reference", "-DV=2").base().state(), v1::SIDE_STATE_TIMED);
  EXPECT_EQ(job.Of("stale", "-DV=2").base().reason(), "it did not write left.txt");
  EXPECT_THAT(job.Of("unsteady", "-DV=2").base().reason(), HasSubstr("its own first process"));
}

TEST_F(Benchmarks, AKnownFaultFailsAComparisonOnlyIfTheBaseLacksIt) {
  const std::string shared = R"(
    [[benchmark]]
    name = "works"
    metrics.rate = { pattern = 'Mop/s = (\S+)', better = "higher" }
    [[benchmark]]
    name = "shared"
    check = { output_matches = "never", known_fault = "sum = " })";
  const Submitted job = SubmitWith(shared + R"(
    [[benchmark]]
    name = "new"
    check = { output_matches = "sum = 1", known_fault = "sum = " })");
  EXPECT_EQ(job.status, 1);
  EXPECT_EQ(job.Of("new", "-DV=2").verdict(), v1::VERDICT_BROKEN);
  EXPECT_EQ(job.Of("shared", "-DV=2").verdict(), v1::VERDICT_NOT_MEASURED);
  EXPECT_THAT(job.Of("shared", "-DV=2").DebugString(), HasSubstr("known_fault"));

  const auto status_with = [&](const std::string& benchmarks) {
    Write("s/warpwatch.toml", "[[build]]\nname = 'a'\nsources = 'a.cu'\n" + benchmarks);
    return Submit({"s", "--toolkit", "12.6", "--flags", "-DV=1", "--flags", "-DV=2", "--fail-on",
                   "broken"})
        .status;
  };
  EXPECT_EQ(status_with(shared), 0);
  EXPECT_EQ(status_with(shared + R"(
    [[benchmark]]
    name = "unknown"
    check = { output_matches = "never", known_fault = "another fault" })"),
            2);
}

TEST_F(Benchmarks, PrintedFiguresAndResultFilesGetVerdicts) {
  const Submitted job = SubmitWith(R"(
    [[benchmark]]
    name = "a"
    metrics.rate = { pattern = 'Mop/s = (\S+)', unit = "Mop/s", better = "higher" }
    metrics.absent = { pattern = 'Time = (\S+)', unit = "s" }
    results = "out.json"
    [[benchmark]]
    name = "collapses"
    command = "./a | sed s/500.00/0.00/"
    metrics.speed = { pattern = 'Mop/s = (\S+)', better = "higher" })");
  EXPECT_EQ(job.Of("collapses", "-DV=2").verdict(), v1::VERDICT_BROKEN);
  EXPECT_EQ(job.status, 1);
  EXPECT_EQ(job.Kernel("-DV=2", "rate").verdict(), v1::VERDICT_SLOWER);
  EXPECT_DOUBLE_EQ(job.Kernel("-DV=2", "rate").ratio(), 2);
  EXPECT_EQ(job.Kernel("-DV=2", "b").verdict(), v1::VERDICT_SLOWER);
  EXPECT_THAT(Warpwatch({"show", "1"}).out, AllOf(HasSubstr("1000 → 500 Mop/s"),
                                                  HasSubstr("-50.0%"), HasSubstr("metric absent")));
}

TEST_F(Benchmarks, IgnoredDataArrivesReadOnlyAndIsNoPartOfTheBuild) {
  Write("s/.gitignore", "meshes/\nsecret");
  Write("s/secret", "");
  Write("s/meshes/64.txt", "mesh 64");
  Write("s/meshes/162.txt", "mesh 162");
  const fs::path tool =
      Write("s/meshes/tool", "#!/bin/sh\ngrep 162 $(dirname $(readlink -f $0))/162.txt");
  fs::permissions(tool, fs::perms::owner_all);
  const Submitted job = SubmitWith(R"(
    [[benchmark]]
    name = "read"
    command = "test ! -e secret && grep {size} meshes/{size}.txt && test $N = {size}"
    parameters.size = [64, 162]
    environment.N = "{size}"
    data = ["meshes/"]
    [[benchmark]]
    name = "execute"
    command = "meshes/tool"
    data = ["meshes/"]
    [[benchmark]]
    name = "write"
    command = "echo >> meshes/64.txt"
    data = ["meshes/64.txt"])");
  EXPECT_EQ(job.Of("read size=162", "-DV=2").candidate().state(), v1::SIDE_STATE_TIMED);
  EXPECT_EQ(job.Of("execute", "-DV=2").candidate().state(), v1::SIDE_STATE_TIMED);
  if (Sandbox::UnavailableReason().empty()) {
    EXPECT_THAT(job.Of("write", "-DV=2").base().output(), HasSubstr("meshes/64.txt"));
  }
  Write("s/meshes/64.txt", "another mesh 64");
  EXPECT_THAT(Warpwatch({"submit", "s", "--toolkit", "12.6", "--flags", "-DV=1"}).out,
              HasSubstr("0 builds compiled"));
}

TEST_F(Benchmarks, AProgramThatCannotBeTracedIsComparedByItsWallTime) {
  const Submitted job = SubmitWith(R"(
    [[benchmark]]
    name = "a"
    command = 'test -z "$WARPWATCH_TRACE_FOLDER" || { echo "cupti	x" > "$WARPWATCH_TRACE_FOLDER/t"; exit 1; }'
    threshold = "1000%")");
  EXPECT_EQ(job.Kernel("-DV=2", "wall time").verdict(), v1::VERDICT_SAME);
  EXPECT_THAT(job.Of("a", "-DV=2").findings(0).text(), HasSubstr("uses CUPTI itself"));
}

TEST_F(Benchmarks, DiffNeedsNoFarm) {
  for (const int time : {100, 150}) {
    for (int run = 0; run < 3; ++run) {
      Write(fmt::format("{}/{}.json", time, run),
            fmt::format(
                R"({{"benchmarks": [{{"name": "b", "real_time": {}.{}, "time_unit": "us"}}]}})",
                time, run));
    }
  }
  const Printed printed = Warpwatch({"diff", "100", "150"});
  EXPECT_EQ(printed.status, 1);
  EXPECT_THAT(printed.out, HasSubstr("100.1 → 150.1 µs"));
  EXPECT_EQ(Warpwatch({"diff", "100", "150", "--threshold", "60%"}).status, 0);
  EXPECT_EQ(Warpwatch({"diff", "100", "absent.json"}).status, 2);
  Write("failed.json", R"({"benchmarks": [{"name": "b", "error_occurred": true}]})");
  EXPECT_EQ(Warpwatch({"diff", "failed.json", "failed.json"}).status, 2);
  EXPECT_FALSE(IsFile(home_ / "farm/postgres.log"));
}

}  // namespace
}  // namespace warpwatch
