#include "lib/report/csv.h"

#include <absl/strings/str_replace.h>
#include <fmt/ranges.h>

#include <utility>

#include "lib/compare/verdict.h"
#include "lib/history/result_table.h"
#include "lib/report/cells.h"
#include "lib/report/digest.h"
#include "lib/report/headline.h"
#include "lib/report/printable.h"
#include "lib/report/regressions.h"
#include "lib/schedule/dates.h"

namespace warpwatch {
namespace {

constexpr ResourceField kCsvResources[] = {
    ResourceField::kRegisters,      ResourceField::kStackBytes,  ResourceField::kSpillStoreBytes,
    ResourceField::kSpillLoadBytes, ResourceField::kSharedBytes, ResourceField::kOccupancy};

void AddCsvPair(const Pair& pair, Csv& csv) {
  csv.Number(pair.base.value_or(0), pair.base.has_value())
      .Number(pair.candidate.value_or(0), pair.candidate.has_value());
}

// What no row shows: the findings about the whole comparison, and the kernels that have no row.
Strings RemarksForCsv(const v1::Comparison& comparison) {
  Strings remarks = TextsOf(comparison.findings());
  std::ranges::move(DescribeUncompared(comparison, UncomparedGroups::kWithoutRows),
                    std::back_inserter(remarks));
  std::ranges::move(DescribeObstacles(comparison), std::back_inserter(remarks));
  for (std::string& remark : remarks) remark.insert(0, "whole benchmark: ");
  return remarks;
}

// `remarks` follow the row's own findings.
void AddCsvRow(const v1::Comparison& comparison, const v1::KernelComparison& row, Strings remarks,
               Csv& csv) {
  if (const std::string own = JoinedFindings(row); !own.empty())
    remarks.insert(remarks.begin(), own);
  csv.Text(comparison.benchmark())
      .Text(comparison.gpu())
      .Text(comparison.arch())
      .Text(comparison.base().label())
      .Text(comparison.candidate().label());
  csv.Text(row.name())
      .Text(VerdictWords(row.verdict()))
      .Text(fmt::to_string(fmt::join(remarks, "; ")));
  csv.Number(row.ratio(), row.has_ratio())
      .Number(row.ratio_low(), row.has_ratio_low())
      .Number(row.ratio_high(), row.has_ratio_high());
  if (row.has_metric()) {
    const v1::MetricComparison& metric = row.metric();
    csv.Text(metric.unit())
        .Number(metric.base(), metric.has_base())
        .Number(metric.candidate(), metric.has_candidate());
  } else {
    csv.Text("s");
    AddCsvPair(SecondsPerLaunch(row), csv);
  }
  for (const ResourceField field : kCsvResources) AddCsvPair(Figure(row, field), csv);
  csv.EndRow();
}

}  // namespace

Csv::Csv(const Strings& headings) {
  for (const std::string& heading : headings) Text(heading);
  EndRow();
}

Csv& Csv::Text(std::string_view text) {
  std::string cell = Printable(text);
  // A leading apostrophe makes a spreadsheet take the cell as text.
  const bool looks_like_formula =
      Trim(cell).find_first_of("=+-@") == 0 || cell.find_first_of("\t\r") == 0;
  if (looks_like_formula) cell.insert(0, "'");
  // Semicolons are quoted too, because spreadsheets in some locales use them as the separator.
  if (cell.find_first_of(",;\"\t\r\n") != std::string::npos)
    cell = '"' + absl::StrReplaceAll(cell, {{"\"", "\"\""}}) + '"';
  text_ += cell + ",";
  return *this;
}

Csv& Csv::Number(double number, bool known) {
  text_ += known ? fmt::format("{:.10g},", number) : ",";
  return *this;
}

// The line ending replaces the comma after the last cell.
void Csv::EndRow() { text_.replace(text_.size() - 1, 1, "\r\n"); }

std::string ToCsv(const google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons) {
  Strings headings = {"benchmark",  "gpu",     "arch",       "base",           "candidate",
                      "kernel",     "verdict", "findings",   "ratio",          "ratio_low",
                      "ratio_high", "unit",    "base_value", "candidate_value"};
  for (const ResourceField field : kCsvResources)
    headings.insert(headings.end(), {"base_" + FieldName(field), "candidate_" + FieldName(field)});
  Csv csv(headings);
  for (const v1::Comparison& comparison : comparisons) {
    // Only the comparison's first row gets the remarks.
    Strings remarks = RemarksForCsv(comparison);
    for (const v1::KernelComparison& row : comparison.kernels())
      AddCsvRow(comparison, row, std::exchange(remarks, {}), csv);
    if (!comparison.kernels().empty() && !IsWorseOnlyAsAWhole(comparison)) continue;
    // A row without a kernel name carries the verdict that no kernel's row shows.
    v1::KernelComparison whole;
    whole.set_verdict(comparison.verdict());
    if (comparison.gpu_time().ratio() > 0) whole.set_ratio(comparison.gpu_time().ratio());
    whole.add_findings()->set_text(comparison.candidate().reason().empty()
                                       ? comparison.base().reason()
                                       : comparison.candidate().reason());
    AddCsvRow(comparison, whole, remarks, csv);
  }
  return csv.text();
}

std::string ToCsv(const v1::GetHistoryResponse& history) {
  Csv csv({"time",      "suite",    "sweep",     "benchmark",   "kernel",
           "method",    "gpu",      "arch",      "lane",        "toolkit",
           "driver",    "source",   "gpu_uuid",  "value",       "unit",
           "error",     "launches", "registers", "stack_bytes", "spill_store_bytes",
           "occupancy", "broken",   "job"});
  for (const v1::TimeSeries& series : history.series()) {
    const v1::Track& track = series.track();
    for (const v1::Point& point : series.points()) {
      const v1::Entry& entry = point.entry();
      const v1::Figures& figures = point.figures();
      csv.Text(FormatDateTime(entry.time()))
          .Text(track.suite())
          .Text(track.sweep())
          .Text(track.benchmark())
          .Text(series.name())
          .Text(series.method());
      csv.Text(track.gpu())
          .Text(track.arch())
          .Text(track.lane())
          .Text(entry.toolkit())
          .Text(entry.driver())
          .Text(entry.source())
          .Text(entry.gpu_uuid());
      csv.Number(figures.value(), figures.has_value())
          .Text(series.unit())
          .Number(figures.error(), figures.has_error())
          .Number(figures.launches(), figures.has_launches());
      csv.Number(figures.registers(), figures.has_registers())
          .Number(figures.stack_bytes(), figures.has_stack_bytes());
      csv.Number(figures.spill_store_bytes(), figures.has_spill_store_bytes())
          .Number(figures.occupancy(), figures.has_occupancy());
      csv.Text(WhyBroken(point))
          .Number(static_cast<double>(entry.job()), entry.job() != 0)
          .EndRow();
    }
  }
  return csv.text();
}

std::string ToCsv(const v1::ListRegressionsResponse& list) {
  Csv csv({"regression", "suite",  "state",        "first_seen", "confirmed",   "changed",
           "benchmark",  "kernel", "gpu",          "lane",       "measure",     "before",
           "after",      "ratio",  "seconds_lost", "recovered",  "explanation", "note",
           "closure",    "sweep",  "arch"});
  for (const v1::Regression& regression : list.regressions()) {
    const std::string note =
        regression.events().empty() ? "" : regression.events().rbegin()->note();
    // A regression without kernels still gets one row.
    for (int i = 0; i < std::max(1, regression.kernels_size()); ++i) {
      const v1::Suspect& kernel =
          regression.kernels().empty() ? v1::Suspect::default_instance() : regression.kernels(i);
      csv.Text(std::to_string(regression.regression()))
          .Text(regression.suite())
          .Text(StateWords(regression.state()))
          .Text(FormatDateTime(regression.first_seen()));
      csv.Text(fmt::to_string(regression.confirmed()))
          .Text(CauseOf(regression))
          .Text(kernel.benchmark())
          .Text(kernel.name())
          .Text(kernel.gpu())
          .Text(kernel.lane());
      csv.Text(kernel.measure())
          .Number(kernel.before())
          .Number(kernel.after())
          .Number(kernel.ratio(), kernel.has_ratio())
          .Number(kernel.seconds_lost());
      csv.Text(fmt::to_string(kernel.recovered())).Text(regression.explanation()).Text(note);
      csv.Text(ClosureWords(regression.closure()))
          .Text(kernel.sweep())
          .Text(kernel.arch())
          .EndRow();
    }
  }
  return csv.text();
}

}  // namespace warpwatch
