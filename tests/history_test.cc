#include <random>

#include "tests/support/test_farm.h"
#include "warpwatch/v1/history_service.pb.h"

namespace warpwatch {
namespace {

class History : public FarmTest {
 protected:
  // Google Benchmark's JSON, of a day in March. From the 4th on, the driver is another.
  Printed Import(int day, const std::map<std::string, double>& times, const Strings& more = {}) {
    Strings rows;
    for (const auto& [name, time] : times)
      rows.push_back(fmt::format(
          R"({{"name": "{}", "run_type": "iteration", "real_time": {}, "time_unit": "us"}})", name,
          time * (1 + 0.001 * (day % 3))));
    Write("run.json", fmt::format(R"({{"benchmarks": [{}]}})", fmt::join(rows, ",")));
    Strings words = {"import",    "run.json",
                     "--suite",   "s",
                     "--gpu",     "H100",
                     "--toolkit", day < 9 ? "12.4" : "13.0",
                     "--driver",  day < 4 ? "570.86" : "580.65",
                     "--date",    fmt::format("2026-03-{:02}", day)};
    words.insert(words.end(), more.begin(), more.end());
    return Warpwatch(words);
  }

  v1::ListRegressionsResponse Regressions(Strings filters = {}) {
    filters.insert(filters.begin(), {"regressions", "--format", "json"});
    return Warpwatch(filters).As<v1::ListRegressionsResponse>();
  }

  static std::map<std::string, double> Day(int day) {
    return {{"=both", day < 4 ? 100 : 120},
            {"again", day < 4   ? 50
                      : day < 9 ? 150
                                : 158},
            {"spike", day == 6 ? 30 : 10},
            {"steady", 7}};
  }
};

TEST_F(History, ImportsInAnyOrderAndAnyNumberOfTimesGiveEachRegressionOnce) {
  std::vector<int> days = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 4, 9, 1};
  std::ranges::shuffle(days, std::mt19937(3));
  for (const int day : days) ASSERT_EQ(Import(day, Day(day)).status, 0);
  EXPECT_THAT(Import(2, Day(2)).out, HasSubstr("in the history already"));
  const auto found = Regressions();
  ASSERT_EQ(found.regressions_size(), 2) << found.DebugString();
  EXPECT_EQ(
      Shell(
          "warpwatch regressions --format json | jq -c '.regressions[] | [.first_seen, .confirmed, "
          "(.kernels[] | .name, (.ratio * 100 | round)), (.changed[] | .what, .from, .to)]'")
          .out,
      R"(["2026-03-09T00:00:00Z",false,"again",105,"toolkit","12.4","13.0"])"
      "\n"
      R"(["2026-03-04T00:00:00Z",false,"again",300,"=both",120,"driver","570.86","580.65"])"
      "\n");
  for (const Strings& filter : std::vector<Strings>{{"--since", "2026-03-05"},
                                                    {"--until", "2026-03-04"},
                                                    {"--kernel", "BOTH"},
                                                    {"--toolkit", "13"},
                                                    {"--min-size", "50%"}})
    EXPECT_EQ(Regressions(filter).regressions_size(), 1) << filter[0];
  for (const Strings& filter : std::vector<Strings>{{"--gpu", "A100"},
                                                    {"--kernel", "'; --"},
                                                    {"--kernel", "%"},
                                                    {"--state", "fixed"},
                                                    {"--driver", "58"}})
    EXPECT_THAT(Regressions(filter).regressions(), IsEmpty()) << filter[0];

  EXPECT_EQ(Warpwatch({"history", "s", "--kernel", "again", "--format", "json"})
                .As<v1::GetHistoryResponse>()
                .series(0)
                .points_size(),
            11);
  EXPECT_THAT(Warpwatch({"history", "s", "--kernel", "again"}).out,
              HasSubstr("A  2026-03-04  driver 570.86 → 580.65"));
  EXPECT_THAT(Warpwatch({"history", "s", "--format", "csv"}).out, HasSubstr(",'=both,"));
  EXPECT_THAT(Warpwatch({"impact", "12.4", "13.0"}).out, testing::ContainsRegex("slower +again"));
  EXPECT_THAT(Warpwatch({"compare", "s", "2026-03-02", "2026-03-06"}).out, HasSubstr("3 slower"));
  EXPECT_EQ(Warpwatch({"history", "t"}).status, 2);
  EXPECT_THAT(Warpwatch({"regressions", "--suite", "t"}).err, HasSubstr("did you mean \"s\"?"));
}

TEST_F(History, TriageLastsThroughImportsAndRecoveryClosesARegression) {
  for (int day = 1; day <= 5; ++day) Import(day, {{"k", day < 4 ? 100 : 120}});
  ASSERT_EQ(Warpwatch({"triage", "1", "ack", "--note", "it's '--known'"}).status, 0);
  Import(6, {{"k", 120}});
  Import(7, {{"k", 100}});
  EXPECT_EQ(Regressions().regressions(0).state(), v1::REGRESSION_STATE_ACKNOWLEDGED);
  Import(8, {{"k", 100}});
  EXPECT_EQ(Regressions().regressions(0).state(), v1::REGRESSION_STATE_FIXED);
  EXPECT_THAT(Warpwatch({"regressions", "1"}).out,
              AllOf(HasSubstr("it's '--known'"), HasSubstr("It recovered on 2026-03-07")));
  EXPECT_THAT(Import(8, {{"k", 100}}, {"--remove"}).out, HasSubstr("Removed 1 result"));
  EXPECT_EQ(Regressions().regressions(0).state(), v1::REGRESSION_STATE_ACKNOWLEDGED);
  EXPECT_EQ(Warpwatch({"triage", "2", "fixed"}).status, 2);
}

TEST_F(History, AnEarlierResultMovesARegressionAndKeepsItsTriage) {
  for (const int day : {1, 2, 3, 11, 12, 13}) Import(day, {{"k", day < 9 ? 100 : 120}});
  ASSERT_EQ(Warpwatch({"triage", "1", "ignored"}).status, 0);
  Import(9, {{"k", 120}});
  EXPECT_EQ(Shell("warpwatch regressions --format json | jq -c '.regressions[] | [.regression, "
                  ".state, .first_seen]'")
                .out,
            R"(["1","REGRESSION_STATE_IGNORED","2026-03-09T00:00:00Z"])"
            "\n");
}

TEST_F(History, ImpactComparesEachLaneWithItself) {
  for (const int day : {1, 10}) {
    Import(day, {{"k", 100}}, {"--lane", "small"});
    Import(day + 1, {{"k", 200}}, {"--lane", "large"});
  }
  EXPECT_THAT(Warpwatch({"impact", "12.4", "13.0"}).out,
              HasSubstr("by stored results: 2 inconclusive."));
}

TEST_F(History, LanesAreLinesOfTheirOwnAndLogsTellOfResources) {
  for (int day = 1; day <= 6; ++day)
    Import(day, {{"k", day < 4 ? 100 : 150}}, {"--lane", day < 4 ? "old" : "new"});
  EXPECT_THAT(Regressions().regressions(), IsEmpty());
  for (const auto& [toolkit, date] :
       {std::pair("7.0", "2015-04-01"), std::pair("6.5", "2015-03-01")})
    Warpwatch({"import", SourceFile(fmt::format("tests/fixtures/logs/bt-{}.log", toolkit)),
               "--suite", "bt", "--toolkit", toolkit, "--date", date});
  EXPECT_THAT(Warpwatch({"regressions", "1"}).out,
              AllOf(HasSubstr("keeps more in local memory"), HasSubstr("(0 → 840 B)")));
}

class CompiledHistory : public History {
 protected:
  // Imports a log of one kernel for each of `archs`, of a day in March.
  void ImportLog(int day, const std::string& mangled, int stack_bytes, const Strings& archs,
                 const Strings& more = {}) {
    std::string log;
    for (const std::string& arch : archs) {
      log += fmt::format(
          "ptxas info    : Compiling entry function '{0}' for '{1}'\n"
          "ptxas info    : Function properties for {0}\n"
          "    {2} bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n"
          "ptxas info    : Used 32 registers\n",
          mangled, arch, stack_bytes);
    }
    Write("build.log", log);
    Strings words = {"import",    "build.log",
                     "--suite",   "s",
                     "--toolkit", fmt::format("12.{}", day),
                     "--date",    fmt::format("2026-03-{:02}", day)};
    words.insert(words.end(), more.begin(), more.end());
    const Printed printed = Warpwatch(words);
    ASSERT_EQ(printed.status, 0) << printed.err;
  }

  v1::GetHistoryResponse Series(const std::string& kernel = "") {
    return Warpwatch({"history", "s", "--kernel", kernel, "--format", "json"})
        .As<v1::GetHistoryResponse>();
  }
};

TEST_F(CompiledHistory, ASeriesContinuesThroughNewSignaturesAndArchSuffixesInAnyOrder) {
  ImportLog(2, "_Z1kl", 400, {"sm_90a"});
  ImportLog(1, "_Z1ki", 0, {"sm_90"});
  ImportLog(3, "_Z1kf", 400, {"sm_90a"});
  ImportLog(4, "_Z1kf", 400, {"sm_90a"});
  const auto found = Regressions();
  ASSERT_EQ(found.regressions_size(), 1);
  EXPECT_EQ(found.regressions(0).state(), v1::REGRESSION_STATE_OPEN);
  EXPECT_EQ(found.regressions(0).kernels(0).name(), "k(long)");
  for (const char* kernel : {"", "k(int)"}) {
    ASSERT_EQ(Series(kernel).series_size(), 1);
    EXPECT_EQ(Series(kernel).series(0).points_size(), 4);
  }
  EXPECT_THAT(Warpwatch({"history", "s"}).out, HasSubstr("signature k(long) → k(float)"));
  EXPECT_THAT(Warpwatch({"impact", "12.1", "12.4"}).out,
              HasSubstr("by stored results: 1 at risk."));
  const std::string token(Trim(Warpwatch({"token", "create", "ada", "--role", "viewer"}).out));
  EXPECT_THAT(Shell(fmt::format("curl --noproxy '*' -fsS -H 'Authorization: Bearer {}' {}/matrix",
                                token, Status().web_url()))
                  .out,
              AllOf(HasSubstr("1 row,"), HasSubstr("1 worse")));

  ImportLog(1, "_Z1ki", 0, {"sm_90"}, {"--remove"});
  EXPECT_THAT(Regressions({"--state", "open"}).regressions(), IsEmpty());
}

TEST_F(CompiledHistory, ArchsThatAreBuiltSideBySideStayApartAndOneWithoutACounterpartIsCounted) {
  ImportLog(1, "_Z1ki", 0, {"sm_90"});
  ImportLog(2, "_Z1ki", 0, {"sm_90", "sm_90a"});
  EXPECT_EQ(Series().series_size(), 2);
  EXPECT_THAT(Warpwatch({"impact", "12.1", "12.2", "--format", "markdown"}).out,
              HasSubstr("1 not measured (equal figures); not compared: 1 kernel that had stored "
                        "results on only one side"));
}

TEST_F(History, ABenchmarkThatFailsIsBrokenAndSkippedOnesTakeOneLine) {
  Import(1, {{"k", 100}, {"other", 5}});
  Write("failed.json", R"({"benchmarks": [{"name": "other", "real_time": 5, "time_unit": "us"},
      {"name": "k", "error_occurred": true, "error_message": "no memory"},
      {"name": "x", "skipped": true, "skip_message": "too large"},
      {"name": "y", "skipped": true, "skip_message": "too large"}]})");
  EXPECT_EQ(
      Shell("warpwatch import failed.json --suite s --gpu H100 --toolkit 12.6 --date 2026-03-02")
          .err,
      "failed.json: x is left out, since it was skipped: too large. So are 1 more.\n");
  EXPECT_THAT(Warpwatch({"impact", "12.4", "12.6"}).out,
              AllOf(HasSubstr("1 broken"), HasSubstr("no memory")));
  EXPECT_THAT(Warpwatch({"regressions", "1"}).out,
              AllOf(HasSubstr("k is broken"), HasSubstr("no memory")));
  Import(3, {{"k", 100}, {"other", 5}});
  EXPECT_EQ(Regressions().regressions(0).closure(), v1::CLOSURE_RECOVERED);
}

TEST_F(History, ABadFileAmongGoodOnesImportsNothing) {
  Write("cut.json", R"({"benchmarks": [{"name)");
  EXPECT_THAT(Import(1, {{"k", 1}}, {"cut.json"}).err, HasSubstr("cut.json: it is not JSON"));
  EXPECT_THAT(Warpwatch({"history", "s"}).err, HasSubstr("there is no history yet"));
}

}  // namespace

}  // namespace warpwatch
