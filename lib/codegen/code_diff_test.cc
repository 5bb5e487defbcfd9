#include "lib/codegen/code_diff.h"

#include "lib/codegen/listing.h"
#include "lib/report/code.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

v1::KernelListing Sass(const std::string& body) {
  v1::KernelListing listing;
  *listing.mutable_sass() =
      ReadSass("\t.section\t.text.k,\"ax\",@progbits\n" + body, [](const std::string& path) {
        return path.starts_with("/usr") ? "" : path;
      }).at("k");
  return listing;
}

TEST(CodeDiff, RegistersLabelsAndAddressesDoNotCount) {
  const auto diffs =
      DiffCode(Sass(" /*0000*/ @P0 FADD R1, R2.reuse, UR4 ;\n /*0010*/ STL [R1+0x8], R3 "
                    ";\n.L_x_1:\n /*0020*/ MOV R2, 0x40 ;\n /*0030*/ CALL.REL `(.L_x_1) ;\n"),
               Sass(" /*0100*/ @P2 FADD R7, R9, UR6 ;\n /*0110*/ STL [R1], R4 ;\n.L_x_9:\n "
                    "/*0120*/ MOV R5, 0x140 ;\n /*0130*/ CALL.REL `(.L_x_9) ;\n /*0140*/ NOP;\n"));
  EXPECT_EQ(RenderCodeDiff(diffs.at(0), false),
            "The SASS is the same, but for addresses and the names of registers.\n");
}

TEST(CodeDiff, InlinedCodeIsAttributedToTheUsersOwnLine) {
  const auto diffs = DiffCode(Sass(" /*0000*/ FMUL R1, R2, R3 ;\n"),
                              Sass("\t//## File \"/usr/math.h\", line 9 inlined at \"a.cu\", line "
                                   "4\n\t//## File \"a.cu\", line 4 inlined at \"a.cu\", line 30\n"
                                   "\t//## File \"a.cu\", line 30\n /*0000*/ DMUL R2, R2, R4 ;\n"));
  EXPECT_EQ(DescribeMix(diffs.at(0)), "SASS mix: DMUL 0 → 1, FMUL 1 → 0");
  EXPECT_THAT(RenderCodeDiff(diffs.at(0), false),
              testing::ContainsRegex(R"(\+ DMUL R2, R2, R4 +a.cu:4)"));
}

}  // namespace
}  // namespace warpwatch
