#include "lib/suite/manifest.h"

#include <map>

#include "lib/suite/no_build.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

const std::string kBuild = "[[build]]\nname = \"app\"\nsources = [\"src/a.cu\"]\n";
const std::string kBenchmark = kBuild + "[[benchmark]]\nname = \"b\"\n";

absl::StatusOr<v1::Suite> Parse(const std::string& text) {
  return ParseManifest(text, "/s/warpwatch.toml", {{"src/a.cu", ""}});
}

TEST(Manifest, ABenchmarkRunsItsBuildsProgramByDefault) {
  const v1::Suite suite = Must(Parse("threshold = \"2%\"\n" + kBenchmark));
  EXPECT_EQ(suite.name(), "s");
  EXPECT_EQ(suite.benchmarks(0).command(), "./app");
  EXPECT_EQ(suite.benchmarks(0).threshold(), 0.02);
}

TEST(Manifest, ABenchmarkMayHaveNoBuild) {
  const std::string script = "[[benchmark]]\nname = 'py'\ncommand = 'pytest'\n";
  const v1::Suite alone = Must(Parse(script));
  EXPECT_EQ(alone.benchmarks(0).build(), "");
  ASSERT_EQ(alone.builds_size(), 1);
  EXPECT_TRUE(IsNoBuild(alone.builds(0)));
  EXPECT_EQ(Must(Parse(kBuild + script)).benchmarks(0).build(), "app");
  const v1::Suite mixed = Must(Parse(kBenchmark + script + "build = false"));
  EXPECT_EQ(mixed.benchmarks(0).build(), "app");
  EXPECT_EQ(mixed.benchmarks(1).build(), "");
  EXPECT_EQ(mixed.builds_size(), 2);
}

TEST(Manifest, ABomAndCrlfChangeNothing) {
  const std::string clean = kBenchmark + "command = \"\"\"\n./app\n./app 2\"\"\"\n";
  std::string saved = "\xEF\xBB\xBF";
  for (const char c : clean) saved += c == '\n' ? "\r\n" : std::string(1, c);
  EXPECT_EQ(Must(Parse(saved)).DebugString(), Must(Parse(clean)).DebugString());
}

TEST(Manifest, QuickIsASwitchOrAWindow) {
  const auto read = [](const std::string& value) {
    return Must(Parse(kBenchmark + "quick = " + value)).benchmarks(0);
  };
  EXPECT_TRUE(read("true").has_quick());
  EXPECT_FALSE(read("false").has_quick());
  EXPECT_EQ(read("200").quick().last_launch(), 200U);
  EXPECT_EQ(read("'nvtx:step'").quick().nvtx_range(), "step");
  EXPECT_THAT(ErrorOf(Parse(kBenchmark + "quick = 'step'")), HasSubstr("must be nvtx:NAME"));
}

TEST(Manifest, ParametersExpandAndStayText) {
  const v1::Suite suite =
      Must(Parse(kBenchmark + "command = \"./app {n}\"\nparameters.n = [64, \"a; b\"]\n"));
  EXPECT_EQ(suite.benchmarks(0).name(), "b n=64");
  EXPECT_EQ(suite.benchmarks(1).command(), "./app 'a; b'");
}

TEST(Manifest, AnErrorGivesTheFileTheLineAndTheFix) {
  const std::map<std::string, std::string> mistakes = {
      {kBuild + "flgas = []", ":4: unknown key \"flgas\"; did you mean \"flags\"?"},
      {kBenchmark + "check.output_match = 'x'", ":6: unknown key \"output_match\"; did you mean"},
      {kBenchmark + "timeout = 5", ":6: timeout: \"5\" is not a length of time"},
      {kBenchmark + "threshold = 2", ":6: threshold must be a positive percentage"},
      {kBenchmark + "build = 'ap'", ":6: no build is named \"ap\"; did you mean build = \"app\"?"},
      {kBenchmark + "check.output_matches = '('", ":6: output_matches is not a regular expression"},
      {kBuild + "libraries = ['cuftt']", ":4: \"cuftt\" is not a library"},
      {kBenchmark + "command = './app {n}'",
       ":6: the command uses {n}, but there is no parameters.n"},
      {kBenchmark + "data = 'meshes/'", ":6: \"meshes\" does not exist"},
      {kBenchmark + "results = '../out.json'", ":6: \"../out.json\" is not a path inside"},
      {kBenchmark + "metrics.rate = { pattern = '(.*)', unit = 'GB/s' }",
       ":6: a metric that is not a time needs better"},
      {kBenchmark + "check.same_as_base.type = 'double'", ":6: type must be one of text, f16"},
      {kBuild + "command = 'make'", ":3: a build that has a command takes no sources"},
      {kBuild + kBuild, ":5: the name \"app\" is used twice"},
      {"[[build]]\nname = 'app'\nsources = ['a.cu']",
       ":3: \"a.cu\" is not among the suite's files"},
      {"[[build]]\nname = 'src'\nsources = ['src/a.cu']", ":2: the program would be ./src"},
      {"[build]\nname = 'app'", ":1: start each build with [[build]]"},
      {"[[benchmark]]\nname = 'b'", ":1: a benchmark needs a command, or else a [[build]]"},
      {"[[benchmark]]\nname = 'b'\nbuild = 'none'",
       ":3: no build is named \"none\"; did you mean build = false?"},
      {"name = 's'", ":1: a suite needs a [[build]] or a [[benchmark]]"},
      {"\nname = app", ":2: "},
      {std::string("\xFF\xFEn\0a\0", 6), ":1: this is not UTF-8"}};
  for (const auto& [text, message] : mistakes) {
    EXPECT_THAT(ErrorOf(Parse(text)), testing::StartsWith("/s/warpwatch.toml" + message));
  }
}

}  // namespace
}  // namespace warpwatch
