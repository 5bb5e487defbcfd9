// The host compiler as an axis, with real compilers.
#include "lib/text/version.h"
#include "lib/variants/axes.h"
#include "tests/support/test_farm.h"
#include "warpwatch/v1/history_service.pb.h"
#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {
namespace {

class HostCompilers : public FarmTest {
 protected:
  // The system's GCC, and the one before it, which scripts/test installs.
  const std::string old_ = std::to_string(__GNUC__ - 1);
  const std::string new_ = std::to_string(__GNUC__);
  const std::string both_ = old_ + "," + new_;
};

TEST_F(HostCompilers, AProjectsOwnCAndCxxAreBuiltWithEach) {
  Write("p/k.cu", "__global__ void k() {}");
  Write("p/which.c", "__GNUC__");
  Write("p/Makefile", R"(all:
	nvcc -cubin k.cu
	for compiler in $(CC) $(CXX) gcc g++ cc c++; do $$compiler -E -P -x c which.c; done | xargs echo used
)");
  Write("p/warpwatch.toml", "[[build]]\nname = 'p'\ncommand = 'make'\noutputs = 'k.cubin'");
  environment_["WARPWATCH_TOOLKITS"] = TestToolkit("13.0");
  const Submitted job = Submit({"p", "--toolkit", "13.0", "--host-compiler", both_});
  const v1::Comparison& comparison = job.Of("p", "gcc " + new_);
  ASSERT_EQ(comparison.differences_size(), 1);
  EXPECT_EQ(comparison.differences(0).what(), "host compiler");
  EXPECT_TRUE(VersionCovers(old_, GccVersion(comparison.base().host_compiler())));
  for (const std::string& major : {old_, new_})
    EXPECT_THAT(Warpwatch({"logs", "1"}).out,
                HasSubstr(fmt::format("used {0} {0} {0} {0} {0} {0}\n", major)));

  const Printed missing = Warpwatch({"submit", "p", "--host-compiler", "4"});
  EXPECT_EQ(missing.status, 2);
  EXPECT_THAT(missing.err, HasSubstr("no worker has a GCC 4"));
}

TEST_F(HostCompilers, ASweepFindsTheOneThatCostsAndExplainAndABundleNameIt) {
  Write("a.cu", fmt::format("constexpr int kUnroll = __GNUC__ < {} ? 8 : 1;", new_) + R"(
__global__ void reverse(float* out) {
  float block[8];
  #pragma unroll kUnroll
  for (int k = 0; k < 8; ++k) block[k] = out[threadIdx.x + k * 256];
  #pragma unroll kUnroll
  for (int k = 0; k < 8; ++k) out[threadIdx.x + k * 256] = block[7 - k];
})");
  environment_["WARPWATCH_TOOLKITS"] = TestToolkit("13.0");
  const Printed added = Warpwatch(
      {"sweep", "add", "a.cu", "--toolkit", "13.0", "--no-run", "--host-compiler", both_});
  EXPECT_THAT(added.out, HasSubstr(fmt::format("13.0 gcc {}, 13.0 gcc {}", old_, new_)));
  ASSERT_EQ(Warpwatch({"sweep", "run", "a"}).status, 0);
  const auto list =
      Warpwatch({"regressions", "--format", "json"}).As<v1::ListRegressionsResponse>();
  ASSERT_EQ(list.regressions_size(), 1);
  ASSERT_EQ(list.regressions(0).changed_size(), 1);
  EXPECT_EQ(list.regressions(0).changed(0).what(), "host compiler");

  const std::string rerun = std::to_string(list.regressions(0).job());
  const auto found =
      Warpwatch({"explain", rerun, "--format", "json"}).As<v1::GetInvestigationResponse>();
  EXPECT_EQ(found.kernels(0).axis(), "host compiler");
  EXPECT_THAT(found.kernels(0).summary(),
              AllOf(HasSubstr("reverse keeps more in local memory since gcc " + new_),
                    HasSubstr("the host compiler is responsible")));

  const Printed reproduced = Shell(fmt::format(
      "set -e; warpwatch bundle {0} -o b.tar.gz; tar xf b.tar.gz; grep BASE_HOST_COMPILER "
      "b/REPORT.md; "
      "BASE_HOST_COMPILER=g++-{1} CANDIDATE_HOST_COMPILER=g++-{2} b/reproduce.sh {3} {3}",
      rerun, old_, new_, TestToolkit("13.0").string()));
  EXPECT_THAT(reproduced.out, testing::ContainsRegex(
                                  "== base[^=]* 0 bytes stack.*== candidate[^=]* 32 bytes stack"))
      << reproduced.err;
}

}  // namespace
}  // namespace warpwatch
