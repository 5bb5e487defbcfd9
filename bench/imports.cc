// Usage: imports
//
// Imports 1,000 series into a real farm on each of 400 days, and times the calls.
#include <random>

#include "bench/stopwatch.h"
#include "lib/blobs/digest.h"
#include "lib/schedule/dates.h"
#include "lib/stats/interval.h"
#include "tests/support/rig.h"

namespace warpwatch {
namespace {

constexpr int kDays = 400;
constexpr int kSeries = 1000;

v1::ImportResultsRequest ImportOf(int day, std::mt19937& random) {
  std::lognormal_distribution<double> noise(0, 0.01);
  v1::ImportResultsRequest request;
  v1::Reading& reading = *request.add_readings() = Proto<v1::Reading>(
      "entry { toolkit: '12.6' track { suite: 's' benchmark: 'b' gpu: 'H200' lane: 'imported' } }");
  *reading.mutable_entry()->mutable_time() =
      ToTimestamp(absl::Now() - (kDays - day) * absl::Hours(24));
  reading.set_digest(Digest(std::to_string(day)));
  for (int series = 0; series < kSeries; ++series) {
    v1::NamedFigures& row = *reading.add_rows();
    row.set_name(fmt::format("kernel/{}", series));
    row.set_method("Google Benchmark real time");
    row.set_unit("s");
    // Every tenth day, one more series becomes slower for good.
    const double level = 10 * (series + 1) < day ? 1.2e-4 : 1e-4;
    row.mutable_figures()->set_value(level * noise(random));
  }
  return request;
}

int Main() {
  Rig rig(DatabaseOrigin::kFresh);
  rig.StartServer("one");
  const Connection farm = rig.Connect("one");
  std::mt19937 random(1);
  std::vector<double> seconds(kDays + 1);
  for (int day = 1; day <= kDays; ++day) {
    const v1::ImportResultsRequest request = ImportOf(day, random);
    seconds[day] = SecondsOf([&] { Must(farm.Call(request)); });
  }
  // Day 382 is among the dearest, since its window is almost full.
  for (const int day : {36, 365, 382}) {
    fmt::print("day {}: {:.0f} ms, the median of the five days around it\n", day,
               1000 * Median({&seconds[day - 2], &seconds[day + 3]}));
  }
  fmt::print("{} regressions, of {} steps\n", rig.Number("SELECT count(*) FROM regressions"),
             kDays / 10 - 1);
  return 0;
}

}  // namespace
}  // namespace warpwatch

int main() { return warpwatch::Main(); }
