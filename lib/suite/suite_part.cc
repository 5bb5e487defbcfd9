#include "lib/suite/suite_part.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

namespace warpwatch {
namespace {

bool IsNamed(const v1::Build& build, const std::string& name) { return build.name() == name; }

bool IsNamed(const v1::Benchmark& benchmark, const std::string& name) {
  return benchmark.name() == name || benchmark.name().starts_with(name + " ");
}

template <class Part>
bool IsAmong(const Part& part, const Strings& names) {
  return std::ranges::any_of(names, [&](const std::string& name) { return IsNamed(part, name); });
}

template <class Parts>
absl::Status CheckPartNames(const char* noun, const Strings& names, const Parts& parts) {
  for (const std::string& name : names) {
    if (std::ranges::any_of(parts, [&](const auto& part) { return IsNamed(part, name); })) continue;
    Strings known;
    for (const auto& part : parts) known.push_back(part.name());
    std::erase(known, "");
    if (known.empty()) known.emplace_back("none");
    return BadInput("the suite has no {} \"{}\"; it has {}", noun, name, fmt::join(known, ", "));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status KeepPart(const Strings& builds, const Strings& benchmarks, v1::Suite& suite) {
  if (builds.empty() && benchmarks.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(CheckPartNames("build", builds, suite.builds()));
  RETURN_IF_ERROR(CheckPartNames("benchmark", benchmarks, suite.benchmarks()));
  std::set<std::string> needed(builds.begin(), builds.end());
  for (v1::Benchmark& benchmark : std::exchange(*suite.mutable_benchmarks(), {})) {
    if (!IsAmong(benchmark, benchmarks) && std::ranges::count(builds, benchmark.build()) == 0)
      continue;
    needed.insert(benchmark.build());
    *suite.add_benchmarks() = std::move(benchmark);
  }
  for (v1::Build& build : std::exchange(*suite.mutable_builds(), {})) {
    if (needed.contains(build.name())) *suite.add_builds() = std::move(build);
  }
  return absl::OkStatus();
}

}  // namespace warpwatch
