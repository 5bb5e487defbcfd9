// Running the corpus needs a GPU, but compiling it does not.

#include "lib/codegen/compiled_file.h"
#include "lib/files/locations.h"
#include "lib/process/process.h"
#include "lib/suite/local_suite.h"
#include "tests/support/test_farm.h"

namespace warpwatch {
namespace {

// The toolkit must have the headers of every library that the manifest names. Nothing is linked.
TEST(Corpus, EveryBuildCompilesWithTheFlagsOfItsManifest) {
  const LocalSuite corpus = Must(LoadSuite(CorpusFolder(), {}));
  ASSERT_THAT(corpus.suite.builds(), Not(IsEmpty()));
  const ScratchFolder scratch = FolderWith();
  const fs::path object = scratch.path() / "benchmark.o";
  const Strings nvcc = {TestToolkit("13.0") / "bin/nvcc", "-ccbin", TestHostCompiler()};

  for (const v1::Build& build : corpus.suite.builds()) {
    SCOPED_TRACE(build.name());
    EXPECT_THAT(build.sources(), Not(IsEmpty())) << "this test cannot run a build's own command";
    int kernels = 0;
    for (const std::string& source : build.sources()) {
      Strings arguments = nvcc;
      arguments.insert(arguments.end(), build.flags().begin(), build.flags().end());
      arguments.insert(arguments.end(), {"-arch=sm_90", "-c", source, "-o", object});
      const auto output = OutputOf({.arguments = arguments, .folder = corpus.folder});
      EXPECT_EQ(ErrorOf(output), "");
      if (!output.ok()) continue;
      // A source that has only host code has no kernels to read.
      const auto compiled = ReadCompiledFile(Must(ReadFile(object)));
      if (compiled.ok()) kernels += compiled->at("sm_90").kernels_size();
    }
    // The driver compiles the kernels that time it.
    EXPECT_EQ(kernels == 0, build.name() == "driver_costs");
  }
}

}  // namespace
}  // namespace warpwatch
