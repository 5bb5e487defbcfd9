#include "lib/history/result_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>

namespace warpwatch {
namespace {

// A plain conversion would turn 0.1f into 0.10000000149.
double ShortestDecimal(float figure) { return std::stod(fmt::to_string(figure)); }

}  // namespace

v1::Figures StoredFigures::ToFigures() const {
  v1::Figures figures;
  if (!std::isnan(value)) figures.set_value(ShortestDecimal(value));
  if (!std::isnan(error)) figures.set_error(ShortestDecimal(error));
  if (!std::isnan(launches)) figures.set_launches(ShortestDecimal(launches));
  if (!std::isnan(registers)) figures.set_registers(std::lround(registers));
  if (!std::isnan(stack_bytes)) figures.set_stack_bytes(std::lround(stack_bytes));
  if (!std::isnan(spill_store_bytes)) figures.set_spill_store_bytes(std::lround(spill_store_bytes));
  if (!std::isnan(occupancy)) figures.set_occupancy(ShortestDecimal(occupancy));
  figures.set_origin(origin);
  if (broken != nullptr) figures.set_broken(*broken);
  return figures;
}

const std::string& WhyBroken(const v1::Entry& entry, const StoredFigures& result) {
  return result.broken != nullptr ? *result.broken : entry.broken();
}

const std::string& WhyBroken(const v1::Point& point) {
  return point.figures().broken().empty() ? point.entry().broken() : point.figures().broken();
}

const v1::TimeSeries& SeriesColumn::SeriesAt(std::size_t entry) const {
  for (const SeriesColumn& part : parts) {
    if (part.cells[entry].present()) return part.series;
  }
  return series;
}

std::vector<const v1::TimeSeries*> SeriesColumn::StoredSeries() const {
  if (parts.empty()) return {&series};
  std::vector<const v1::TimeSeries*> stored;
  stored.reserve(parts.size());
  for (const SeriesColumn& part : parts) stored.push_back(&part.series);
  return stored;
}

const v1::Entry& ResultTable::EntryById(std::int64_t number) const {
  return *std::ranges::find(entries, number, &v1::Entry::entry);
}

}  // namespace warpwatch
