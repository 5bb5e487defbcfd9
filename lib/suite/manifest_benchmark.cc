#include "lib/suite/manifest_benchmark.h"

#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "lib/formats/output_match.h"
#include "lib/suite/window.h"

namespace warpwatch {
namespace {

constexpr std::size_t kMaxCases = 1000;

std::string ReadPattern(const ManifestTable& table, const std::string& key) {
  std::string text = table.Text(key).value_or("");
  if (const RE2 pattern(text, RE2::Quiet); !pattern.ok()) {
    table.Fail(key, fmt::format("{} is not a regular expression: {}", key, pattern.error()));
  }
  return text;
}

v1::OutputCheck ReadOutputCheck(const ManifestTable& table, bool has_reference) {
  Strings keys = {"file", "type", "lines", "tolerance", "absolute"};
  if (has_reference) keys.emplace_back("reference");
  table.AllowKeys(keys);
  v1::OutputCheck check;
  check.set_file(table.Path("file"));
  check.set_reference(table.Path("reference"));
  if (has_reference && check.reference().empty()) {
    table.Fail("reference", "same_as_reference needs reference = \"FILE\"");
  }
  check.set_type(table.Text("type").value_or("text"));
  if (std::ranges::count(OutputTypes(), check.type()) == 0) {
    table.Fail("type", fmt::format("type must be one of {}", fmt::join(OutputTypes(), ", ")));
  }
  check.set_lines(ReadPattern(table, "lines"));
  check.set_tolerance(table.Amount("tolerance").value_or(0));
  check.set_absolute(table.Amount("absolute").value_or(0));
  return check;
}

v1::Check ReadCheck(const ManifestTable& table) {
  table.AllowKeys(
      {"exit_status", "output_matches", "known_fault", "same_as_base", "same_as_reference"});
  v1::Check check;
  check.set_exit_status(table.Integer("exit_status").value_or(0));
  check.set_output_matches(ReadPattern(table, "output_matches"));
  check.set_known_fault(ReadPattern(table, "known_fault"));
  for (const std::string key : {"same_as_base", "same_as_reference"}) {
    for (const ManifestTable& output : table.OneOrMoreTables(key)) {
      *check.add_outputs() = ReadOutputCheck(output, key == "same_as_reference");
    }
  }
  return check;
}

v1::Metric ReadMetric(const std::string& name, const ManifestTable& table) {
  table.AllowKeys({"pattern", "unit", "better"});
  v1::Metric metric;
  metric.set_name(name);
  metric.set_pattern(ReadPattern(table, "pattern"));
  if (RE2(metric.pattern(), RE2::Quiet).NumberOfCapturingGroups() != 1) {
    table.Fail("pattern", R"(a metric needs a pattern with one group, such as 'Time = (\S+)')");
  }
  metric.set_unit(table.Text("unit").value_or(""));
  // Only a time has a default direction. A wrong guess for a rate would invert every verdict.
  const bool is_time = RE2::FullMatch(metric.unit(), "(n|u|µ|m)?s|sec(onds)?|min");
  const std::string better = table.Text("better").value_or(is_time ? "lower" : "");
  if (better != "lower" && better != "higher") {
    table.Fail("better", R"(a metric that is not a time needs better = "lower" or "higher")");
  }
  metric.set_higher_is_better(better == "higher");
  return metric;
}

// The key's value is true, false or a window.
void ReadQuick(const ManifestTable& table, v1::Benchmark& benchmark) {
  const Strings values = table.List("quick");
  if (!table.Has("quick") || values == Strings{"false"}) return;
  const std::string text = values.size() == 1 ? values[0] : "";
  const auto window = text == "true" ? v1::Quick() : ParseWindow(text);
  if (window.ok()) {
    *benchmark.mutable_quick() = *window;
  } else {
    table.Fail("quick", "quick, unless it is true or false, " + Message(window.status()));
  }
}

void ReadMeasures(const ManifestTable& table, v1::Benchmark& benchmark) {
  const ManifestTable metrics = table.Table("metrics");
  for (const std::string& name : metrics.Keys()) {
    *benchmark.add_metrics() = ReadMetric(name, metrics.Table(name));
  }
  benchmark.set_result_file(table.Path("results"));
  const ManifestTable kernels = table.Table("kernels");
  kernels.AllowKeys({"include", "exclude", "compare_outputs"});
  benchmark.set_ignore_outputs(!kernels.Boolean("compare_outputs").value_or(true));
  for (const std::string& part : kernels.List("include")) benchmark.add_include_kernels(part);
  for (const std::string& part : kernels.List("exclude")) benchmark.add_exclude_kernels(part);
  benchmark.set_jit(table.Boolean("jit").value_or(false));
  benchmark.set_untraced(!table.Boolean("trace").value_or(true));
  if (const auto threshold = ReadThreshold(table)) benchmark.set_threshold(*threshold);
}

void ReadBuildAndCommand(const ManifestTable& table, const v1::Suite& suite,
                         v1::Benchmark& benchmark) {
  Strings builds;
  for (const v1::Build& build : suite.builds()) builds.push_back(build.name());
  if (table.IsFalse("build") || (builds.empty() && !table.Has("build"))) {
    benchmark.set_command(table.Text("command").value_or(""));
    if (Trim(benchmark.command()).empty())
      table.Fail("command",
                 "a benchmark needs a command, or else a [[build]] that makes its program");
    return;
  }
  benchmark.set_build(
      table.Text("build").value_or(builds.size() == 1 ? builds[0] : benchmark.name()));
  const auto build = std::ranges::find(suite.builds(), benchmark.build(), &v1::Build::name);
  if (build == suite.builds().end()) {
    const std::string nearest =
        builds.empty() ? "false" : fmt::format("\"{}\"", Nearest(benchmark.build(), builds));
    table.Fail("build", fmt::format("no build is named \"{}\"; did you mean build = {}?",
                                    benchmark.build(), nearest));
  } else if (!table.Has("command") && !build->command().empty() && build->outputs_size() != 1) {
    table.Fail("command", "a benchmark needs a command, unless its build has exactly one output");
  } else {
    const std::string& program = build->outputs().empty() ? build->name() : build->outputs(0);
    benchmark.set_command(table.Text("command").value_or(ShellJoin({"./" + program})));
  }
}

v1::Benchmark ReadBenchmark(const ManifestTable& table, const v1::Suite& suite) {
  table.AllowKeys({"name", "build", "command", "parameters", "environment", "data", "timeout",
                   "threshold", "check", "metrics", "results", "kernels", "trace", "quick", "jit"});
  v1::Benchmark benchmark;
  benchmark.set_name(table.Text("name").value_or(""));
  if (benchmark.name().empty()) table.Fail("name", "a benchmark needs a name");
  ReadBuildAndCommand(table, suite, benchmark);
  for (const auto& [name, value] : table.Variables("environment")) {
    (*benchmark.mutable_environment())[name] = value;
  }
  for (const std::string& path : table.Paths("data")) benchmark.add_data_paths(path);
  if (const auto seconds = table.Seconds("timeout")) benchmark.set_timeout_seconds(*seconds);
  *benchmark.mutable_check() = ReadCheck(table.Table("check"));
  ReadMeasures(table, benchmark);
  ReadQuick(table, benchmark);
  return benchmark;
}

// Replaces a parameter's placeholder, such as "{size}". Returns whether the benchmark had any.
bool Substitute(const std::string& placeholder, const std::string& value,
                v1::Benchmark& benchmark) {
  int uses = absl::StrReplaceAll({{placeholder, ShellJoin({value})}}, benchmark.mutable_command());
  const auto fill = [&](std::string* text) {
    uses += absl::StrReplaceAll({{placeholder, value}}, text);
  };
  for (auto& variable : *benchmark.mutable_environment()) fill(&variable.second);
  for (std::string& path : *benchmark.mutable_data_paths()) fill(&path);
  fill(benchmark.mutable_result_file());
  for (v1::OutputCheck& check : *benchmark.mutable_check()->mutable_outputs()) {
    fill(check.mutable_file());
    fill(check.mutable_reference());
  }
  return uses > 0;
}

// Returns a benchmark for each combination of parameter values, named like "solve size=64".
std::vector<v1::Benchmark> Expand(const v1::Benchmark& benchmark, const ManifestTable& parameters) {
  std::vector<v1::Benchmark> cases = {benchmark};
  for (const std::string& name : parameters.Keys()) {
    const Strings values = parameters.List(name);
    if (values.empty() || values.size() * cases.size() > kMaxCases) {
      parameters.Fail(name, fmt::format("parameters must give 1 to {} combinations", kMaxCases));
      break;
    }
    for (const v1::Benchmark& partial : std::exchange(cases, {})) {
      for (const std::string& value : values) {
        v1::Benchmark& expanded = cases.emplace_back(partial);
        expanded.set_name(fmt::format("{} {}={}", partial.name(), name, value));
        (*expanded.mutable_parameters())[name] = value;
        if (Substitute("{" + name + "}", value, expanded)) continue;
        parameters.Fail(name, fmt::format("the command does not use {{{}}}", name));
      }
    }
  }
  return cases;
}

void CheckInputs(const v1::Benchmark& benchmark, const ManifestTable& table, const fs::path& folder,
                 const FileMap& files) {
  for (const std::string& path : benchmark.data_paths()) {
    if (IsFile(folder / path) || IsFolder(folder / path)) continue;
    table.Fail("data", fmt::format("\"{}\" does not exist", path));
  }
  for (const v1::OutputCheck& check : benchmark.check().outputs()) {
    const std::string& path = check.reference();
    if (path.empty() || files.contains(path) ||
        (IsFile(folder / path) && IsWithin(path, benchmark.data_paths()))) {
      continue;
    }
    table.Fail("check",
               fmt::format("the reference \"{}\" is not among the suite's files or data", path));
  }
}

}  // namespace

std::optional<double> ReadThreshold(const ManifestTable& table) {
  if (!table.Has("threshold")) return std::nullopt;
  const Strings text = table.List("threshold");
  if (const auto fraction = ParsePercent(text.size() == 1 ? text[0] : "")) return fraction;
  table.Fail("threshold", "threshold must be a positive percentage, such as \"2%\"");
  return std::nullopt;
}

std::vector<v1::Benchmark> ReadBenchmarks(const ManifestTable& table, const v1::Suite& suite,
                                          const fs::path& folder, const FileMap& files) {
  const v1::Benchmark written = ReadBenchmark(table, suite);
  const ManifestTable parameters = table.Table("parameters");
  // The first three alternatives skip braces that are not placeholders: those in quotes, as in an
  // awk program, and the shell's ${NAME}.
  static const LazyRE2 kPlaceholder = {R"('[^']*'|"[^"]*"|\$\{|\{([A-Za-z_]\w*)\})"};
  re2::StringPiece rest(written.command());
  for (std::string name; RE2::FindAndConsume(&rest, *kPlaceholder, &name);) {
    if (name.empty() || parameters.Has(name)) continue;
    table.Fail("command",
               fmt::format("the command uses {{{0}}}, but there is no parameters.{0}", name));
  }
  std::vector<v1::Benchmark> cases = Expand(written, parameters);
  for (const v1::Benchmark& benchmark : cases) CheckInputs(benchmark, table, folder, files);
  return cases;
}

}  // namespace warpwatch
