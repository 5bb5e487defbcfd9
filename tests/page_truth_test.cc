// What the pages say, as a browser shows it, is true and is what the other outputs say.
#include <re2/re2.h>

#include "lib/history/series_kind.h"
#include "lib/report/regressions.h"
#include "server/store/webhooks.h"
#include "tests/support/given_history.h"
#include "tests/support/modelled_gpu.h"
#include "tests/support/test_rig.h"
#include "warpwatch/v1/admin_service.pb.h"

namespace warpwatch {
namespace {

using testing::ContainsRegex;

const std::string kNewToolkit = "toolkit: '12.6.85' variant: 1 track { lane: '12.6' }";

class PageTruth : public RigTest {
 protected:
  // See tests/web/read.js. The result is keyed by path.
  std::map<std::string, std::string> Read(const Strings& paths) const {
    const Printed printed =
        Shell(fmt::format("node {} \"$(warpwatch open --print)\" {}",
                          ShellJoin({SourceFile("tests/web/read.js")}), ShellJoin(paths)));
    if (printed.status != 0) throw std::runtime_error(printed.err);
    const Strings texts = Split(printed.out, "\f");
    std::map<std::string, std::string> pages;
    for (std::size_t i = 0; i < paths.size(); ++i) pages[paths[i]] = texts.at(i);
    return pages;
  }

  // Both lanes of a sweep, in which each kernel takes 1 ms with the old toolkit. `more` is text for
  // both entries, and `candidate` for the second.
  static std::vector<v1::Reading> Lanes(const std::string& more,
                                        std::map<std::string, double> times,
                                        const std::string& candidate = "") {
    v1::Reading second = ReadingWith(kNewToolkit, times);
    for (auto& [name, time] : times) time = 1e-3;
    v1::Reading first = ReadingWith(more, times);
    second.mutable_entry()->MergeFrom(Proto<v1::Entry>(more));
    second.mutable_entry()->MergeFrom(Proto<v1::Entry>(candidate));
    return {first, second};
  }

  // A Google Benchmark file with one benchmark, and 20 repetitions.
  void Import(const std::string& result, const std::string& options, const char* name = "k") const {
    const Strings runs(20, fmt::format(R"({{"name": "{}", "time_unit": "us", {}}})", name, result));
    Write("run.json", fmt::format(R"({{"benchmarks": [{}]}})", fmt::join(runs, ",")));
    ASSERT_EQ(Shell("warpwatch import run.json --gpu H100 " + options).status, 0);
  }

  static std::string Flat(std::string text) {
    RE2::GlobalReplace(&text, R"(\s+)", " ");
    return text;
  }

  // Two sweeps, two GPU models, two drivers, overloads, a rate and a broken build.
  void FillManySidedFarm() {
    for (int age = 8; age > 0; --age) {
      const double slower = age > 4 ? 1e-3 : 1.5e-3;
      std::vector<v1::Reading> night = Lanes("", {{"k(int)", 1e-3}, {"k(float)", slower}});
      for (v1::Reading& reading : night) {
        v1::NamedFigures& rate = *reading.add_rows() = Proto<v1::NamedFigures>(
            "name: 'rate' method: 'metric' unit: 'GB/s' higher_is_better: true figures { value: "
            "100 error: 0.001 }");
        if (&reading == &night[1] && age <= 4) rate.mutable_figures()->set_value(60);
      }
      std::ranges::copy(Lanes("track { gpu: 'NVIDIA H100' }", {{"k(int)", 0.9e-3}}),
                        std::back_inserter(night));
      std::vector<v1::Reading> crash = Lanes("track { benchmark: 'crash' }", {{"c", 1e-3}});
      crash[1].clear_rows();
      crash[1].mutable_entry()->set_broken("its build failed");
      for (v1::Reading& reading : crash) {
        v1::NamedFigures& total = *reading.add_rows() =
            Proto<v1::NamedFigures>("method: 'total' unit: 's'");
        total.set_name(kTotalName);
        night.push_back(reading);
      }
      RunNight(rig_.database(), night, age * absl::Hours(24));
      night.clear();
      for (const char* driver : {"580", "595"}) {
        const double time = std::string(driver) == "580" ? slower : 1e-3;
        for (v1::Reading& reading :
             Lanes(fmt::format("driver: '{}.1' track {{ sweep: 'drivers' }}", driver),
                   {{"k(int)", time}})) {
          *reading.mutable_entry()->mutable_track()->mutable_lane() +=
              fmt::format(" driver {}", driver);
          night.push_back(reading);
        }
      }
      RunNight(rig_.database(), night, age * absl::Hours(24));
    }
  }
};

TEST_F(PageTruth, OnAManySidedFarmPagesTerminalCsvAndWebhooksAgree) {
  // Nothing listens there, so the messages stay in the database.
  Must(InsertWebhook(rig_.database(),
                     Proto<v1::Webhook>(fmt::format("url: 'http://127.0.0.1:{}/'", FreePort())),
                     "secret"));
  FillManySidedFarm();
  const std::string compare = "/compare?suite=s&from=toolkit%3D12.4.131&to=toolkit%3D12.6.85";
  auto pages = Read({"/", "/matrix", compare, "/matrix?sweep=drivers&driver=595",
                     "/matrix?columns=lanes&sweep=drivers", "/regressions", "/regressions/1",
                     "/kernels", "/kernels?kernel=crash", "/series/1?since=5d", "/series/4"});
  const std::string headline = "1 broken, 3 slower, 1 faster, 2 same";
  EXPECT_THAT(pages["/matrix"],
              HasSubstr("TILE bad " + compare + " 12.6.85 4 worse " + headline + "\n"));
  EXPECT_THAT(pages[compare], HasSubstr("\n" + headline + "\n"));
  EXPECT_THAT(Flat(Warpwatch({"impact", "12.4", "12.6"}).out),
              HasSubstr("results: " + headline + "."));
  EXPECT_THAT(pages["/matrix?sweep=drivers&driver=595"],
              ContainsRegex("TILE good .* nothing worse 1 same\n"));

  const std::string csv = Warpwatch({"impact", "12.4", "12.6", "--format", "csv"}).out;
  for (const auto& [words, count] :
       {std::pair(",broken,", 1), {",slower,", 3}, {",faster,", 1}, {",same,", 2}}) {
    const auto has_words = [&, words = words](const std::string& line) {
      return line.find(words) != std::string::npos;
    };
    EXPECT_EQ(std::ranges::count_if(Split(csv, "\n"), has_words), count) << csv;
  }
  for (const std::string& text :
       {pages["/matrix"], pages[compare], pages["/regressions/1"],
        Warpwatch({"impact", "12.4", "12.6"}).out, Warpwatch({"regressions", "1"}).out})
    EXPECT_THAT(text, AllOf(HasSubstr("-40.0%"), HasSubstr("+50.0%"), Not(HasSubstr("66.7"))));
  EXPECT_THAT(pages["/matrix"],
              AllOf(HasSubstr("k(float)"), HasSubstr("sweep drivers · lane 12.4 driver 580")));
  EXPECT_THAT(pages["/kernels"],
              AllOf(HasSubstr("k(float)"), HasSubstr("12.6 driver 595 (sweep drivers)")));
  EXPECT_THAT(pages["/kernels?kernel=crash"], HasSubstr("broken"));

  const auto regressions = Json<v1::ListRegressionsResponse>({"regressions"});
  ASSERT_THAT(regressions.regressions(), Not(IsEmpty()));
  for (const v1::Regression& regression : regressions.regressions()) {
    const std::string number = std::to_string(regression.regression());
    for (const std::string& text :
         {pages["/"], pages["/regressions"], Flat(Warpwatch({"regressions", number}).out)})
      EXPECT_THAT(text, HasSubstr(Headline(regression)));
    EXPECT_THAT(
        rig_.Text("SELECT body FROM deliveries WHERE subject = $1", {"regression-" + number}),
        HasSubstr(regression.announcement()));
    EXPECT_THAT(Headline(regression),
                testing::StartsWith(Split(regression.announcement(), ",;").at(0)));
  }
}

TEST_F(PageTruth, ATileIsGreenOnlyForRecentTimesOfLikeWithLike) {
  for (const char* lane : {"small", "large"}) {
    Import(R"("real_time": 100)",
           fmt::format("--suite lanes --lane {} --toolkit 12.4 --date 2d", lane));
    Import(lane == std::string("small") ? R"("real_time": 150)" : R"("real_time": 100)",
           fmt::format("--suite lanes --lane {} --toolkit 12.6 --date 1d", lane));
  }
  for (const char* suite : {"equal", "failed", "drivers"})
    Import(R"("real_time": 100)",
           fmt::format("--suite {} --toolkit 12.4 --driver 550 --date 9d", suite));
  Import(R"("real_time": 100)", "--suite equal --toolkit 12.6 --date 8d");
  Import(R"("real_time": 100)", "--suite equal --toolkit 12.6.3 --date 90d");
  Import(R"("error_occurred": true, "error_message": "no memory")",
         "--suite failed --toolkit 12.6 --date 1d");
  Import(R"("real_time": 100)", "--suite drivers --toolkit 12.6 --driver 580 --date 1d");
  for (const auto& [toolkit, result] :
       {std::pair("12.4", R"("real_time": 100)"), {"12.6", R"("real_time": 200)"}}) {
    const std::string options = fmt::format("--toolkit {} --suite ", toolkit);
    Import(result, options + "programs --date 2d", "fft");
    Import(R"("real_time": 100)", options + "programs --date 1d", "gemm");
    Import(result, options + "both --driver 550 --date 2d");
    Import(R"("real_time": 100)", options + "both --driver 580 --date 1d");
  }
  Import(R"("real_time": 100)", "--suite unlike --lane a --driver 550 --date 1d");
  Import(R"("real_time": 100)", "--suite unlike --lane b --driver 580 --date 1d");
  std::vector<v1::Reading> compiled = Lanes("track { suite: 'compiled' }", {{"k", 1}});
  for (v1::Reading& reading : compiled) reading.mutable_rows(0)->mutable_figures()->clear_value();
  RunNight(rig_.database(), compiled);

  const std::map<std::string, std::string> expected = {
      {"/matrix?suite=lanes", "TILE bad .* 1 worse 1 slower, 1 same"},
      {"/matrix?suite=programs",
       "TILE warn .* partly compared .*1 kernel that only earlier imports have"},
      {"/matrix?suite=both", "TILE bad .* 1 worse 1 slower, 1 same"},
      {"/matrix?suite=unlike", "TILE warn .* the driver differs too 1 same"},
      {"/matrix?suite=failed", "TILE bad .* 1 worse 1 broken"},
      {"/matrix?suite=drivers", "TILE warn .* the driver differs too 1 same"},
      {"/matrix?suite=equal",
       "TILE good .* 12.6 nothing worse 1 same\nTILE warn .* 12.6.3 .* 90 days old"},
      {"/matrix?suite=compiled", "TILE warn .* compiled only"},
      {"/matrix?suite=compiled&base=12.6", "From 12.6.85 to"},
      {"/matrix?suite=equal&base=11", "Show\n+\"11\" cannot be the base"},
      {"/matrix?suite=equals", "Show\n+Suite \"equals\" has no history"},
      {"/matrix?suite=equal&gpu=A100", "Show\n+No stored result has the GPU \"A100\""},
      {"/compare?suite=equal&from=7d&to=now", "Show\n+Both sides are the same results"},
      {"/compare?suite=failed&from=12.4&to=12.6", "it failed: no memory"},
      {"/regressions?since=soon", "Show\n+.*soon"},
      {"/series/1?since=soon", "Show\n+.*soon"}};
  Strings paths;
  for (const auto& [path, pattern] : expected) paths.push_back(path);
  for (const auto& [path, text] : Read(paths))
    EXPECT_THAT(text, ContainsRegex(expected.at(path))) << path;
}

TEST_F(PageTruth, TheOverviewAndASeriesSayWhatBecameOfNightsAndRegressions) {
  AddWorker("w");
  WriteSuite("true");
  ASSERT_EQ(Shell("warpwatch sweep add s --base 12.6 && warpwatch sweep pause s").status, 0);
  const auto night = [&](int age, const std::map<std::string, double>& times) {
    RunNight(rig_.database(), {ReadingWith("", times)}, absl::Hours(24 * age));
  };
  for (int age = 24; age > 18; --age) night(age, {{"a", 1}, {"b", 1}, {"c", 1}});
  for (int age = 18; age > 14; --age) night(age, {{"a", 3}, {"b", 2}, {"c", 1.2}});
  for (int age = 14; age >= 11; --age) night(age, {{"a", 1}, {"renamed", 2}, {"c", 1.2}});
  auto pages = Read({"/", "/regressions/1"});
  EXPECT_THAT(pages["/"],
              AllOf(ContainsRegex("TILE warn #nights .* up to 11 days ago; a sweep is paused"),
                    HasSubstr("1: c is 20.0% slower")));
  EXPECT_THAT(pages["/regressions/1"],
              AllOf(ContainsRegex("\na\t[^\n]*recovered"), ContainsRegex("\nb\t[^\n]*gone"),
                    HasSubstr("lost per run 2.00 s")));
  Warpwatch({"triage", "1", "fixed"});
  EXPECT_THAT(Read({"/series/3"})["/series/3"], HasSubstr("marked as fixed, unproven"));
  night(0, {{"a", 1}, {"renamed", 2}, {"c", 1.2}});
  pages = Read({"/", "/series/3"});
  EXPECT_THAT(pages["/"], HasSubstr("regression 1 reopened"));
  EXPECT_THAT(pages["/series/3"], HasSubstr("ongoing"));
}

TEST_F(PageTruth, JobsShowABrokenBuildFirstAndInvestigationsTheirTrueState) {
  AddWorker("w");
  Write("s/good.cu", "__global__ void k() {}");
  Write("s/bad.cu", "#ifndef FINE\noops\n#endif\n__global__ void k() {}");
  Write(
      "s/warpwatch.toml",
      "[[build]]\nname = 'good'\nsources = 'good.cu'\n[[build]]\nname = 'bad'\nsources = 'bad.cu'");
  for (const char* flags : {"", "--flags= --flags=-DFINE", "--flags= --flags=-DOTHER"})
    Shell(fmt::format("warpwatch submit s --toolkit 12.6 --no-run {}", flags));
  Write("k.cu", "__global__ void k(float* x) " + BodyWithRegisters("40") + ModelledMain("k"));
  ASSERT_EQ(
      Shell("warpwatch submit k.cu --toolkit 12.6 --flags=-maxrregcount=32 --flags=-O3").status, 1);
  Shell("warpwatch worker drain w; timeout 2 warpwatch explain 4 2>said");
  EXPECT_THAT(Shell("cat said").out, HasSubstr("Investigation 1: " + web_ + "/investigations/1"));

  auto pages = Read({"/jobs/1", "/jobs/2", "/jobs/3", "/jobs/4", "/jobs/5", "/jobs?show=all",
                     "/investigations/1", "/workers"});
  const std::string button = "Find the cause and a workaround";
  for (const char* path : {"/jobs/1", "/jobs/2", "/jobs/3"})
    EXPECT_THAT(pages[path], AllOf(ContainsRegex("\n[12] broken.*\nbad: .*oops.*\ngood: "),
                                   Not(HasSubstr(button))));
  EXPECT_THAT(Warpwatch({"show", "1", "--format", "html"}).out,
              ContainsRegex("1 broken.*<details class=\"card\" open><summary><h2>bad"));
  EXPECT_THAT(pages["/jobs?show=all"],
              AllOf(HasSubstr("job 5\tstuck"), HasSubstr("job 4\tfinished\t1 slower"),
                    HasSubstr("job 1\tfinished\t1 broken")));
  EXPECT_THAT(pages["/investigations/1"], ContainsRegex("is stuck: .*drained"));
  EXPECT_THAT(pages["/jobs/5"], HasSubstr("a step of investigation 1"));
  EXPECT_THAT(pages["/jobs/4"], AllOf(HasSubstr("replay\tidentical"), Not(HasSubstr(button))));

  Shell("warpwatch cancel 4; warpwatch worker resume w; warpwatch bundle 4 --kernel k -o b.zip");
  pages = Read({"/jobs/4", "/investigations/1"});
  EXPECT_THAT(pages["/investigations/1"], HasSubstr("was cancelled before"));
  EXPECT_THAT(pages["/jobs/4"], AllOf(HasSubstr("Investigation 2 finished"), HasSubstr(button)));
}

TEST_F(PageTruth, AKernelsPageHasTheLaunchesOfBothSides) {
  AddWorker("w");
  const auto launches = [](int grid, int count) {
    return fmt::format(
        "kernel\t_Z1kv\t{}\t1\t1\t256\t1\t1\t0\t16\t0\t{}\t{}\t9000\t9000\t9000\t9000\t9000\n",
        grid, count, 9000 * count);
  };
  Write("few/1.trace", "begin\n" + launches(1, 20) + "end\t0\n");
  Write("many/1.trace", "begin\n" + launches(1, 40) + launches(2, 7) + "end\t0\n");
  Write("k.cu", fmt::format(R"(#include <cstdio>
      __global__ void k() {{}}
      int main() {{ std::printf("recording {}/%s", MANY ? "many" : "few"); }})",
                            folder_.path().string()));
  Shell("warpwatch submit k.cu --toolkit 12.6 --flags=-DMANY=0 --flags=-DMANY=1 --rounds 2");
  const std::string page =
      "/jobs/1/"
      "kernel?benchmark=k&gpu=NVIDIA+H200&arch=sm_90&base=-DMANY%3D0&candidate=-DMANY%3D1&name=k()";
  for (const std::string& text :
       {Read({page})[page], Warpwatch({"show", "1", "--kernel", "k"}).out})
    EXPECT_THAT(
        text, AllOf(HasSubstr("20 → 40"), ContainsRegex("grid 2, block 256\\s+(added\\s+)?7\\s")));
}

TEST_F(PageTruth, APageThatIsNoLongerCurrentSaysSoAndLosesNoNote) {
  for (int age = 9; age > 2; --age)
    Import(age > 5 ? R"("real_time": 100)" : R"("real_time": 120)",
           fmt::format("--suite s --date {}d", age));
  Import(R"("real_time": 100)", "--suite s --date 2d");
  Write("recover", "warpwatch import run.json --gpu H100 --suite s --date 1d");
  environment_["SERVER_PID"] = std::to_string(rig_.PidOf("one"));
  const Printed driven = Shell(fmt::format(
      R"sh(node {} "$(WARPWATCH_TOKEN=$(warpwatch token create ada --role submitter) warpwatch open --print)")sh",
      ShellJoin({SourceFile("tests/web/stale.js")})));
  EXPECT_EQ(driven.status, 0) << driven.err;
}

}  // namespace
}  // namespace warpwatch
