#include "worker/build/stages.h"

#include <re2/re2.h>

#include <algorithm>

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

}  // namespace

void AddStageTimes(std::string_view table, v1::BuildResult& result) {
  // The table is CSV. The second column is the phase, and the last two are the time and its unit.
  static const LazyRE2 kRow = {R"([^,]*, *([^,]*?) *,.*, *([\d.]+) *, *ms\s*)"};
  for (const std::string& row : Split(ValidText(table), "\n")) {
    std::string phase;
    double milliseconds = 0;
    if (!RE2::FullMatch(row, *kRow, &phase, &milliseconds) || phase.starts_with("nvcc")) continue;
    const std::string name = StageOfPhase(phase);
    auto& stages = *result.mutable_stages();
    const auto known = std::ranges::find(stages, name, &v1::CompileStage::name);
    v1::CompileStage& stage = known == stages.end() ? *stages.Add() : *known;
    stage.set_name(name);
    stage.set_seconds(stage.seconds() + milliseconds / 1000);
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
