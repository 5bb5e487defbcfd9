#include "lib/codegen/warnings.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

v1::Warnings WarningsIn(std::string_view log) {
  v1::Warnings warnings;
  AddWarnings(log, warnings);
  return warnings;
}

TEST(Warnings, OneThatOnlyMovedIsNotNew) {
  const v1::Warnings base = WarningsIn(
      "k.cu(3): warning #177-D: variable \"x\" was declared but never referenced\r\n"
      "/opt/12.4/include/a.h:10:2: warning: 'f' is deprecated, see /opt/12.4/doc\n");
  const v1::Warnings candidate = WarningsIn(
      "k.cu(9): warning #177-D: variable \"x\" was declared but never referenced\n"
      "/opt/13.0/include/a.h:12:2: warning: 'f' is deprecated, see /opt/13.0/doc\n"
      "nvcc warning : Support for offline compilation for architectures prior to 75 will be "
      "removed\n"
      "/src/k.cu:7:1: warning: 'g' is deprecated\n/src/k.cu:8:1: warning: 'g' is deprecated\n"
      "ptxas warning : Registers are spilled to local memory in function 'k', 8 bytes spill "
      "stores\n"
      "nvcc -Werror all-warnings k.cu\nRemark: The warnings can be suppressed");
  EXPECT_THAT(NewWarnings(base, candidate), ElementsAre(HasSubstr("offline compilation"),
                                                        "k.cu:7:1: warning: 'g' is deprecated"));
  EXPECT_THAT(NewWarnings(candidate, base), IsEmpty());
}

}  // namespace
}  // namespace warpwatch
