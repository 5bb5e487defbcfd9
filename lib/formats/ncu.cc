#include "lib/formats/ncu.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <array>

#include "lib/codegen/listing.h"

namespace warpwatch {
namespace {

constexpr std::array kTotalMetrics = {kDurationMetric, kInstructionsMetric, kOccupancyMetric,
                                      kDramMetric,     kL2Metric,           kCyclesMetric};

// ncu quotes every field. Its other messages start with no quote.
std::vector<Strings> QuotedRows(std::string_view csv) {
  static const LazyRE2 kField = {R"re("((?:[^"]|"")*)",?)re"};
  std::vector<Strings> rows;
  for (const std::string& line : Split(csv, "\r\n")) {
    Strings fields;
    re2::StringPiece rest(line);
    for (std::string field; RE2::Consume(&rest, *kField, &field);) fields.push_back(field);
    if (!fields.empty()) rows.push_back(std::move(fields));
  }
  return rows;
}

std::string FieldUnder(std::string_view heading, const Strings& headings, const Strings& row) {
  const auto column =
      static_cast<std::size_t>(std::ranges::find(headings, heading) - headings.begin());
  return column < std::min(row.size(), headings.size()) ? row[column] : "";
}

// Thousands may be separated by commas.
std::optional<double> NumberInField(std::string field) {
  std::erase(field, ',');
  return ParseNumber(field);
}

// Each launch has a row with its kernel's name, a row of headings, and a row for each instruction.
void AddInstructions(std::string_view source, std::size_t launch, v1::KernelProfile& profile) {
  std::size_t launches = 0;
  Strings headings;
  for (const Strings& row : QuotedRows(source)) {
    if (row[0] == "Kernel Name") {
      ++launches;
    } else if (row[0] == "Address") {
      headings = row;
    } else if (launches == launch + 1) {
      const auto count = [&](std::string_view heading) {
        const double number = NumberInField(FieldUnder(heading, headings, row)).value_or(0);
        return static_cast<std::uint64_t>(std::clamp(number, 0.0, 1e18));
      };
      const Strings words = Split(FieldUnder("Source", headings, row), " ");
      v1::ProfiledInstruction& instruction = *profile.add_instructions();
      instruction.set_opcode(OpcodeOf(fmt::to_string(fmt::join(words, " "))));
      instruction.set_executed(count("Instructions Executed"));
      instruction.set_samples(count("# Samples"));
    }
  }
}

}  // namespace

Strings NcuCommand(const std::string& program, const std::string& report) {
  return {program,
          "--clock-control=none",
          "--target-processes=all",
          "--section=WarpStateStats",
          "--section=SourceCounters",
          fmt::format("--metrics={}", fmt::join(kTotalMetrics, ",")),
          "--export=" + report};
}

std::string WhyNcuFailed(std::string_view output) {
  static const LazyRE2 kError = {R"(==ERROR== ([^\n]*[^\n.]))", RE2::Latin1};
  if (output.find("ERR_NVGPUCTRPERM") != std::string_view::npos) return kCountersRefused;
  std::string error;
  if (RE2::PartialMatch({output.data(), output.size()}, *kError, &error))
    return fmt::format("Nsight Compute says \"{}\"", FirstLines(error, 1));
  return "Nsight Compute measured no launch of it";
}

absl::StatusOr<v1::KernelProfile> ReadNcuPages(std::string_view raw, std::string_view source,
                                               const v1::LaunchShape& shape) {
  // The raw page has a row of headings, a row of units, and a row for each launch.
  constexpr std::size_t kFirstLaunchRow = 2;
  const std::vector<Strings> rows = QuotedRows(raw);
  for (std::size_t i = kFirstLaunchRow; i < rows.size(); ++i) {
    const auto has = [&](std::string_view heading, const auto& dimensions) {
      return FieldUnder(heading, rows[0], rows[i]) ==
             fmt::format("({})", fmt::join(dimensions, ", "));
    };
    if (!has("Grid Size", shape.grid()) || !has("Block Size", shape.block())) continue;
    v1::KernelProfile profile;
    for (const std::string& name : rows[0]) {
      const bool is_stall =
          name.starts_with(kStallMetricPrefix) && name.ends_with(kStallMetricSuffix);
      if (!is_stall && std::ranges::count(kTotalMetrics, name) == 0) continue;
      if (const std::optional<double> value = NumberInField(FieldUnder(name, rows[0], rows[i])))
        (*profile.mutable_metrics())[name] = *value;
    }
    AddInstructions(source, i - kFirstLaunchRow, profile);
    return profile;
  }
  return BadInput("Nsight Compute measured no launch of it in the shape that got slower");
}

}  // namespace warpwatch
