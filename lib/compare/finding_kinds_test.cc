#include "lib/compare/finding_kinds.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

TEST(FindingKinds, EachHasOneRowAndANameOfItsOwn) {
  int position = 0;
  for (const FindingKindInfo& info : FindingKinds()) {
    EXPECT_EQ(static_cast<int>(info.kind), position++) << info.name;
    EXPECT_EQ(KindOf(MakeFinding(info.kind, "")), info.kind) << info.name;
  }
}

TEST(FindingKinds, TheManualListsEach) {
  const std::string manual = Must(ReadFile(SourceFile("docs/findings.md")));
  for (const FindingKindInfo& info : FindingKinds())
    EXPECT_NE(manual.find(fmt::format("| `{}` |", info.name)), std::string::npos) << info.name;
}

TEST(FindingKinds, AnUnknownKindIsNotARisk) {
  EXPECT_FALSE(IsRisk(Proto<v1::Finding>("kind: 'from_a_later_release'")));
  EXPECT_TRUE(IsRisk(Proto<v1::Finding>("kind: 'spills'")));
}

}  // namespace
}  // namespace warpwatch
