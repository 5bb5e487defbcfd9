#include "worker/build/leftovers.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

TEST(Leftovers, AreTheOutputsThatHoldNoSources) {
  v1::Tree snapshot;
  for (const char* path : {"app", "bin/app", "build/CMakeCache.txt", "build/config.h", "src/a.cu",
                           "src/app", "in-tree/CMakeCache.txt", "in-tree/CMakeLists.txt", "run.sh"})
    snapshot.add_files()->set_path(path);
  const auto build =
      Proto<v1::Build>("outputs: ['app', 'bin', 'build', 'src', 'in-tree', 'run.sh']");
  EXPECT_THAT(LeftOverOutputs(build, snapshot), ElementsAre("app", "bin", "build"));
}

}  // namespace
}  // namespace warpwatch
