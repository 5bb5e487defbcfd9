#include "lib/formats/result_file.h"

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
  return value.isString() ? ValidText(value.asString()) : "";
}

// NVBench writes its numbers as strings. Returns 0 unless the number is positive and finite.
double Amount(const Json& value) { return std::max(0.0, ParseNumber(Text(value)).value_or(0)); }

double Summary(const Json& state, const std::string& tag) {
  for (const Json& summary : Items(Member(state, "summaries"))) {
    if (Text(Member(summary, "tag")) != tag) continue;
    for (const Json& datum : Items(Member(summary, "data"))) {
      if (Text(Member(datum, "name")) == "value") return Amount(Member(datum, "value"));
    }
  }
  return 0;
}

ResultRow ReadState(const Json& state) {
  static const std::map<Statistic, std::string> kTags = {
      {Statistic::kGpuMedian, "nv/cold/time/gpu/median"},
      {Statistic::kGpuMean, "nv/cold/time/gpu/mean"},
      {Statistic::kBatchMean, "nv/batch/time/gpu/mean"},
      {Statistic::kCpuMedian, "nv/cpu_only/time/cpu/median"},
      {Statistic::kCpuMean, "nv/cpu_only/time/cpu/mean"}};
  ResultRow row;
  for (const auto& [statistic, tag] : kTags) {
    if (const double seconds = Summary(state, tag); seconds > 0) row.seconds[statistic] = {seconds};
  }
  row.noise = std::max(Summary(state, "nv/cold/time/gpu/stdev/relative"),
                       Summary(state, "nv/cpu_only/time/cpu/stdev/relative"));
  if (Member(state, "is_skipped") == true) {
    const std::string reason = Text(Member(state, "skip_reason"));
    // This is how NVBench reports an exception.
    return {.gap = "it was skipped: " + FirstLines(reason, 2),
            .failed = reason.starts_with("Unexpected error")};
  }
  if (row.seconds.empty()) row.gap = "it has no time; the GPU may have been throttled";
  return row;
}

void ReadNvbench(const Json& root, ResultFile& file) {
  file.tool = BenchmarkTool::kNvbench;
  const Json& arguments = Items(Member(Member(root, "meta"), "argv"));
  if (!arguments.empty()) file.program = Text(arguments[0]);
  std::set<std::string> devices;
  for (const Json& benchmark : Items(Member(root, "benchmarks"))) {
    for (const Json& state : Items(Member(benchmark, "states")))
      devices.insert(Text(Member(state, "device")));
  }
  for (const Json& device : Items(Member(root, "devices"))) {
    if (devices.contains(Text(Member(device, "id")))) file.gpu = Text(Member(device, "name"));
  }
  for (const Json& benchmark : Items(Member(root, "benchmarks"))) {
    for (const Json& state : Items(Member(benchmark, "states"))) {
      std::set<std::string> axes;
      for (const Json& axis : Items(Member(state, "axis_values"))) {
        axes.insert(fmt::format(" {}={}", Text(Member(axis, "name")), Text(Member(axis, "value"))));
      }
      if (devices.size() > 1) axes.insert(" Device=" + Text(Member(state, "device")));
      file.rows[fmt::format("{}{}", Text(Member(benchmark, "name")), fmt::join(axes, ""))] =
          ReadState(state);
    }
  }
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
  file.program = Text(Member(Member(root, "context"), "executable"));
  std::map<std::string, std::map<std::string, double>> aggregates;
  for (const Json& run : Items(Member(root, "benchmarks"))) {
    const std::string type = Text(Member(run, "run_type"));
    std::string name = Text(Member(run, Member(run, "run_name").isString() ? "run_name" : "name"));
    std::string aggregate = Text(Member(run, "aggregate_name"));
    // Old versions have no run_type, and mark an aggregate only by a suffix on its name.
    if (type.empty()) RE2::FullMatch(std::string(name), *kOldAggregate, &name, &aggregate);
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

}  // namespace

std::string NameOf(BenchmarkTool tool) {
  return tool == BenchmarkTool::kNvbench ? "NVBench" : "Google Benchmark";
}

absl::StatusOr<ResultFile> ParseResultFile(std::string_view bytes) {
  if (bytes.find('\0') != std::string_view::npos) {
    return BadInput("it is not UTF-8 text (UTF-16, perhaps)");
  }
  ::Json::CharReaderBuilder reader;
  reader["allowSpecialFloats"] = true;
  reader["failIfExtra"] = true;
  Json root;
  std::string errors;
  try {
    std::unique_ptr<::Json::CharReader>(reader.newCharReader())
        ->parse(bytes.begin(), bytes.end(), &root, &errors);
  } catch (const ::Json::Exception& error) {
    errors = error.what();
  }
  if (!errors.empty()) {
    return BadInput("it is not JSON, or is cut short ({})",
                    fmt::join(Split(FirstLines(errors, 2), "* \n"), " "));
  }
  const Json& benchmarks = Items(Member(root, "benchmarks"));
  if (benchmarks.empty() || !Member(benchmarks[0], "name").isString()) {
    return BadInput("it lists no benchmarks of NVBench or Google Benchmark");
  }
  ResultFile file;
  if (benchmarks[0].isMember("states")) {
    ReadNvbench(root, file);
  } else {
    RETURN_IF_ERROR(ReadGoogleBenchmark(root, file));
  }
  file.program = std::filesystem::path(file.program).filename();
  return file;
}

}  // namespace warpwatch
