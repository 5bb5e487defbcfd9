#include "lib/report/tuning.h"

#include <fmt/ranges.h>

#include <set>

#include "lib/codegen/kernel_name.h"
#include "lib/report/cells.h"
#include "lib/report/states.h"
#include "lib/report/table.h"

namespace warpwatch {
namespace {

// A kernel that was not tried, and has less of the time than this, is only counted.
constexpr double kNotableShare = 0.01;

std::string DescribeGain(const v1::TunedBenchmark& benchmark) {
  const v1::Timing& total = benchmark.gpu_time();
  if (!total.has_ratio())
    return fmt::format("The total GPU time of {} was not compared; {}.", benchmark.benchmark(),
                       benchmark.correctness());
  const char* doubt =
      total.verdict() == v1::VERDICT_FASTER ? "" : ", which does not earn the verdict \"faster\"";
  return fmt::format("In whole runs of {}, it changes the GPU time by {}{}; {}.",
                     benchmark.benchmark(), ChangeCell(total), doubt, benchmark.correctness());
}

// What was not looked at, so that "nothing to gain" claims no more than was checked.
Strings GapsIn(const v1::TunedBenchmark& benchmark) {
  if (!benchmark.error().empty())
    return {fmt::format("{} was not tuned: {}.", benchmark.benchmark(), benchmark.error())};
  double share = 0;
  std::size_t kernels = 0;
  for (const v1::TunedKernel& kernel : benchmark.kernels()) {
    if (kernel.state() != v1::TUNING_STATE_NOT_TRIED) continue;
    share += kernel.share();
    ++kernels;
  }
  if (share < kNotableShare) return {};
  return {fmt::format("Not tried in {}: {}, with {:.0f}% of the GPU time.", benchmark.benchmark(),
                      Count(kernels, "kernel"), 100 * share)};
}

std::string KernelTable(const v1::TunedBenchmark& benchmark, bool all, bool coloured) {
  Table table({"RESULT", "KERNEL", ">SHARE", ">BUILDS", "SETTING", ">CHANGE"});
  std::size_t hidden = 0;
  for (const v1::TunedKernel& kernel : benchmark.kernels()) {
    if (!all && kernel.state() == v1::TUNING_STATE_NOT_TRIED && kernel.share() < kNotableShare) {
      ++hidden;
      continue;
    }
    table.Add({StateWords(kernel.state()), ShortName(kernel.name()),
               fmt::format("{:.1f}%", 100 * kernel.share()),
               kernel.builds() == 0 ? "" : std::to_string(kernel.builds()), kernel.setting(),
               ChangeCell(kernel.timing())},
              {kernel.notes().begin(), kernel.notes().end()},
              kernel.state() == v1::TUNING_STATE_PATCHED ? Colour::kGreen : Colour::kPlain);
  }
  std::string text = table.Render(coloured);
  if (hidden > 0) {
    text += Wrap(
        fmt::format("Not tried, and under 1% each: {}; --all lists them.", Count(hidden, "kernel")),
        0);
  }
  return text;
}

}  // namespace

std::string StateWords(v1::TuningState state) { return WordsOfState(v1::TuningState_Name(state)); }

std::string SummariseTuning(const v1::Tuning& tuning) {
  std::map<v1::TuningState, std::set<std::string>> kernels;
  for (const v1::TunedBenchmark& benchmark : tuning.benchmarks()) {
    for (const v1::TunedKernel& kernel : benchmark.kernels())
      kernels[kernel.state()].insert(kernel.name());
  }
  Strings sentences;
  if (!tuning.patch().empty()) {
    sentences.push_back(fmt::format("The patch has settings for {}.",
                                    Count(kernels[v1::TUNING_STATE_PATCHED].size(), "kernel")));
  } else if (!kernels[v1::TUNING_STATE_UNCONFIRMED].empty()) {
    sentences.emplace_back(
        "There is no patch: no setting that was faster in replay was confirmed.");
  } else if (!kernels[v1::TUNING_STATE_NO_GAIN].empty()) {
    sentences.push_back(
        fmt::format("There is nothing to gain: no setting speeds up the {} that could be tried.",
                    Count(kernels[v1::TUNING_STATE_NO_GAIN].size(), "kernel")));
  } else {
    sentences.emplace_back("No kernel could be tried.");
  }
  for (const v1::TunedBenchmark& benchmark : tuning.benchmarks()) {
    if (benchmark.has_gpu_time()) sentences.push_back(DescribeGain(benchmark));
  }
  for (const v1::TunedBenchmark& benchmark : tuning.benchmarks())
    std::ranges::move(GapsIn(benchmark), std::back_inserter(sentences));
  return fmt::to_string(fmt::join(sentences, " "));
}

std::string RenderTuning(const v1::Tuning& tuning, bool all, bool coloured) {
  std::string text;
  for (const v1::TunedBenchmark& benchmark : tuning.benchmarks()) {
    if (benchmark.kernels().empty()) continue;
    const std::string heading = fmt::format("{} · {} · {} · {}", benchmark.benchmark(),
                                            benchmark.gpu(), benchmark.arch(), benchmark.toolkit());
    text += Paint(Wrap(heading, 0), Colour::kBold, coloured) +
            KernelTable(benchmark, all, coloured) + "\n";
  }
  return text;
}

}  // namespace warpwatch
