#include "worker/build/stages.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>

#include "lib/text/text.h"

namespace warpwatch {
namespace {

// `phase` is a phase name of `nvcc --time`. The result is stored in CompileStage.name.
const char* StageOfPhase(const std::string& phase) {
  if (phase == "ptxas") return "ptxas";
  if (phase == "nvlink" || phase == "fatbinary") return "device link";
  if (phase == "cicc" || phase == "cudafe++") return "front end";
  return "host compiler";
}

// The elapsed seconds of each stage, from the table that `nvcc --time` wrote.
std::map<std::string, double> ElapsedSecondsByStage(const fs::path& call_folder) {
  // The table is CSV. The second column is the phase, and the last two are the time and its unit.
  static const LazyRE2 kRow = {R"([^,]*, *([^,]*?) *,.*, *([\d.]+) *, *ms\s*)"};
  const std::string table = ValidText(ReadFile(call_folder / "times").value_or(""));
  std::map<std::string, double> seconds;
  for (const std::string& row : Split(table, "\n")) {
    std::string phase;
    double milliseconds = 0;
    if (RE2::FullMatch(row, *kRow, &phase, &milliseconds) && !phase.starts_with("nvcc"))
      seconds[StageOfPhase(phase)] += milliseconds / 1000;
  }
  return seconds;
}

}  // namespace

double ReadCpuSeconds(const fs::path& file) {
  // The file has the user and system times of the shell and of its children, each like "1m2.5s".
  static const LazyRE2 kTime = {R"((\d{1,9})m([\d.]{1,20})s)"};
  const std::string text = ValidText(ReadFile(file).value_or(""));
  re2::StringPiece rest(text);
  double total = 0;
  double minutes = 0;
  double seconds = 0;
  while (RE2::FindAndConsume(&rest, *kTime, &minutes, &seconds)) total += 60 * minutes + seconds;
  return total;
}

double CpuShareOf(const fs::path& call_folder) {
  double elapsed = 0;
  for (const auto& [stage, seconds] : ElapsedSecondsByStage(call_folder)) elapsed += seconds;
  return elapsed > 0 ? ReadCpuSeconds(call_folder / "cpu") / elapsed : 1;
}

void AddStageTimes(const fs::path& call_folder, v1::BuildResult& result) {
  const double cpu_share = CpuShareOf(call_folder);
  for (const auto& [name, seconds] : ElapsedSecondsByStage(call_folder)) {
    auto& stages = *result.mutable_stages();
    const auto known = std::ranges::find(stages, name, &v1::CompileStage::name);
    v1::CompileStage& stage = known == stages.end() ? *stages.Add() : *known;
    stage.set_name(name);
    stage.set_seconds(stage.seconds() + seconds * cpu_share);
  }
}

std::string UnfinishedStage(const fs::path& task_folder) {
  for (const fs::path& call : ListFolder(task_folder / "calls")) {
    const std::vector<fs::path> files = ListFolder(call);
    const auto has_output = [&](const std::string& stem, const char* ending) {
      return std::ranges::any_of(files, [&](const fs::path& file) {
        std::error_code ignored;
        return file.filename().string().starts_with(stem + ".") &&
               file.string().ends_with(ending) && fs::file_size(file, ignored) > 0;
      });
    };
    for (const fs::path& file : files) {
      // A preprocessed source, such as solver.cpp1.ii, shows that its compilation began.
      const std::string stem = file.stem().stem();
      if (file.extension() != ".ii" || has_output(stem, ".cubin") || has_output(stem, ".fatbin.c"))
        continue;
      return fmt::format("{}, on {}", has_output(stem, ".ptx") ? "ptxas" : "the front end", stem);
    }
  }
  return "";
}

}  // namespace warpwatch
