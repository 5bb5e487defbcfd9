#include "lib/report/kernel_labels.h"

#include <random>

#include <fmt/ranges.h>
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

Strings LabelsOf(const Strings& names, std::size_t max_width) {
  KernelLabels labels;
  for (const std::string& name : names) labels.Add(name);
  Strings found;
  for (const std::string& name : names) found.push_back(labels.Of(name, max_width));
  return found;
}

TEST(KernelLabels, LeaveOutOnlyWhatInstancesAgreeIn) {
  const Strings names = {"void gemm<Shape<128, 64, 8>, float, RowMajor, true>(float*)",
                         "void gemm<Shape<128, 32, 8>, float, RowMajor, false>(float*)",
                         "void alone<Shape<128, 32, 8>, float>(float*)", "k(int)", "k(float)"};
  EXPECT_THAT(LabelsOf(names, 20),
              ElementsAre("gemm<Shape<…, 64, …>, …, true>", "gemm<Shape<…, 32, …>, …, false>",
                          "alone<…>", "k(int)", "k(float)"));
  EXPECT_EQ(LabelsOf(names, 90)[2], "alone<Shape<128, 32, 8>, float>");
}

TEST(KernelLabels, OfDifferentKernelsDiffer) {
  std::mt19937 random(1);
  const Strings arguments = {"1",       "2",          "A<1>",       "A<2>",
                             "A<1, 2>", "B<A<1>, 2>", "B<A<2>, 2>", "(E)1"};
  for (int round = 0; round < 300; ++round) {
    std::set<std::string> names;
    for (int i = 0; i < 3; ++i) {
      Strings list(2 + random() % 2);
      for (std::string& argument : list) argument = arguments[random() % arguments.size()];
      names.insert(fmt::format("void k<{}>()", fmt::join(list, ", ")));
    }
    const Strings labels = LabelsOf({names.begin(), names.end()}, 0);
    EXPECT_EQ(std::set(labels.begin(), labels.end()).size(), names.size()) << labels[0];
  }
}

}  // namespace
}  // namespace warpwatch
