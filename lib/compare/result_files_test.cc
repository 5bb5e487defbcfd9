#include "lib/compare/result_files.h"

#include <fmt/ranges.h>

#include <array>

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

std::string Nvbench(double seconds, const std::string& tag = "median") {
  return fmt::format(
      R"({{"devices": [{{"id": 0, "name": "H200"}}], "benchmarks": [{{"name": "b", "states": [
    {{"name": "{0}", "device": 0, "axis_values": [{{"name": "T", "value": "F32"}}, {{"name": "N", "value": "4"}}],
      "summaries": [{{"tag": "nv/cold/time/gpu/{1}", "data": [{{"name": "value", "value": "{0}"}}]}},
                    {{"tag": "nv/cold/time/gpu/stdev/relative", "data": [{{"name": "value", "value": "0.002"}}]}}]}},
    {{"name": "throttled", "device": 0, "axis_values": null, "summaries": null}}]}}]}})",
      seconds, tag);
}

std::string GoogleBenchmark(const std::string& rows) {
  return R"({"context": {}, "benchmarks": [)" + rows + "]}";
}

std::string Repetitions(int count, double time, const std::string& unit) {
  Strings rows;
  for (int i = 0; i < count; ++i) {
    rows.push_back(fmt::format(R"({{"name": "b", "run_name": "b", "run_type": "iteration",
      "real_time": {}, "time_unit": "{}", "rate": NaN}})",
                               time * (1 + 0.001 * i), unit));
  }
  rows.emplace_back(
      R"({"name": "b_cv", "run_name": "b", "run_type": "aggregate", "real_time": 0.5})");
  return GoogleBenchmark(fmt::to_string(fmt::join(rows, ",")));
}

absl::StatusOr<v1::Comparison> Diff(const Strings& base, const Strings& candidate) {
  std::array<ResultFiles, 2> sides = {{{"old"}, {"new"}}};
  for (const std::string& text : base) sides[0].files.push_back(Must(ParseResultFile(text)));
  for (const std::string& text : candidate) sides[1].files.push_back(Must(ParseResultFile(text)));
  return CompareResultFiles(sides[0], sides[1], 0.01);
}

TEST(ResultFiles, OneNvbenchRunASideShowsOnlyALargeChangeAndSaysSo) {
  const v1::Comparison small = Must(Diff({Nvbench(1.0)}, {Nvbench(1.03)}));
  EXPECT_EQ(small.kernels(0).name(), "b N=4 T=F32");
  EXPECT_EQ(small.verdict(), v1::VERDICT_INCONCLUSIVE);
  EXPECT_THAT(small.findings(0).text(), HasSubstr("too little evidence"));
  EXPECT_EQ(small.kernels(1).verdict(), v1::VERDICT_NOT_MEASURED);
  EXPECT_EQ(Must(Diff({Nvbench(1.0)}, {Nvbench(1.2)})).verdict(), v1::VERDICT_SLOWER);
}

TEST(ResultFiles, EachNvbenchFileOfAFolderIsAProcess) {
  Strings base, candidate;
  for (int i = 0; i < 6; ++i) {
    base.push_back(Nvbench(1 + 0.001 * i));
    candidate.push_back(Nvbench(1.03 + 0.001 * i));
  }
  EXPECT_EQ(Must(Diff(base, candidate)).verdict(), v1::VERDICT_SLOWER);
  EXPECT_EQ(Must(Diff(base, base)).verdict(), v1::VERDICT_SAME);
}

TEST(ResultFiles, AMedianIsNeverComparedWithAMean) {
  EXPECT_EQ(Must(Diff({Nvbench(1.0, "mean")}, {Nvbench(2.0)})).verdict(), v1::VERDICT_NOT_MEASURED);
}

TEST(ResultFiles, EachRepetitionIsASampleInItsOwnUnit) {
  const v1::Comparison comparison =
      Must(Diff({Repetitions(6, 2, "ms")}, {"\uFEFF" + Repetitions(6, 2100, "us")}));
  ASSERT_EQ(comparison.kernels_size(), 1);
  EXPECT_EQ(comparison.verdict(), v1::VERDICT_SLOWER);
  EXPECT_NEAR(comparison.kernels(0).ratio(), 1.05, 1e-9);
}

TEST(ResultFiles, OneRepetitionShowsOnlyALargeChange) {
  const auto verdict = [](int repetitions, double milliseconds) {
    return Must(Diff({Repetitions(1, 2, "ms")}, {Repetitions(repetitions, milliseconds, "ms")}))
        .verdict();
  };
  EXPECT_EQ(verdict(1, 200), v1::VERDICT_SLOWER);
  EXPECT_EQ(verdict(2, 3), v1::VERDICT_SLOWER);
  EXPECT_EQ(verdict(1, 1), v1::VERDICT_FASTER);
  EXPECT_EQ(verdict(1, 2.4), v1::VERDICT_INCONCLUSIVE);
  EXPECT_EQ(verdict(1, 2), v1::VERDICT_INCONCLUSIVE);
}

TEST(ResultFiles, AggregatesWithoutRepetitionsCanBeCompared) {
  const std::string aggregates = GoogleBenchmark(R"(
    {"name": "b_mean", "run_name": "b", "run_type": "aggregate", "aggregate_name": "mean", "repetitions": 9, "real_time": 2.1e6},
    {"name": "b_stddev", "run_name": "b", "run_type": "aggregate", "aggregate_name": "stddev", "repetitions": 9, "real_time": 4e3})");
  EXPECT_EQ(Must(Diff({Repetitions(6, 2, "ms")}, {aggregates})).verdict(), v1::VERDICT_SLOWER);
}

TEST(ResultFiles, ARunThatFailedIsBrokenHoweverFastItWas) {
  const std::string failed = GoogleBenchmark(
      R"({"name": "b", "real_time": 1, "error_occurred": true, "error_message": "oom"})");
  EXPECT_EQ(Must(Diff({Repetitions(6, 2, "ms")}, {failed})).verdict(), v1::VERDICT_BROKEN);
}

TEST(ResultFiles, WhatCannotBeComparedSaysWhy) {
  EXPECT_THAT(ErrorOf(ParseResultFile(Nvbench(1).substr(0, 90))), HasSubstr("cut short (Line "));
  EXPECT_THAT(ErrorOf(ParseResultFile("[1]")), HasSubstr("no benchmarks"));
  EXPECT_THAT(ErrorOf(Diff({Nvbench(1)}, {Repetitions(1, 1, "s")})), HasSubstr("time differently"));
  EXPECT_THAT(ErrorOf(Diff({GoogleBenchmark(R"({"name": "a"})")}, {Repetitions(1, 1, "s")})),
              HasSubstr("in common"));
}

TEST(ResultFiles, NvbenchFilesOf2021AreReadLikeLaterOnes) {
  const std::string old_format = R"json({"devices": [{"id": 0, "name": "H200"}], "benchmarks": [
    {"name": "b", "states": {"Device=0 T=F32 N=4": {"device": 0,
      "axis_values": {"T": {"type": "string", "value": "F32"}, "N": {"type": "int64", "value": "4"}},
      "summaries": {"Average GPU Time (Cold)": {"value": {"type": "float64", "value": "1.0"}},
                    "GPU Relative Standard Deviation (Cold)": {"value": {"value": "0.002"}}}}}}]})json";
  const v1::Comparison comparison = Must(Diff({old_format}, {Nvbench(1.2, "mean")}));
  EXPECT_EQ(comparison.kernels(0).name(), "b N=4 T=F32");
  EXPECT_EQ(comparison.kernels(0).verdict(), v1::VERDICT_SLOWER);
  EXPECT_THAT(comparison.differences(), IsEmpty());
}

TEST(ResultFiles, OtherOutputAroundTheJsonIsSkippedButASecondRunIsNot) {
  const std::string json = Repetitions(6, 2, "ms");
  EXPECT_EQ(Must(Diff({json}, {"Using {device 0}\r\n" + json + "\nDone.\n"})).verdict(),
            v1::VERDICT_SAME);
  EXPECT_THAT(ErrorOf(ParseResultFile(json + "\n" + json)), HasSubstr("a file of its own"));
  EXPECT_THAT(ErrorOf(ParseResultFile("one\ntwo\n" + json.substr(0, 40))), HasSubstr("(Line 3"));
}

// One NVBench file, with a benchmark's time on each of several devices.
ResultFiles RunOnGpus(const std::string& label,
                      const std::vector<std::pair<std::string, double>>& times) {
  Strings devices, states;
  for (const auto& [model, seconds] : times) {
    states.push_back(fmt::format(R"({{"device": {}, "summaries": [{{"tag": "nv/cold/time/gpu/mean",
      "data": [{{"name": "value", "value": "{}"}}]}}]}})",
                                 devices.size(), seconds));
    devices.push_back(fmt::format(R"({{"id": {}, "name": "{}"}})", devices.size(), model));
  }
  return {label, Must(ParseResultsByGpu(fmt::format(
                     R"({{"devices": [{}], "benchmarks": [{{"name": "b", "states": [{}]}}]}})",
                     fmt::join(devices, ","), fmt::join(states, ","))))};
}

TEST(ResultFiles, EachGpuModelIsComparedWithItselfWhateverItsDeviceNumber) {
  const v1::GetReportResponse report =
      Must(CompareResultsByGpu(RunOnGpus("old", {{"H100", 1}, {"L4", 6}, {"T4", 9}}),
                               RunOnGpus("new", {{"L4", 6}, {"H100", 2}}), 0.01));
  ASSERT_EQ(report.comparisons_size(), 2);
  EXPECT_EQ(report.comparisons(0).gpu(), "H100");
  EXPECT_EQ(report.comparisons(0).kernels(0).name(), "b");
  EXPECT_EQ(report.comparisons(0).verdict(), v1::VERDICT_SLOWER);
  EXPECT_EQ(report.comparisons(0).uncompared(0).text(), "only old ran on T4");
  EXPECT_EQ(report.comparisons(1).gpu(), "L4");
  EXPECT_EQ(report.comparisons(1).kernels(0).ratio(), 1);
}

TEST(ResultFiles, TwoBenchmarksOfOneNameStayApart) {
  const auto google = [](int family) {
    return fmt::format(R"({{"name": "b", "family_index": {}, "real_time": 5}})", family);
  };
  const ResultFile file =
      Must(ParseResultFile(GoogleBenchmark(google(3) + "," + google(4) + "," + google(3))));
  ASSERT_THAT(file.rows, ElementsAre(testing::Key("b"), testing::Key("b #2")));
  EXPECT_EQ(file.rows.at("b").seconds.at(Statistic::kRealTime).size(), 2U);
  const std::string nvbench = R"({"name": "b", "states": [{"device": 0}]})";
  EXPECT_THAT(Must(ParseResultFile("{\"benchmarks\": [" + nvbench + "," + nvbench + "]}")).rows,
              ElementsAre(testing::Key("b"), testing::Key("b #2")));
}

TEST(ResultFiles, DevicesOfOneModelAreToldApartByNumber) {
  EXPECT_THAT(RunOnGpus("old", {{"H100", 1}, {"H100", 2}}).files.at(0).rows,
              ElementsAre(testing::Key("b Device=0"), testing::Key("b Device=1")));
}

TEST(ResultFiles, ADeviceWithoutANameIsNotFiledUnderAnother) {
  const ResultFiles results = RunOnGpus("old", {{"", 1}, {"L4", 6}});
  ASSERT_EQ(results.files.size(), 2U);
  EXPECT_EQ(results.files[1].gpu, "unnamed device 0");
}

TEST(ResultFiles, ANoBreakSpaceInANameIsASpace) {
  EXPECT_EQ(RunOnGpus("old", {{"NVIDIA\u00A0L4", 1}}).files.at(0).gpu, "NVIDIA L4");
}

}  // namespace
}  // namespace warpwatch
