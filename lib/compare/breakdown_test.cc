#include "lib/compare/breakdown.h"

#include "lib/formats/ncu.h"
#include "tests/support/checks.h"

namespace warpwatch {
namespace {

// Its time follows from the rest, as a real launch's does.
struct Counters {
  double loads = 1e6;
  double fp64 = 0;
  double occupancy = 50;
  double memory_wait = 9;
  double turn_wait = 0;
  double dram_bytes = 1e8;
  // At the first of its two lines. The second has 1,000.
  int samples = 1000;

  v1::KernelProfile Profile() const {
    auto profile = Proto<v1::KernelProfile>(
        fmt::format("instructions {{ opcode: 'LDG.E' executed: {:.0f} samples: {} }} "
                    "instructions {{ opcode: 'DFMA' executed: {:.0f} samples: 1000 }}",
                    loads, samples, fp64));
    auto& metrics = *profile.mutable_metrics();
    metrics[kInstructionsMetric] = loads + fp64;
    metrics[kOccupancyMetric] = occupancy;
    metrics[kDramMetric] = dram_bytes;
    metrics[kDurationMetric] = (loads + fp64) * (1 + memory_wait + turn_wait) / occupancy;
    metrics[kCyclesMetric] = 2 * (loads + fp64) * (1 + memory_wait + turn_wait) / occupancy;
    for (const auto& [reason, cycles] : {std::pair("selected", 1.0),
                                         {"long_scoreboard", memory_wait},
                                         {"not_selected", turn_wait}})
      metrics[fmt::format("{}{}{}", kStallMetricPrefix, reason, kStallMetricSuffix)] = cycles;
    return profile;
  }
};

v1::Breakdown BreakdownOf(const Counters& candidate, const std::string& second_opcode = "DFMA") {
  const auto listing = Proto<v1::KernelListing>(fmt::format(
      "sass {{ text: '@P0 LDG.E R0, [R2]' place: 'k.cu:3' }} sass {{ text: '.L_x_1:' }} "
      "sass {{ text: '{} R0' place: 'k.cu:4' }} lines {{ place: 'k.cu:3' text: 'x = y[i];' }}",
      second_opcode));
  const v1::KernelProfile before = Counters().Profile();
  const v1::KernelProfile after = candidate.Profile();
  return BreakDown({&before, &listing}, {&after, &listing}, /*ratio=*/1.2);
}

TEST(Breakdown, NamesWaitingAndItsLine) {
  const v1::Breakdown breakdown = BreakdownOf({.memory_wait = 11, .samples = 1400});
  EXPECT_EQ(breakdown.text(),
            "It waits longer on memory (9.0 → 11.0 cycles for each instruction), with the same "
            "number of instructions and occupancy; the time grew at k.cu:3.");
  ASSERT_EQ(breakdown.lines_size(), 1);
  EXPECT_EQ(breakdown.lines(0).source(), "x = y[i];");
  EXPECT_EQ(breakdown.stalls(0).name(), "waiting on memory");
  EXPECT_NEAR(breakdown.stalls(0).candidate() - breakdown.stalls(0).base(), 40e-6, 1e-12);
}

TEST(Breakdown, NamesInstructionsOccupancyAndTraffic) {
  EXPECT_THAT(BreakdownOf({.fp64 = 2e5}).text(),
              testing::StartsWith(
                  "It executes 20% more instructions (above all FP64), with the same occupancy"));
  EXPECT_THAT(
      BreakdownOf({.occupancy = 40}).text(),
      testing::StartsWith(
          "It achieves a lower occupancy (50% → 40%), with the same number of instructions"));
  EXPECT_THAT(BreakdownOf({.memory_wait = 11, .dram_bytes = 1.5e8}).text(),
              HasSubstr("for each instruction) and has 50% more DRAM traffic"));
}

TEST(Breakdown, SaysNothingThatTheFiguresDoNotSupport) {
  // Twice the warps wait twice as long for their turns, which costs nothing.
  EXPECT_THAT(BreakdownOf({.fp64 = 2e5, .occupancy = 100, .turn_wait = 10}).text(),
              Not(HasSubstr("waits")));
  EXPECT_THAT(BreakdownOf({.memory_wait = 9.1}).text(), HasSubstr("changes by only +1.0%"));
  const v1::KernelProfile idle = Counters{.dram_bytes = 2e4}.Profile();
  const v1::KernelProfile nearly_idle = Counters{.memory_wait = 11, .dram_bytes = 3e4}.Profile();
  EXPECT_THAT(BreakDown({&idle}, {&nearly_idle}, 1.2).text(), Not(HasSubstr("traffic")));
  // The listing is of other code.
  EXPECT_THAT(BreakdownOf({.memory_wait = 11, .samples = 1400}, "FFMA").lines(), IsEmpty());
  const v1::KernelProfile empty;
  EXPECT_THAT(BreakDown({&empty}, {&empty}, 1.2).text(), HasSubstr("No counters were read"));
}

}  // namespace
}  // namespace warpwatch
