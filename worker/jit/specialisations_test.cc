#include "worker/jit/specialisations.h"

#include "tests/support/checks.h"

namespace warpwatch {
namespace {

// Each word is a kernel named "k", as the digests of its PTX and its code: "a1". "-" is no PTX.
Strings NamesFor(Specialisations& names, std::uint32_t variant, const std::string& words) {
  std::vector<v1::CompiledKernel> kernels;
  for (const std::string& word : Split(words, " ")) {
    kernels.push_back(Proto<v1::CompiledKernel>(
        fmt::format("mangled_name: 'k' ptx_digest: '{}' code_digest: '{}'",
                    word[0] == '-' ? "" : word.substr(0, 1), word[1])));
  }
  return names.Name(variant, kernels);
}

TEST(Specialisations, AreMatchedByTheirPtxWhateverTheirOrder) {
  Specialisations names;
  EXPECT_THAT(NamesFor(names, 0, "a1 b2"), ElementsAre("k", "k #2"));
  EXPECT_THAT(NamesFor(names, 1, "c5 b3 a4"), ElementsAre("k #3", "k #2", "k"));
  EXPECT_THAT(NamesFor(names, 0, "b2"), ElementsAre("k #2"));
}

TEST(Specialisations, WithoutCommonPtxAreMatchedInTheOrderOfTheirLaunches) {
  Specialisations names;
  EXPECT_THAT(NamesFor(names, 0, "-1 -2"), ElementsAre("k", "k #2"));
  EXPECT_THAT(NamesFor(names, 1, "-3 -4"), ElementsAre("k", "k #2"));
  EXPECT_THAT(NamesFor(names, 1, "-4 -5 -3"), ElementsAre("k #2", "k #3", "k"));
}

TEST(Specialisations, CopiesOfOneKernelKeepTheirOwnNames) {
  Specialisations names;
  for (const std::uint32_t variant : {0, 1, 0})
    EXPECT_THAT(NamesFor(names, variant, "a1 a1"), ElementsAre("k", "k #2"));
}

}  // namespace
}  // namespace warpwatch
