#include "lib/suite/local_suite.h"

#include "lib/files/locations.h"
#include "lib/process/process.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

Strings PathsOf(const LocalSuite& suite) {
  Strings paths;
  for (const auto& file : suite.files) paths.push_back(file.first);
  return paths;
}

TEST(LocalSuite, ASingleFileBringsWhatItIncludesAndNothingElse) {
  const ScratchFolder folder =
      FolderWith({{"app/a.cu", "#include \"../lib/b.h\"\r\n# include <c.h>\n#include <cufft.h>\n"},
                  {"lib/b.h", "#include \"b.h\""},
                  {"third/c.h", ""},
                  {"app/notes.txt", ""}});
  const LocalSuite suite = Must(LoadSuite(
      folder.path() / "app/a.cu", {.flag_sets = {{"-I" + (folder.path() / "third").string()}}}));
  EXPECT_THAT(PathsOf(suite), ElementsAre("app/a.cu", "lib/b.h", "third/c.h"));
  EXPECT_THAT(suite.flag_sets[0], ElementsAre("-I", "third"));
  EXPECT_THAT(suite.suite.builds(0).optional_libraries(), ElementsAre("cufft"));
}

TEST(LocalSuite, EveryWayOfNamingALocalFileInTheFlagsSendsIt) {
  const ScratchFolder folder =
      FolderWith({{"real/src/a.cu", "#include \"../up.h\"\n#include <b.h>\n#include </opt/c.h>"},
                  {"real/up.h", ""},
                  {"two/b.h", ""},
                  {"one/x", ""},
                  {"pre.h", ""},
                  {"lib/libfoo.a", ""},
                  {"lib/libbar.a", ""}});
  const std::string at = folder.path();
  Must(MakeLink(at + "/real/src", at + "/link"));
  const LocalSuite suite = Must(LoadSuite(
      at + "/link/a.cu", {.flag_sets = {{"--include-path=" + at + "/one," + at + "/two", "-include",
                                         at + "/pre.h", "-L" + at + "/lib", "-lfoo"}}}));
  EXPECT_THAT(PathsOf(suite),
              ElementsAre("lib/libfoo.a", "pre.h", "real/src/a.cu", "real/up.h", "two/b.h"));
  EXPECT_EQ(ShellJoin(suite.flag_sets[0]),
            "--include-path one --include-path two -include pre.h -L lib -lfoo");
  EXPECT_THAT(suite.outside_paths, ElementsAre("/opt/c.h"));
}

TEST(LocalSuite, AFileNamedInTheArgumentsIsPartOfTheSnapshot) {
  const ScratchFolder folder = FolderWith({{"a.cu", ""}, {"mesh 1.bin", ""}});
  const LocalSuite suite =
      Must(LoadSuite(folder.path() / "a.cu",
                     {.arguments = {"--in=" + (folder.path() / "mesh 1.bin").string(), "$x"}}));
  EXPECT_EQ(suite.suite.benchmarks(0).command(), "./a '--in=inputs/1/mesh 1.bin' '$x'");
  EXPECT_THAT(PathsOf(suite), Contains("inputs/1/mesh 1.bin"));
}

TEST(LocalSuite, AScriptBringsWhatItImportsHoweverThatIsWritten) {
  const ScratchFolder folder = FolderWith(
      {{"-t.py",
        "\xEF\xBB\xBFimport os.path, a as x, \\\r\n  b\r\nimport torch; import c  # , unused\r\n"
        "try: from pkg.sub import (y,\n z)\ndef f():\n\timport fast, data, größe\n"},
       {"a.py", "import a, d\n# caf\xE9"},
       {"a.old.py", ""},
       {"b.py", ""},
       {"c.py", ""},
       {"d.py", ""},
       {"e.py", ""},
       {"größe.py", ""},
       {"unused.py", ""},
       {"fast.cpython-312-x86_64-linux-gnu.so", ""},
       {"data/huge.bin", ""},
       {"pkg/sub.py", "from . import unused\nfrom .unused import u\nfrom e import *"},
       {"pkg/kernel.cu", ""},
       {"pkg/.gitignore", "*.so\n*.log"},
       {"pkg/_C.so", ""},
       {"pkg/a.log", ""},
       {"pkg/__pycache__/sub.cpython-312.pyc", ""}});
  const LocalSuite suite = Must(LoadSuite(
      folder.path() / "-t.py", {.arguments = {"$x"}, .python = {.program = "/my env/bin/python"}}));
  EXPECT_THAT(PathsOf(suite),
              ElementsAre("-t.py", "a.py", "b.py", "c.py", "d.py", "e.py",
                          "fast.cpython-312-x86_64-linux-gnu.so", "größe.py", "pkg/.gitignore",
                          "pkg/_C.so", "pkg/kernel.cu", "pkg/sub.py"));
  EXPECT_EQ(suite.suite.benchmarks(0).command(),
            R"(PATH='/my env/bin':"$PATH" '/my env/bin/python' ./-t.py '$x')");
}

TEST(LocalSuite, AProgramDoesNotTakeTheNameOfAFolder) {
  const ScratchFolder folder = FolderWith({{"gemm.cu", "#include \"gemm/a.h\""}, {"gemm/a.h", ""}});
  EXPECT_EQ(Must(LoadSuite(folder.path() / "gemm.cu", {})).suite.benchmarks(0).command(),
            "./gemm.out");
}

TEST(LocalSuite, AFolderLeavesOutWhatGitIgnores) {
  const ScratchFolder folder =
      FolderWith({{"warpwatch.toml", "[[build]]\nname = 'a'\nsources = 'é.cu'"},
                  {"é.cu", ""},
                  {".gitignore", "*.o"},
                  {"a.o", ""}});
  const Strings outside_git = PathsOf(Must(LoadSuite(folder.path(), {})));
  EXPECT_THAT(outside_git, ElementsAre(".gitignore", "warpwatch.toml", "é.cu"));
  Must(OutputOf({{"git", "init", folder.path()}}));
  EXPECT_EQ(PathsOf(Must(LoadSuite(folder.path(), {}))), outside_git);
}

TEST(LocalSuite, EveryBenchmarkOfTheCorpusChecksItsOutput) {
  const v1::Suite corpus = Must(LoadSuite(CorpusFolder(), {})).suite;
  for (const v1::Build& build : corpus.builds())
    EXPECT_GT(std::ranges::count(corpus.benchmarks(), build.name(), &v1::Benchmark::build), 0);
  for (const v1::Benchmark& benchmark : corpus.benchmarks())
    EXPECT_EQ(benchmark.check().output_matches(), "PASS");
}

}  // namespace
}  // namespace warpwatch
