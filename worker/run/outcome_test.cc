#include "worker/run/outcome.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

std::string RecordedTrace(const std::string& name) {
  return Must(ReadFile(SourceFile("tests/traces/") + name + "/1.trace"));
}

v1::VariantRun Classify(const Exit& exit, const std::string& trace, const std::string& check = "") {
  return ClassifyRun(Proto<v1::Benchmark>("check {" + check + "}"), exit, ParseTrace({trace}));
}

TEST(Trace, HasASampleForEachKernelAndShape) {
  const Trace trace = ParseTrace({RecordedTrace("12.6-plain")});
  ASSERT_EQ(trace.samples.size(), 4U);
  const auto& [name, sample] = trace.samples[0];
  EXPECT_EQ(name, "_Z4walkPf");
  EXPECT_THAT(sample.shape().block(), ElementsAre(256, 1, 1));
  EXPECT_EQ(sample.count(), 20U);
  EXPECT_EQ(sample.median_ns(), 276496);
}

TEST(RunOutcome, ARejectedLaunchOrAFaultIsBrokenEvenIfTheProgramExitsWithZero) {
  EXPECT_EQ(Classify({}, RecordedTrace("12.6-greedy")).reason(),
            "a launch of wide was rejected (CUDA error 701)");
  EXPECT_THAT(Classify({}, RecordedTrace("12.6-stray")).reason(),
              HasSubstr("illegal memory access"));
}

TEST(RunOutcome, TheFaultsOfNewerGpusAreNamed) {
  EXPECT_THAT(Classify({}, "fault\t721\nend\t0\n").reason(), HasSubstr("tensor memory"));
  EXPECT_THAT(Classify({}, "fault\t226\nend\t0\n").reason(), HasSubstr("another GPU's memory"));
}

TEST(RunOutcome, ChecksTheStatusAndOneLineOfTheOutput) {
  const std::string trace = RecordedTrace("12.6-plain");
  EXPECT_EQ(Classify({.status = 1}, trace, "exit_status: 1").outcome(), v1::RUN_OUTCOME_MEASURED);
  EXPECT_EQ(Classify({}, trace, "exit_status: 1").reason(), "it exited with status 0, not 1");
  EXPECT_EQ(Classify({.output = "a\r\nPASS\r\n"}, trace, "output_matches: '^PASS$'").reason(), "");
  const v1::VariantRun failed = Classify({.output = "FAIL\n"}, trace, "output_matches: 'PASS'");
  EXPECT_EQ(failed.outcome(), v1::RUN_OUTCOME_BROKEN);
  EXPECT_EQ(failed.output(), "FAIL");
}

TEST(RunOutcome, ATraceThatIsTruncatedAnywhereIsNeverMeasured) {
  const std::string trace = RecordedTrace("12.6-plain");
  for (std::size_t size = 0; size < trace.rfind("end"); ++size) {
    EXPECT_EQ(Classify({}, trace.substr(0, size)).outcome(), v1::RUN_OUTCOME_UNTRACED) << size;
  }
}

TEST(RunOutcome, AProgramThatLoadsCuptiIsUntracedOnlyIfItConflictsWithTheTracer) {
  const std::string trace = "cupti\tlibcupti.so.13\n" + RecordedTrace("12.6-plain");
  EXPECT_EQ(Classify({}, trace).outcome(), v1::RUN_OUTCOME_MEASURED);
  EXPECT_EQ(Classify({.status = 1}, trace).outcome(), v1::RUN_OUTCOME_UNTRACED);
  EXPECT_EQ(Classify({}, "cupti\tlibcupti.so.13\nend\t20\n").outcome(), v1::RUN_OUTCOME_UNTRACED);
}

TEST(RunOutcome, TruncatedOutputCannotPassAComparison) {
  EXPECT_THAT(Classify({.cut = true}, RecordedTrace("12.6-plain"), "outputs {}").reason(),
              HasSubstr("too much"));
}

TEST(RunOutcome, PtxThatIsTooNewIsUnsupported) {
  EXPECT_EQ(Classify({}, "rejected\t222\t?\nend\t0\n").outcome(), v1::RUN_OUTCOME_UNSUPPORTED);
}

}  // namespace
}  // namespace warpwatch
