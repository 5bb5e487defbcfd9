#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "client/commands/command.h"
#include "client/console/console.h"
#include "client/diff/operand.h"
#include "lib/blobs/digest.h"
#include "lib/compare/figures.h"
#include "lib/compare/selection.h"
#include "lib/report/table.h"
#include "lib/schedule/dates.h"
#include "lib/stats/interval.h"
#include "lib/text/version.h"

namespace warpwatch {
namespace {

// The lower bound on a result's relative error. A file's repetitions come from one process, so
// their spread omits the variation between processes.
constexpr double kMinRelativeError = 0.003;

// These strings are stored in the history and identify a series. The GPU median and mean share one,
// because older NVBench files have only the mean and a series must continue across versions.
const char* MethodOf(Statistic statistic) {
  switch (statistic) {
    case Statistic::kRealTime:
      return "Google Benchmark real time";
    case Statistic::kBatchMean:
      return "NVBench batch time";
    case Statistic::kGpuMedian:
    case Statistic::kGpuMean:
      return "NVBench GPU time";
    default:
      return "NVBench CPU time";
  }
}

// Gives the results the name from --gpu, if there is one. Where they come from several GPU models,
// it names only the model whose name contains it, and the others keep their own names.
absl::Status ApplyGpuOption(const std::string& path, const std::string& gpu,
                            std::vector<ResultFile>& results) {
  if (gpu.empty() || results.empty()) return absl::OkStatus();
  std::set<std::string> models;
  for (const ResultFile& file : results) models.insert(file.gpu);
  std::set<std::string> meant = models;
  if (models.size() > 1)
    std::erase_if(meant, [&](const std::string& model) { return !NameHas(model, gpu); });
  if (meant.size() != 1) {
    return BadInput("{} has results from {}; leave out --gpu to import each under its own name",
                    path, fmt::join(models, " and "));
  }
  for (ResultFile& file : results) {
    if (meant.contains(file.gpu)) file.gpu = gpu;
  }
  return absl::OkStatus();
}

// The parsed results are digested rather than the file, so that a reformatted file is still a
// duplicate. Release 0.1.0 left out failures, and must have given the file the same digest.
std::string DigestOf(const v1::Reading& reading) {
  v1::Reading timed = reading;
  timed.clear_rows();
  for (const v1::NamedFigures& row : reading.rows()) {
    if (row.figures().broken().empty()) *timed.add_rows() = row;
  }
  return Digest((timed.rows().empty() ? reading : timed).SerializeAsString());
}

// A failure belongs in the series that the benchmark has when it works.
Statistic UsualStatistic(const ResultFile& file) {
  for (const auto& [name, row] : file.rows) {
    if (!row.seconds.empty()) return row.seconds.begin()->first;
  }
  return file.tool == BenchmarkTool::kNvbench ? Statistic::kGpuMedian : Statistic::kRealTime;
}

void TellOfGaps(const std::string& path, const ResultFile& file) {
  constexpr std::size_t kMaxNamedReasons = 3;
  std::map<std::string, Strings> names_by_gap;
  for (const auto& [name, row] : file.rows) {
    if (row.seconds.empty() && !row.failed) names_by_gap[row.gap].push_back(name);
  }
  std::size_t reasons = 0;
  std::size_t unnamed = 0;
  for (const auto& [gap, names] : names_by_gap) {
    if (++reasons > kMaxNamedReasons) {
      unnamed += names.size();
    } else if (names.size() == 1) {
      Tell("{}: {} is left out, since {}.", path, names[0], gap);
    } else {
      Tell("{}: {} is left out, since {}. So are {} more.", path, names[0], gap, names.size() - 1);
    }
  }
  if (unnamed > 0)
    Tell("{}: {} more have no time for other reasons, and are left out.", path, unnamed);
}

class Import {
 public:
  void Declare(Options& options) {
    options.Add("FILE", "", files_, /*separator=*/0,
                "NVBench or Google Benchmark JSON, a build log, a binary or a package");
    options.Add("--suite", "NAME", suite_, "The suite that the results belong to (required)");
    options.Add("--date", "DATE", date_,
                "The date, and optionally time, of the results, such as 2026-03-01 (required)");
    options.Add("--gpu", "MODEL", gpu_,
                "The GPU model (default: the model that an NVBench file names)");
    options.Add("--toolkit", "VERSION", toolkit_, "The toolkit version that built the program");
    options.Add("--driver", "VERSION", driver_, "The driver version that ran the program");
    options.Add("--source", "TEXT", source_, "The source revision, such as a commit hash");
    options.Add("--lane", "NAME", lane_, "The lane to store the results in (default: imported)");
    options.Add("--benchmark", "NAME", benchmark_,
                "A name that separates programs whose results have the same names");
    options.Add("--remove", remove_, "Remove the results that the same command imported");
    options.SetExamples(
        "  warpwatch import run.json --suite solver --gpu H100 --toolkit 12.4 --driver 550.54 \\\n "
        "   --date 2026-03-01");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    if (Trim(suite_).empty() || date_.empty()) return BadInput("import needs --suite and --date");
    for (const std::string* version : {&toolkit_, &driver_}) {
      if (!version->empty() && VersionNumbers(*version).empty())
        return BadInput("\"{}\" is not a version such as 12.6 or 580.65", *version);
    }
    v1::Entry entry;
    ASSIGN_OR_RETURN(*entry.mutable_time(), ParseDateOrAge(date_, DayPart::kStart));
    entry.set_toolkit(toolkit_);
    entry.set_driver(driver_);
    entry.set_source(ValidText(source_));
    v1::Track& track = *entry.mutable_track();
    track.set_suite(ValidText(Trim(suite_)));
    track.set_benchmark(ValidText(benchmark_));
    track.set_lane(ValidText(lane_));
    track.set_gpu(ValidText(Trim(gpu_)));

    v1::ImportResultsRequest request;
    request.set_remove(remove_);
    std::map<std::string, std::string> programs;
    for (const std::string& path : files_) {
      const int before = request.readings_size();
      ASSIGN_OR_RETURN(const Operand operand, Operand::Load(path));
      if (operand.compiled) AddCompiled(*operand.compiled, entry, request);
      std::vector<ResultFile> results = operand.results.value_or(ResultFiles()).files;
      RETURN_IF_ERROR(ApplyGpuOption(path, track.gpu(), results));
      for (const ResultFile& file : results)
        RETURN_IF_ERROR(AddResults(path, file, entry, programs, request));
      if (request.readings_size() == before)
        return BadInput("{} has no times; nothing was imported", path);
    }
    for (v1::Reading& reading : *request.mutable_readings()) reading.set_digest(DigestOf(reading));
    ASSIGN_OR_RETURN(const auto done, invocation.Call(request));
    std::string text;
    if (done.changed() > 0) {
      text = fmt::format("{} {} dated {}.", remove_ ? "Removed" : "Imported",
                         Count(done.results(), "result"), FormatDate(entry.time()));
    } else if (remove_) {
      text = "None of these results were in the history.";
    } else {
      text = "All of these results were in the history already.";
    }
    if (done.unfixed_regressions() > 0) {
      text +=
          fmt::format(" `warpwatch regressions --suite {}` shows {}.", ShellJoin({track.suite()}),
                      Count(done.unfixed_regressions(), "open regression"));
    }
    invocation.Print(done, Wrap(text, 0));
    return 0;
  }

 private:
  static void AddCompiled(const CompiledFile& file, const v1::Entry& entry,
                          v1::ImportResultsRequest& request) {
    if (!file.facts.build_error.empty())
      Tell("{} may lack kernels, since its build failed: {}", file.label, file.facts.build_error);
    for (const auto& [arch, build] : file.builds) {
      v1::Reading& reading = *request.add_readings();
      *reading.mutable_entry() = entry;
      reading.mutable_entry()->mutable_track()->set_arch(arch);
      v1::BuildSpec spec;
      spec.set_arch(arch);
      Evidence side{.spec = &spec, .build = &build};
      side.side.set_state(v1::SIDE_STATE_COMPILED);
      AddFigures(side, {}, reading);
    }
  }

  // `programs` maps each benchmark name to the first program that used it.
  static absl::Status AddResults(const std::string& path, const ResultFile& file,
                                 const v1::Entry& entry,
                                 std::map<std::string, std::string>& programs,
                                 v1::ImportResultsRequest& request) {
    v1::Reading reading;
    *reading.mutable_entry() = entry;
    v1::Track& track = *reading.mutable_entry()->mutable_track();
    track.set_gpu(file.gpu);
    if (track.gpu().empty()) return BadInput("{} does not name its GPU; give --gpu", path);
    TellOfGaps(path, file);
    for (const auto& [name, row] : file.rows) {
      if (row.seconds.empty() && !row.failed) continue;
      const std::string& first = programs.emplace(name, file.program).first->second;
      if (first != file.program)
        return BadInput(
            "{} and {} both have a benchmark {}; import each with a --benchmark of its own", first,
            file.program, name);
      v1::NamedFigures& named = *reading.add_rows();
      named.set_name(name);
      named.set_unit("s");
      if (row.seconds.empty()) {
        named.set_method(MethodOf(UsualStatistic(file)));
        named.mutable_figures()->set_broken(row.gap);
        continue;
      }
      const auto& [statistic, seconds] = *row.seconds.begin();
      named.set_method(MethodOf(statistic));
      named.mutable_figures()->set_value(Median(seconds));
      if (seconds.size() > 2) {
        const double standard_error =
            std::sqrt(NoiseOf(seconds).variance / static_cast<double>(seconds.size()));
        named.mutable_figures()->set_error(std::max(kMinRelativeError, standard_error));
      }
    }
    if (!reading.rows().empty()) *request.add_readings() = std::move(reading);
    return absl::OkStatus();
  }

  Strings files_;
  std::string suite_, date_, gpu_, toolkit_, driver_, source_;
  std::string lane_ = "imported";
  std::string benchmark_ = "imported";
  bool remove_ = false;
};

}  // namespace

CliCommand ImportCommand(Options& parent) {
  return MakeCommand<Import>(
      parent.AddCommand("import", "Import other tools' results and build logs into the history"));
}

}  // namespace warpwatch
