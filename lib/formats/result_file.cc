#include "lib/formats/result_file.h"

#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>
#include <json/reader.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <memory>
#include <set>
#include <span>

#include "lib/text/text.h"

namespace warpwatch {
namespace {

using Json = ::Json::Value;

// These accessors accept any value, because a field may be absent, null or of the wrong type.
const Json& Member(const Json& object, const char* name) {
  return object.isObject() ? object[name] : Json::nullSingleton();
}

const Json& Items(const Json& array) { return array.isArray() ? array : Json::nullSingleton(); }
const Json& Items(Json&& temporary) = delete;

std::string Text(const Json& value) {
  if (value.isDouble()) return fmt::format("{}", value.asDouble());
  if (!value.isString()) return "";
  // Text that was copied from a web page has no-break spaces in place of spaces.
  return absl::StrReplaceAll(ValidText(value.asString()), {{"\u00A0", " "}});
}

// NVBench writes its numbers as strings. Returns 0 unless the number is positive and finite.
double Amount(const Json& value) { return std::max(0.0, ParseNumber(Text(value)).value_or(0)); }

std::string FileNameOf(const Json& path) { return std::filesystem::path(Text(path)).filename(); }

// The two names of an NVBench summary: its tag, and the title that files had in its place in 2021.
struct SummaryName {
  const char* tag;
  const char* title = "";
};

// Returns 0 if the state has no such summary.
double Summary(const Json& state, const SummaryName& name) {
  const Json& summaries = Member(state, "summaries");
  if (summaries.isObject())
    return Amount(Member(Member(Member(summaries, name.title), "value"), "value"));
  for (const Json& summary : Items(summaries)) {
    if (Text(Member(summary, "tag")) != name.tag) continue;
    for (const Json& datum : Items(Member(summary, "data"))) {
      if (Text(Member(datum, "name")) == "value") return Amount(Member(datum, "value"));
    }
  }
  return 0;
}

ResultRow ReadState(const Json& state) {
  static const std::map<Statistic, SummaryName> kTimes = {
      {Statistic::kGpuMedian, {"nv/cold/time/gpu/median"}},
      {Statistic::kGpuMean, {"nv/cold/time/gpu/mean", "Average GPU Time (Cold)"}},
      {Statistic::kBatchMean, {"nv/batch/time/gpu/mean", "Average GPU Time (Batch)"}},
      {Statistic::kCpuMedian, {"nv/cpu_only/time/cpu/median"}},
      {Statistic::kCpuMean, {"nv/cpu_only/time/cpu/mean"}}};
  constexpr SummaryName kGpuNoise = {"nv/cold/time/gpu/stdev/relative",
                                     "GPU Relative Standard Deviation (Cold)"};
  constexpr SummaryName kCpuNoise = {"nv/cpu_only/time/cpu/stdev/relative"};
  ResultRow row;
  for (const auto& [statistic, name] : kTimes) {
    if (const double seconds = Summary(state, name); seconds > 0)
      row.seconds[statistic] = {seconds};
  }
  row.noise = std::max(Summary(state, kGpuNoise), Summary(state, kCpuNoise));
  if (Member(state, "is_skipped") == true) {
    const std::string reason = Text(Member(state, "skip_reason"));
    // This is how NVBench reports an exception.
    return {.gap = "it was skipped: " + FirstLines(reason, 2),
            .failed = reason.starts_with("Unexpected error")};
  }
  if (row.seconds.empty()) row.gap = "it has no time; the GPU may have been throttled";
  return row;
}

// Each axis value of the state, as " NAME=VALUE".
std::set<std::string> AxisValuesOf(const Json& state) {
  std::set<std::string> values;
  const Json& axes = Member(state, "axis_values");
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    const std::string name = axes.isObject() ? ValidText(axis.name()) : Text(Member(*axis, "name"));
    values.insert(fmt::format(" {}={}", name, Text(Member(*axis, "value"))));
  }
  return values;
}

// Both tools let a program give two benchmarks one name. `number` counts them from 1.
std::string NumberedName(const std::string& name, std::size_t number) {
  return number == 1 ? name : fmt::format("{} #{}", name, number);
}

// The files of 2021 have objects, keyed by name, where later ones have arrays of states, axis
// values and summaries.
std::vector<ResultFile> ReadNvbench(const Json& root) {
  std::map<std::string, std::string> model_of_device;
  const Json& devices = Items(Member(root, "devices"));
  for (const Json& device : devices) {
    const std::string id = Text(Member(device, "id"));
    const std::string model = Text(Member(device, "name"));
    // A device without a name must not be taken for one of the others.
    model_of_device[id] = model.empty() && devices.size() > 1 ? "unnamed device " + id : model;
  }
  std::map<std::string, std::set<std::string>> devices_of_model;
  for (const Json& benchmark : Items(Member(root, "benchmarks"))) {
    for (const Json& state : Member(benchmark, "states")) {
      const std::string device = Text(Member(state, "device"));
      devices_of_model[model_of_device[device]].insert(device);
    }
  }
  // A benchmark that runs only on the CPU has no device. It is filed with the first GPU.
  std::map<std::string, ResultFile> by_model;
  std::map<std::pair<std::string, std::string>, std::size_t> uses;
  const auto first_gpu = devices_of_model.upper_bound("");
  const std::string default_model = first_gpu == devices_of_model.end() ? "" : first_gpu->first;
  for (const Json& benchmark : Items(Member(root, "benchmarks"))) {
    for (const Json& state : Member(benchmark, "states")) {
      const std::string device = Text(Member(state, "device"));
      const std::string& model = model_of_device[device];
      std::set<std::string> axes = AxisValuesOf(state);
      if (devices_of_model[model].size() > 1) axes.insert(" Device=" + device);
      const std::string name =
          fmt::format("{}{}", Text(Member(benchmark, "name")), fmt::join(axes, ""));
      const std::string& filed_model = model.empty() ? default_model : model;
      by_model[filed_model].rows[NumberedName(name, ++uses[{filed_model, name}])] =
          ReadState(state);
    }
  }
  const Json& arguments = Items(Member(Member(root, "meta"), "argv"));
  std::vector<ResultFile> files;
  for (auto& [model, file] : by_model) {
    file.tool = BenchmarkTool::kNvbench;
    file.gpu = model;
    if (!arguments.empty()) file.program = FileNameOf(arguments[0]);
    files.push_back(std::move(file));
  }
  return files;
}

// Returns `count` values with the given mean and sample standard deviation. A verdict depends only
// on these three statistics, so the values can stand in for repetitions that the file omits.
std::vector<double> ValuesWith(std::size_t count, double mean, double deviation) {
  std::vector<double> values(count, mean);
  const std::size_t pairs = count / 2;
  if (pairs == 0) return values;
  const double offset =
      deviation * std::sqrt(static_cast<double>(count - 1) / static_cast<double>(2 * pairs));
  for (std::size_t i = 0; i < pairs; ++i) {
    values[2 * i] += offset;
    values[2 * i + 1] -= offset;
  }
  return values;
}

absl::Status ReadGoogleBenchmark(const Json& root, ResultFile& file) {
  constexpr double kMaxRepetitions = 10'000;
  static const std::map<std::string, double> kUnits = {
      {"", 1e-9}, {"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}};
  static const LazyRE2 kOldAggregate = {"(.*)_(mean|median|stddev|cv|BigO|RMS)"};
  file.tool = BenchmarkTool::kGoogleBenchmark;
  file.program = FileNameOf(Member(Member(root, "context"), "executable"));
  std::map<std::string, std::map<std::string, double>> aggregates;
  // For each name, the number of each family and instance that has it.
  std::map<std::string, std::map<Strings, std::size_t>> numbers;
  for (const Json& run : Items(Member(root, "benchmarks"))) {
    const std::string type = Text(Member(run, "run_type"));
    std::string name = Text(Member(run, Member(run, "run_name").isString() ? "run_name" : "name"));
    std::string aggregate = Text(Member(run, "aggregate_name"));
    // Old versions have no run_type, and mark an aggregate only by a suffix on its name.
    if (type.empty()) RE2::FullMatch(std::string(name), *kOldAggregate, &name, &aggregate);
    auto& instances = numbers[name];
    const Strings instance = {Text(Member(run, "family_index")),
                              Text(Member(run, "per_family_instance_index"))};
    name = NumberedName(name, instances.emplace(instance, instances.size() + 1).first->second);
    const auto unit = kUnits.find(Text(Member(run, "time_unit")));
    if (unit == kUnits.end()) {
      return BadInput("{} has the unknown time_unit \"{}\"", name, Text(Member(run, "time_unit")));
    }
    const double seconds = unit->second * Amount(Member(run, "real_time"));
    if (!aggregate.empty() || type == "aggregate") {
      aggregates[name][aggregate] = seconds;
      aggregates[name]["repetitions"] = Amount(Member(run, "repetitions"));
    } else if (Member(run, "error_occurred") == true) {
      file.rows[name] = {.gap = "it failed: " + Text(Member(run, "error_message")), .failed = true};
    } else if (ResultRow& row = file.rows[name]; row.failed) {
      continue;
    } else if (Member(run, "skipped") == true) {
      row.gap = "it was skipped: " + Text(Member(run, "skip_message"));
    } else if (seconds > 0) {
      row.seconds[Statistic::kRealTime].push_back(seconds);
    } else {
      row.gap = "it has no time";
    }
  }
  // With --benchmark_report_aggregates_only, the aggregates are all that a file has.
  for (auto& [name, figures] : aggregates) {
    const double centre = figures["mean"] > 0 ? figures["mean"] : figures["median"];
    if (file.rows.contains(name) || centre == 0) continue;
    const double count =
        figures.contains("stddev") ? std::clamp(figures["repetitions"], 1.0, kMaxRepetitions) : 1;
    file.rows[name].seconds[Statistic::kRealTime] =
        ValuesWith(static_cast<std::size_t>(count), centre, figures["stddev"]);
  }
  return absl::OkStatus();
}

// The position of the first line that starts a document of either format, or npos.
std::size_t FindResults(std::string_view text) {
  // The fields can be in any order, since a tool that formats JSON may have sorted them.
  static const LazyRE2 kStart = {
      R"re((?m)^[ \t]*(\{)\s*"(?:context|meta|devices|benchmarks)"\s*:)re"};
  re2::StringPiece brace;
  if (!RE2::PartialMatch({text.data(), text.size()}, *kStart, &brace)) return std::string::npos;
  return brace.data() - text.data();
}

// Parses the JSON document in the text, skipping the program's other output around it.
absl::StatusOr<Json> ParseDocument(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  // The skipped lines become blank ones, so that an error has the right line number.
  std::string json(text);
  const std::size_t start = FindResults(text);
  if (start != std::string::npos && text.find("\"benchmarks\"") > start)
    json.replace(0, start, std::ranges::count(text.substr(0, start), '\n'), '\n');
  ::Json::CharReaderBuilder reader;
  reader["allowSpecialFloats"] = true;
  Json root;
  std::string errors;
  try {
    std::unique_ptr<::Json::CharReader>(reader.newCharReader())
        ->parse(json.data(), json.data() + json.size(), &root, &errors);
  } catch (const ::Json::Exception& error) {
    errors = error.what();
  }
  if (!errors.empty()) {
    return BadInput("it is not JSON, or is cut short ({})",
                    fmt::join(Split(FirstLines(errors, 2), "* \n"), " "));
  }
  if (json.find("\"name\"", root.getOffsetLimit()) != std::string::npos) {
    return BadInput(
        "more results follow its first JSON document; save each run in a file of its own, and "
        "give the folder");
  }
  return root;
}

}  // namespace

std::string NameOf(BenchmarkTool tool) {
  return tool == BenchmarkTool::kNvbench ? "NVBench" : "Google Benchmark";
}

bool ContainsResults(std::string_view text) {
  return RE2::PartialMatch({text.data(), text.size()}, R"("benchmarks"\s*:\s*\[)");
}

absl::StatusOr<std::vector<ResultFile>> ParseResultsByGpu(std::string_view bytes) {
  if (bytes.find('\0') != std::string_view::npos) {
    return BadInput("it is not UTF-8 text (UTF-16, perhaps)");
  }
  ASSIGN_OR_RETURN(const Json root, ParseDocument(bytes));
  const Json& benchmarks = Items(Member(root, "benchmarks"));
  if (benchmarks.empty() || !Member(benchmarks[0], "name").isString()) {
    return BadInput("it lists no benchmarks of NVBench or Google Benchmark");
  }
  if (!benchmarks[0].isMember("states")) {
    std::vector<ResultFile> files(1);
    RETURN_IF_ERROR(ReadGoogleBenchmark(root, files[0]));
    return files;
  }
  std::vector<ResultFile> files = ReadNvbench(root);
  if (files.empty()) return BadInput("its NVBench benchmarks have no states, so none of them ran");
  return files;
}

absl::StatusOr<ResultFile> ParseResultFile(std::string_view bytes) {
  ASSIGN_OR_RETURN(std::vector<ResultFile> files, ParseResultsByGpu(bytes));
  if (files.size() > 1)
    return BadInput("it has results from both {} and {}", files[0].gpu, files[1].gpu);
  return std::move(files[0]);
}

}  // namespace warpwatch
