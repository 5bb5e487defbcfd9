#include "lib/report/history.h"

#include <cmath>

#include "lib/codegen/kernel_name.h"
#include "lib/history/result_table.h"
#include "lib/report/cells.h"
#include "lib/report/digest.h"
#include "lib/report/regressions.h"
#include "lib/schedule/dates.h"
#include "lib/stats/interval.h"
#include "lib/variants/differences.h"

namespace warpwatch {
namespace {

constexpr std::size_t kMaxLabelledChanges = 12;
constexpr int kChartRows = 9;
constexpr int kRowsPerLabel = 4;
constexpr int kMaxChartWidth = 84;
constexpr int kColumnsPerPoint = 3;
constexpr int kLabelWidth = 13;
constexpr int kDateWidth = 10;
// The vertical axis spans at least this fraction of the values, so that noise does not fill it.
constexpr double kMinRelativeRange = 0.04;

// The values to draw for a series, which are its registers if it was never timed.
struct Plot {
  explicit Plot(const v1::TimeSeries& series) {
    const bool timed = std::ranges::any_of(
        series.points(), [](const v1::Point& point) { return point.figures().has_value(); });
    unit = timed ? series.unit() : "registers";
    for (const v1::Point& point : series.points()) {
      const v1::Figures& figures = point.figures();
      double value = NAN;
      if (figures.has_value()) {
        value = figures.value();
      } else if (!timed && figures.has_registers()) {
        value = figures.registers();
      }
      values.push_back(value);
      if (!std::isnan(value)) known.push_back(value);
    }
    if (known.empty()) return;
    const auto [min, max] = std::ranges::minmax(known);
    const double padding = std::max(0.0, kMinRelativeRange * std::abs(max) - (max - min)) / 2;
    low = min - padding;
    high = max + padding;
  }

  // Row 0 is the bottom row.
  int RowOf(double value, int rows) const {
    return high > low ? static_cast<int>(std::lround((value - low) / (high - low) * (rows - 1)))
                      : 0;
  }

  std::string unit;
  // One for each point, or NaN if the point has no value.
  std::vector<double> values;
  // The same without the NaNs.
  std::vector<double> known;
  // The ends of the vertical axis.
  double low = 0;
  double high = 0;
};

std::string ChartLine(const Strings& cells) {
  const std::string line = fmt::to_string(fmt::join(cells, ""));
  return line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
}

// Describes what changed between point `i` and the point before it.
Strings ChangesAt(const v1::TimeSeries& series, int i) {
  const v1::Point& point = series.points(i);
  Strings parts;
  for (const v1::Difference& change : point.changed()) parts.push_back(DescribeDifference(change));
  if (i == 0) return parts;
  const v1::Figures& now = point.figures();
  const v1::Figures& before = series.points(i - 1).figures();
  if (!WhyBroken(point).empty() && WhyBroken(series.points(i - 1)).empty())
    parts.push_back("broken: " + WhyBroken(point));
  if (!now.has_registers() || !before.has_registers()) return parts;
  if (now.registers() != before.registers())
    parts.push_back(fmt::format("registers {} → {}", before.registers(), now.registers()));
  if (now.stack_bytes() != before.stack_bytes())
    parts.push_back(fmt::format("stack {} → {} B", before.stack_bytes(), now.stack_bytes()));
  if (now.spill_store_bytes() != before.spill_store_bytes())
    parts.push_back(
        fmt::format("spills {} → {} B", before.spill_store_bytes(), now.spill_store_bytes()));
  return parts;
}

// Each cell shows the median of an equal part of the values.
std::string Sparkline(const Plot& plot) {
  constexpr std::size_t kMaxCells = 20;
  const Strings bars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const std::size_t cells = std::min(kMaxCells, plot.known.size());
  const auto start_of = [&](std::size_t cell) {
    return plot.known.begin() + static_cast<std::ptrdiff_t>(cell * plot.known.size() / cells);
  };
  std::string text;
  for (std::size_t cell = 0; cell < cells; ++cell) {
    const double median = Median({start_of(cell), start_of(cell + 1)});
    text += bars[plot.RowOf(median, static_cast<int>(bars.size()))];
  }
  return text;
}

// Chooses which of the changed points get a letter. If there are too many, the points where only
// the source changed are dropped first, and then the oldest.
std::vector<int> PointsToLabel(const v1::TimeSeries& series, std::vector<int> changed) {
  if (changed.size() > kMaxLabelledChanges) {
    std::erase_if(changed, [&](int i) {
      return ChangesAt(series, i).size() == 1 &&
             DiffersAlong(series.points(i).changed(), AxisId::kSource);
    });
  }
  if (changed.size() > kMaxLabelledChanges)
    changed.erase(changed.begin(), changed.end() - kMaxLabelledChanges);
  return changed;
}

std::string ChartHeading(const v1::TimeSeries& series, bool coloured) {
  std::string facts =
      fmt::format("{}; {}", PlaceOf(series.track()), Count(series.points_size(), "result"));
  if (series.has_noise()) facts += fmt::format(", noise ±{:.1f}%", 100 * series.noise());
  if (series.higher_is_better()) facts += "; higher is better";
  return Paint(Wrap(series.name(), 0), Colour::kBold, coloured) + Wrap(facts, 0);
}

// The label and the piece of the vertical axis to the left of one row.
std::string ChartMargin(const Plot& plot, int row) {
  if (row % kRowsPerLabel != 0 || plot.known.empty())
    return fmt::format("{:>{}} │", "", kLabelWidth);
  const double value = plot.low + (plot.high - plot.low) * row / (kChartRows - 1);
  const std::string label = FormatValue(value, plot.unit == "registers" ? "regs" : plot.unit);
  return fmt::format("{:>{}} ┤", Elide(label, kLabelWidth), kLabelWidth);
}

// The first date, and the last date aligned with the right edge of the chart.
std::string ChartDates(const v1::TimeSeries& series, int width) {
  constexpr int kMinGap = 3;
  const std::string first = FormatDate(series.points().begin()->entry().time());
  const std::string last = FormatDate(series.points().rbegin()->entry().time());
  if (first == last) return first;
  return fmt::format("{}{:>{}}", first, last, std::max(kMinGap + kDateWidth, width - kDateWidth));
}

}  // namespace

std::string PlaceOf(const v1::Track& track) {
  const std::string target = track.gpu().empty() ? "for " + track.arch() : "on " + track.gpu();
  return fmt::format("{} {}, lane {}", track.benchmark(), target,
                     LaneWords(track.lane(), track.sweep(), track.suite()));
}

std::string DrawSeries(const v1::TimeSeries& series, bool coloured) {
  const Plot plot(series);
  const int count = series.points_size();
  const int width = std::min(kMaxChartWidth, kColumnsPerPoint * (count - 1) + 1);
  const auto column = [&](int i) { return count == 1 ? 0 : i * (width - 1) / (count - 1); };
  std::vector<Strings> grid(kChartRows, Strings(width, " "));
  Strings axis(width, "─");
  std::vector<int> changed;
  for (int i = 0; i < count; ++i) {
    if (!std::isnan(plot.values[i])) grid[plot.RowOf(plot.values[i], kChartRows)][column(i)] = "•";
    if (!WhyBroken(series.points(i)).empty())
      grid[kChartRows - 1][column(i)] = Paint("×", Colour::kRed, coloured);
    if (!ChangesAt(series, i).empty()) changed.push_back(i);
  }
  for (const int i : changed) axis[column(i)] = "┴";
  Strings legend;
  for (const int i : PointsToLabel(series, changed)) {
    const std::string letter(1, static_cast<char>('A' + legend.size()));
    axis[column(i)] = Paint(letter, Colour::kYellow, coloured);
    const std::string entry =
        fmt::format("{}  {}  {}", letter, FormatDate(series.points(i).entry().time()),
                    fmt::join(ChangesAt(series, i), "; "));
    legend.push_back(Wrap(entry, 2));
  }
  std::string text = ChartHeading(series, coloured);
  for (int row = kChartRows - 1; row >= 0; --row)
    text += ChartMargin(plot, row) + ChartLine(grid[row]);
  const std::string indent(kLabelWidth, ' ');
  text += indent + " └" + ChartLine(axis);
  text += indent + "  " + ChartDates(series, width) + "\n";
  return text + fmt::to_string(fmt::join(legend, ""));
}

std::string ListSeries(const google::protobuf::RepeatedPtrField<v1::TimeSeries>& all,
                       bool coloured) {
  const auto varies = [&](const auto& field) {
    return std::ranges::any_of(all, [&](const v1::TimeSeries& series) {
      return field(series.track()) != field(all[0].track());
    });
  };
  const bool show_benchmark = varies(std::mem_fn(&v1::Track::benchmark));
  const bool show_gpu = varies(std::mem_fn(&v1::Track::gpu));
  Table table({"KERNEL", "BENCHMARK", "GPU", "LANE", "HISTORY", ">NEWEST", ">SINCE FIRST"});
  for (const v1::TimeSeries& series : all) {
    const Plot plot(series);
    std::string newest;
    if (!WhyBroken(*series.points().rbegin()).empty()) {
      newest = "broken";
    } else if (!plot.known.empty()) {
      newest = FormatValue(plot.known.back(), plot.unit);
    }
    const std::string change =
        plot.known.size() < 2 ? "" : SignedChange(plot.known.back() / plot.known.front());
    table.Add({ShortName(series.name()), show_benchmark ? series.track().benchmark() : "",
               show_gpu ? series.track().gpu() : "",
               LaneWords(series.track().lane(), series.track().sweep(), series.track().suite()),
               Sparkline(plot), newest, change});
  }
  return table.Render(coloured);
}

}  // namespace warpwatch
