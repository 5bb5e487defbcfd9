// Measures how often verdicts are wrong, by replaying recorded processes through the real stopping
// rule and comparison. Each replay draws both sides, without replacement, from the processes of one
// variant, so any difference between the sides is either noise or injected.

#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <vector>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/compare.h"
#include "lib/compare/rounds.h"
#include "lib/files/files.h"
#include "lib/options/options.h"
#include "lib/report/table.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {
namespace {

struct ReplayResult {
  v1::Comparison comparison;
  double seconds = 0;
};

class Replayer {
 public:
  Replayer(v1::RunResult recording, double budget_seconds) : recording_(std::move(recording)) {
    for (const v1::ProcessRecord& process : recording_.processes()) {
      if (process.variant() == 0 && process.discard_reason().empty()) pool_.push_back(&process);
    }
    spec_.mutable_effort()->set_budget_seconds(budget_seconds);
    spec_.mutable_effort()->set_samples_only(true);
  }

  const v1::RunResult& recording() const { return recording_; }
  std::size_t processes() const { return pool_.size(); }

  // Replays one comparison in which the candidate's launches of `kernel` take `factor` times as
  // long.
  ReplayResult Replay(std::uint32_t kernel, double factor) {
    std::ranges::shuffle(pool_, random_);
    v1::RunResult run;
    *run.mutable_kernel_names() = recording_.kernel_names();
    std::array<Evidence, 2> sides;
    for (const std::uint32_t index : {0, 1}) {
      auto& variant = *run.add_variants();
      variant.set_index(index);
      variant.set_outcome(v1::RUN_OUTCOME_MEASURED);
      sides[index] = {.run = &run, .index = index};
      sides[index].side.set_state(v1::SIDE_STATE_TIMED);
    }
    const std::array<v1::BuildResult, 2> builds;
    double spent_seconds = 0;
    const int max_rounds = static_cast<int>(pool_.size() / 2);
    for (int round = 0; round < max_rounds; ++round) {
      if (!WantsAnotherRound(spec_, run, builds, round, spent_seconds)) break;
      for (const int variant : OrderOfRound(round, 2)) {
        const v1::ProcessRecord* next = pool_[run.processes_size()];
        v1::ProcessRecord& process = *run.add_processes();
        process = *next;
        process.set_variant(variant);
        spent_seconds += process.wall_seconds();
        for (v1::Sample& sample : *process.mutable_samples()) {
          if (variant == 1 && sample.kernel() == kernel) Scale(factor, sample);
        }
      }
    }
    return {Compare(sides[0], &sides[1], spec_), spent_seconds};
  }

 private:
  static void Scale(double factor, v1::Sample& sample) {
    sample.set_sum_ns(factor * sample.sum_ns());
    sample.set_min_ns(factor * sample.min_ns());
    sample.set_p10_ns(factor * sample.p10_ns());
    sample.set_median_ns(factor * sample.median_ns());
    sample.set_p90_ns(factor * sample.p90_ns());
    sample.set_max_ns(factor * sample.max_ns());
  }

  const v1::RunResult recording_;
  std::vector<const v1::ProcessRecord*> pool_;
  v1::RunSpec spec_;
  std::mt19937 random_{1};
};

bool IsChange(v1::Verdict verdict) {
  return verdict == v1::VERDICT_SLOWER || verdict == v1::VERDICT_FASTER;
}

constexpr std::array kInjectedFactors = {1.02, 1.10};

// For one kernel, the fractions of replays that had each outcome.
struct Rates {
  double false_alarms = 0;
  double undecided = 0;
  // One for each of kInjectedFactors.
  std::array<double, kInjectedFactors.size()> caught{};
};

void Report(Replayer& replayer, std::int64_t replays) {
  std::map<std::string, Rates> rates;
  const double weight = 1.0 / static_cast<double>(replays);
  int replays_with_alarm = 0;
  double seconds = 0;
  for (std::int64_t i = 0; i < replays; ++i) {
    const ReplayResult replayed = replayer.Replay(/*kernel=*/0, /*factor=*/1);
    bool alarm = IsChange(replayed.comparison.gpu_time().verdict());
    for (const v1::KernelComparison& kernel : replayed.comparison.kernels()) {
      Rates& rate = rates[kernel.name()];
      if (IsChange(kernel.verdict())) {
        alarm = true;
        rate.false_alarms += weight;
      }
      if (kernel.verdict() == v1::VERDICT_INCONCLUSIVE) rate.undecided += weight;
    }
    if (alarm) ++replays_with_alarm;
    seconds += weight * replayed.seconds;
  }
  const std::int64_t injections = std::max<std::int64_t>(replays / 20, 1);
  for (int kernel = 0; kernel < replayer.recording().kernel_names_size(); ++kernel) {
    const std::string name = ReadableName(replayer.recording().kernel_names(kernel));
    for (std::int64_t i = 0; i < injections; ++i) {
      for (std::size_t factor = 0; factor < kInjectedFactors.size(); ++factor) {
        const ReplayResult replayed = replayer.Replay(kernel, kInjectedFactors[factor]);
        const auto row =
            std::ranges::find(replayed.comparison.kernels(), name, &v1::KernelComparison::name);
        if (row->verdict() == v1::VERDICT_SLOWER)
          rates[name].caught[factor] += 1.0 / static_cast<double>(injections);
      }
    }
  }
  Table table({"KERNEL", ">FALSE ALARM", ">UNDECIDED", ">2% CAUGHT", ">10% CAUGHT"});
  const auto percent = [](double share) { return fmt::format("{:.2f}%", 100 * share); };
  for (const auto& [name, rate] : rates) {
    table.Add({ShortName(name), percent(rate.false_alarms), percent(rate.undecided),
               percent(rate.caught[0]), percent(rate.caught[1])});
  }
  fmt::print(
      "{}\nFrom {} processes. With nothing changed, {} of {} replays had any false alarm, and "
      "they took {:.1f} s on average.\nEach slowdown was planted {} times in each kernel.\n",
      table.Render(), replayer.processes(), replays_with_alarm, replays, seconds, injections);
}

int Main(const Strings& arguments) {
  std::string path;
  std::string budget = "2m";
  std::int64_t replays = 10'000;
  Options options("replay", "Counts wrong verdicts on a recording.");
  options.Add("RECORDING", "", path,
              "A file with the output of `warpwatch show JOB --samples --format json`");
  options.Add("--budget", "TIME", budget, "GPU time for each replay (default 2m)");
  options.Add("--replays", "N", replays,
              "How many replays have no injected slowdown (default 10000)");
  if (const auto status = options.Parse(arguments)) return *status;
  const auto text = ReadFile(path);
  const auto seconds = ParseSeconds(budget);
  v1::GetReportResponse report;
  const bool parsed = text.ok() && google::protobuf::util::JsonStringToMessage(*text, &report).ok();
  if (!parsed || report.runs().empty() || !seconds.ok()) {
    fmt::print(stderr, "replay: needs a recording that has samples, and a budget such as 14s\n");
    return 2;
  }
  Replayer replayer(report.runs(0).result(), *seconds);
  Report(replayer, replays);
  return 0;
}

}  // namespace
}  // namespace warpwatch

int main(int argc, char** argv) { return warpwatch::Main({argv + 1, argv + argc}); }
