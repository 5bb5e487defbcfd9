#include "lib/suite/manifest_table.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

TEST(ManifestTable, AKeyWithEndlessDottedPartsIsRefusedWithItsLine) {
  for (const char* part : {".a", " . \"a\\\"b\"", ".'='"}) {
    std::string key = "a";
    for (int i = 0; i < 200'000; ++i) key += part;
    for (const std::string& line : {key + " = 1", "[" + key + "]", "t = {" + key + " = 1}"}) {
      EXPECT_EQ(ErrorOf(ParseToml("name = 'a'\n" + line, "m.toml")),
                "m.toml:2: a key may have at most 32 dotted parts");
    }
  }
}

TEST(ManifestTable, ManyDotsOutsideAKeyAreAllowed) {
  std::string sources;
  for (int i = 0; i < 100; ++i) sources += "\"../a.b.cu\", ";
  const toml::table root =
      Must(ParseToml("a.b.c = [" + sources + "] # " + std::string(99, '.'), ""));
  EXPECT_EQ(root["a"]["b"]["c"].as_array()->size(), 100U);
}

TEST(ManifestTable, ANoBreakSpaceIsASpaceUnlessItIsEscaped) {
  const toml::table root = Must(ParseToml("flags\u00A0= \"-O3\u00A0-G\\u00A0\"", ""));
  EXPECT_EQ(root["flags"].value_or(std::string()), "-O3 -G\u00A0");
}

}  // namespace
}  // namespace warpwatch
