#include "lib/report/breakdown.h"

#include "lib/report/cells.h"
#include "lib/report/table.h"

namespace warpwatch {
namespace {

constexpr int kShownBreakdownRows = 3;

std::string WithPrefix(double value, std::string_view unit) {
  for (const auto& [size, prefix] : {std::pair(1e9, "G"), {1e6, "M"}, {1e3, "k"}}) {
    if (value >= size) return fmt::format("{:.2f} {}{}", value / size, prefix, unit);
  }
  return fmt::format("{:.0f}{}{}", value, unit.empty() ? "" : " ", unit);
}

void AddBreakdownRow(const std::string& name, const v1::BreakdownRow& row, Table& table) {
  Strings notes;
  if (!row.source().empty()) notes.push_back(row.source());
  table.Add(
      {"  " + name, FormatFigure(row.base(), row.unit()), FormatFigure(row.candidate(), row.unit()),
       row.base() > 0 ? SignedChange(row.candidate() / row.base()) : ""},
      notes);
}

}  // namespace

std::string FormatFigure(double value, v1::BreakdownUnit unit) {
  switch (unit) {
    case v1::BREAKDOWN_UNIT_SECONDS:
      return FormatSeconds(value);
    case v1::BREAKDOWN_UNIT_FRACTION:
      return fmt::format("{:.1f}%", 100 * value);
    case v1::BREAKDOWN_UNIT_BYTES:
      return WithPrefix(value, "B");
    default:
      return WithPrefix(value, "");
  }
}

std::string RenderBreakdown(const v1::Breakdown& breakdown, bool coloured) {
  if (breakdown.totals().empty()) return breakdown.text().empty() ? "" : Wrap(breakdown.text(), 2);
  Table table({"  ONE LAUNCH, PROFILED", ">BASE", ">CANDIDATE", ">CHANGE"});
  const auto add_growing = [&](const auto& rows, const std::string& before, double total) {
    // A row that adds less than this share of its total is not worth a line.
    constexpr double kMinGrowthShare = 0.005;
    for (int i = 0; i < std::min(rows.size(), kShownBreakdownRows); ++i) {
      if (rows[i].candidate() - rows[i].base() >= kMinGrowthShare * total)
        AddBreakdownRow(before + rows[i].name(), rows[i], table);
    }
  };
  for (const v1::BreakdownRow& total : breakdown.totals()) {
    AddBreakdownRow(total.name(), total, table);
    if (total.unit() == v1::BREAKDOWN_UNIT_SECONDS) {
      add_growing(breakdown.stalls(), "  ", total.base());
      add_growing(breakdown.lines(), "  at ", total.base());
    } else if (total.unit() == v1::BREAKDOWN_UNIT_COUNT) {
      add_growing(breakdown.instructions(), "  ", total.base());
    }
  }
  return table.Render(coloured);
}

}  // namespace warpwatch
