#include "worker/build/shim.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

TEST(Shim, ReplacesTheArchAndHostCompilerWithThoseOfTheVariant) {
  const v1::CompilerCall call =
      ApplyVariant({"-c", "a.cu", "-gencode", "arch=compute_61,code=sm_61",
                    "--gpu-architecture=sm_70", "-ccbin", "icpx", "-Xcompiler", "-arch", "-O2"},
                   Proto<v1::BuildSpec>(R"(arch: "sm_90" flags: "-O3")"), "/usr/bin/g++");
  EXPECT_THAT(call.arguments(), ElementsAre("-c", "a.cu", "-Xcompiler", "-arch", "-O2", "-O3",
                                            "-arch=sm_90", "-ccbin=/usr/bin/g++"));
  EXPECT_THAT(call.replaced(), ElementsAre("-gencode arch=compute_61,code=sm_61",
                                           "--gpu-architecture=sm_70", "-ccbin icpx"));
}

TEST(Shim, KeepsLinkTimeOptimisationAndAnArchSpecificTarget) {
  const auto spec = Proto<v1::BuildSpec>(R"(arch: "sm_90")");
  const v1::CompilerCall call =
      ApplyVariant({"--generate-code=arch=compute_90a,code=[lto_90a]"}, spec, "g++");
  EXPECT_THAT(call.arguments(), ElementsAre("-dlto", "-arch=sm_90a", "-ccbin=g++"));
  EXPECT_THAT(call.replaced(), IsEmpty());
}

}  // namespace
}  // namespace warpwatch
