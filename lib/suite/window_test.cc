#include "lib/suite/window.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

std::string FieldsOf(const std::string& text) { return Must(ParseWindow(text)).ShortDebugString(); }

TEST(Window, IsARangeOfTheProgramOrOfItsLaunches) {
  EXPECT_EQ(FieldsOf(" NVTX: time step "), "nvtx_range: \"time step\"");
  EXPECT_EQ(FieldsOf("Profiler"), "profiler_range: true");
  EXPECT_EQ(FieldsOf("200"), "last_launch: 200");
  EXPECT_EQ(FieldsOf("1001-"), "first_launch: 1001");
  EXPECT_EQ(FieldsOf("1001 – 1200"), "first_launch: 1001 last_launch: 1200");
}

TEST(Window, AnythingElseIsRefused) {
  for (const char* text : {"", "0", "0-5", "9-3", "-3", "nvtx:", "step", "99999999999999999999"})
    EXPECT_THAT(ErrorOf(ParseWindow(text)), HasSubstr("must be nvtx:NAME")) << text;
}

}  // namespace
}  // namespace warpwatch
