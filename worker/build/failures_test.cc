#include "worker/build/failures.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

TEST(Failures, AMissingHeaderIsUnsupportedOnlyIfItIsOneThatTheToolkitShouldHaveAndLacks) {
  const ScratchFolder root = FolderWith({{"targets/x86_64-linux/include/cupti.h", ""}});
  auto toolkit = Proto<v1::Toolkit>("version: '12.6.85' libraries { name: 'cufft' }");
  toolkit.set_root(root.path());
  const auto why = [&](const std::string& header) {
    return WhyInputIsUnsupported(
        "a.cu:1:10: fatal error: " + header + ": No such file or directory", toolkit, "sm_90");
  };
  for (const std::string header : {"cuda_profiler_api.h", "nvtx3/nvToolsExt.h", "nvtx3/nvtx3.hpp"})
    EXPECT_THAT(why(header), HasSubstr("toolkit 12.6.85 lacks " + header));
  EXPECT_THAT(why("nppi_filtering_functions.h"), HasSubstr("--library npp`"));
  EXPECT_THAT(why("nvjpeg.h"), HasSubstr("--library nvjpeg`"));
  EXPECT_THAT(why("cufile.h"), HasSubstr("--library cufile`"));
  for (const std::string header : {"cupti.h", "cufft.h", "solver.h"}) EXPECT_EQ(why(header), "");
}

}  // namespace
}  // namespace warpwatch
