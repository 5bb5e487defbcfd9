#include "tests/support/test_farm.h"

namespace warpwatch {
namespace {

using Web = FarmTest;

TEST_F(Web, ThePagesWorkInABrowserAndNamesStayText) {
  const std::string hostile = "<script>window.ran=1</script><img src=x onerror=window.ran=1>";
  for (int day = 1; day <= 6; ++day) {
    Write(
        "run.json",
        fmt::format(
            R"({{"benchmarks": [{{"name": "{}", "real_time": {}}}, {{"name": "steady", "real_time": 5000}}]}})",
            hostile, day < 4 ? 10000 : 12000));
    Warpwatch({"import", "run.json", "--suite", "s", "--gpu", "H100", "--toolkit",
               day < 4 ? "12.4" : "12.6", "--date", fmt::format("2026-03-0{}", day)});
  }
  Write("gpu/busy", "");
  AddGpuWorker("gpu");
  Write("s/paths.cu", Must(ReadFile(kPaths)));
  Write("s/warpwatch.toml",
        fmt::format("[[build]]\nname = 'paths'\nsources = 'paths.cu'\n[[benchmark]]\nname = "
                    "'paths'\ncommand = 'echo \"{}\"; ./paths'",
                    hostile));
  EXPECT_THAT(
      Warpwatch({"submit", "s", "--toolkit", "12.6", "--flags", "", "--flags=-DSLOW", "--detach"})
          .err,
      HasSubstr(Status().web_url() + "/jobs/1"));

  const Printed driven =
      Shell("node " + SourceFile("") + "tests/web/pages.js \"$(warpwatch open --print)\"");
  EXPECT_EQ(driven.status, 0) << driven.err;
  EXPECT_THAT(Warpwatch({"regressions", "1"}).out,
              AllOf(HasSubstr("acknowledged"), HasSubstr("seen & <script>")));
}

TEST_F(Web, EmptyPagesSayWhatFillsThemAndTheirAddressOutlastsARestart) {
  const std::string token(Trim(Warpwatch({"token", "create", "monitor", "--role", "viewer"}).out));
  const std::string url = Status().web_url();
  Warpwatch({"down"});
  Warpwatch({"up"});
  const auto get = [&](const std::string& path) {
    return Shell(fmt::format("curl --noproxy '*' -fsS -H 'Authorization: Bearer {}' {}{}", token,
                             url, path))
        .out;
  };
  for (const char* path : {"/", "/matrix", "/regressions", "/kernels", "/jobs"})
    EXPECT_THAT(get(path), HasSubstr("<code>warpwatch ")) << path;
  EXPECT_THAT(get("/metrics"),
              HasSubstr("# TYPE warpwatch_workers gauge\nwarpwatch_workers{state=\"online\"} 1\n"));
}

TEST_F(Web, TheMatrixClaimsOnlyWhatItComparedAndANoteKeepsTheState) {
  const auto import = [&](const char* suite, const char* benchmark, const char* toolkit, int day,
                          int time) {
    Write("run.json", fmt::format(R"({{"benchmarks": [{{"name": "k", "real_time": {}}}]}})", time));
    Warpwatch({"import", "run.json", "--suite", suite, "--benchmark", benchmark, "--gpu", "H100",
               "--toolkit", toolkit, "--date", fmt::format("2026-03-0{}", day)});
  };
  const std::string token(Trim(Warpwatch({"token", "create", "ada", "--role", "submitter"}).out));
  const std::string curl = fmt::format("curl --noproxy '*' -fsS -H 'Authorization: Bearer {}' {}",
                                       token, Status().web_url());
  import("noisy", "a", "12.4", 1, 10000);
  import("noisy", "a", "12.6", 2, 10050);
  import("noisy", "b", "12.6", 2, 10000);
  Write("run.json", R"({"benchmarks": [{"name": "renamed", "real_time": 10000}]})");
  Warpwatch({"import", "run.json", "--suite", "noisy", "--benchmark", "a", "--gpu", "H100",
             "--toolkit", "12.8", "--date", "2026-03-03"});
  EXPECT_THAT(
      Shell(curl + "/matrix?suite=noisy").out,
      AllOf(HasSubstr(">undecided<"), HasSubstr(">not compared<"),
            testing::Not(HasSubstr("nothing worse")), HasSubstr("1 benchmark not compared")));

  for (int day = 1; day <= 6; ++day) import("s", "a", "12.4", day, day < 4 ? 10000 : 12000);
  Warpwatch({"triage", "1", "ignored"});
  Shell(curl + "/regressions/1/triage -d 'shown=open&state=open&note=late'");
  EXPECT_THAT(Warpwatch({"regressions", "1"}).out, HasSubstr("late"));
  EXPECT_THAT(Warpwatch({"regressions", "--state", "ignored"}).out, HasSubstr("+20.0%"));
}

TEST_F(Web, CompletionAndTheManualKnowEveryCommand) {
  EXPECT_EQ(Shell(R"(source <(warpwatch completion bash)
      try() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _warpwatch; echo "${COMPREPLY[*]}"; }
      try warpwatch sw; try warpwatch --server x sweep re; try warpwatch sweep add s --ti)")
                .out,
            "sweep\nresume remove\n--time-zone\n");
  EXPECT_THAT(Warpwatch({"manual"}).out,
              AllOf(HasSubstr("warpwatch sweep add"), HasSubstr("\\-\\-time\\-zone ZONE")));
}

}  // namespace

}  // namespace warpwatch
