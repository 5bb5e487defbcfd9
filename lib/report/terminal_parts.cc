#include "lib/report/terminal_parts.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "lib/compare/finding_kinds.h"
#include "lib/compare/uncompared.h"
#include "lib/compare/verdict.h"
#include "lib/report/cells.h"
#include "lib/report/digest.h"

namespace warpwatch {
namespace {

// A shorter table gets no line that counts its verdicts.
constexpr std::size_t kMinRowsForTally = 5;

bool Failed(const v1::Side& side) {
  return side.state() == v1::SIDE_STATE_BROKEN || side.state() == v1::SIDE_STATE_UNSUPPORTED;
}

std::string TimePerLaunchCell(const ReportRow& row) {
  const v1::KernelComparison& kernel = *row.kernel;
  std::string time = SecondsCell(SecondsPerLaunch(kernel));
  if (!row.comparison->has_candidate() ||
      kernel.has_base_seconds() == kernel.has_candidate_seconds())
    return time;
  return kernel.has_base_seconds() ? time + " → none" : "none → " + time;
}

}  // namespace

std::string SectionHeading(const ComparisonSet& section, bool coloured) {
  const v1::Comparison& first = *section.front();
  std::string title = first.base().label();
  if (first.has_candidate()) title += " → " + first.candidate().label();
  if (!first.gpu().empty()) title += " on " + first.gpu();
  std::set<std::string> archs;
  for (const v1::Comparison* comparison : section) archs.insert(comparison->arch());
  if (!first.arch().empty()) {
    const std::string list = fmt::to_string(fmt::join(archs, ", "));
    title += first.gpu().empty() ? fmt::format(" for {}, compile-only", list)
                                 : fmt::format(" ({})", list);
  }
  Strings differences;
  Strings drivers;
  const auto add_once = [](const std::string& item, Strings& items) {
    if (std::ranges::count(items, item) == 0) items.push_back(item);
  };
  for (const v1::Comparison* comparison : section) {
    for (const v1::Difference& difference : comparison->differences())
      add_once(DescribeDifference(difference), differences);
    // If the sides ran with different drivers, the differences name both.
    const std::string& driver = comparison->base().driver();
    const std::string& other_driver = comparison->candidate().driver();
    if (!driver.empty() && (other_driver.empty() || other_driver == driver))
      add_once(driver, drivers);
  }
  for (const std::string& driver : drivers) title += ", driver " + driver;
  std::string text = Paint(Wrap(title, 0), Colour::kBold, coloured);
  if (!differences.empty())
    text += Wrap(fmt::format("Differs: {}", fmt::join(differences, "; ")), 0);
  return text;
}

Strings NotesOf(const v1::Comparison& comparison, const v1::KernelComparison& kernel) {
  const bool is_printed_above = !comparison.candidate().reason().empty();
  Strings notes;
  for (const v1::Finding& finding : kernel.findings()) {
    if (KindOf(finding) != FindingKind::kBroken || !is_printed_above)
      notes.push_back(finding.text());
  }
  return notes;
}

std::vector<ReportRow> RowsOf(const ComparisonSet& section, bool all, bool metrics) {
  std::vector<ReportRow> rows;
  for (const v1::Comparison* comparison : section) {
    for (const v1::KernelComparison& kernel : comparison->kernels()) {
      const bool failed = Failed(comparison->base()) || Failed(comparison->candidate());
      // Where nothing was traced, a kernel with no findings has nothing to show.
      const bool untraced = !metrics && comparison->base().state() == v1::SIDE_STATE_TIMED &&
                            !comparison->has_gpu_time() && !kernel.has_ratio();
      const bool has_content = (!failed && !untraced) || !NotesOf(*comparison, kernel).empty();
      if (kernel.has_metric() == metrics && (all || (has_content && !IsForeign(kernel))))
        rows.push_back({comparison, &kernel});
    }
  }
  SortRows(rows);
  return rows;
}

std::string WordsFor(const ReportRow& row) {
  const std::optional<UncomparedReason> reason = WhyNotCompared(*row.comparison, *row.kernel);
  if (reason == UncomparedReason::kNotLaunched) return "not launched";
  if (reason == UncomparedReason::kNotSeen) return "not seen";
  return RowWords(*row.kernel);
}

Strings KernelHeadings(bool timed) {
  if (timed) return {"VERDICT", "KERNEL", ">TIME/LAUNCH", ">CHANGE", ">REGISTERS", ">CODE (B)"};
  return {"VERDICT", "KERNEL", ">REGISTERS", ">STACK (B)", ">SPILL (B)", ">OCCUPANCY", ">CODE (B)"};
}

Strings KernelCells(const ReportRow& row, const std::string& name, bool timed) {
  const v1::KernelComparison& kernel = *row.kernel;
  const auto count = [&](ResourceField field) { return CountCell(Figure(kernel, field)); };
  if (timed) {
    return {WordsFor(row),
            name,
            TimePerLaunchCell(row),
            ChangeCell(kernel),
            count(ResourceField::kRegisters),
            count(ResourceField::kCodeBytes)};
  }
  return {WordsFor(row),
          name,
          count(ResourceField::kRegisters),
          count(ResourceField::kStackBytes),
          count(ResourceField::kSpillStoreBytes),
          PercentCell(Figure(kernel, ResourceField::kOccupancy)),
          count(ResourceField::kCodeBytes)};
}

std::string Tally(const std::vector<ReportRow>& rows, const char* noun) {
  std::map<std::pair<int, std::string>, int> counts;
  for (const ReportRow& row : rows) {
    const bool is_high_risk = row.kernel->risk() == v1::RISK_HIGH;
    const int rank =
        is_high_risk ? 2 * Rank(v1::VERDICT_AT_RISK) - 1 : 2 * Rank(row.kernel->verdict());
    ++counts[{rank, WordsFor(row)}];
  }
  if (rows.size() < kMinRowsForTally || counts.begin()->first.second.empty()) return "";
  Strings parts;
  for (const auto& [key, count] : counts) parts.push_back(fmt::format("{} {}", count, key.second));
  return Wrap(fmt::format("{}: {}.", Count(rows.size(), noun), fmt::join(parts, ", ")), 0);
}

}  // namespace warpwatch
