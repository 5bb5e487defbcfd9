#include "lib/report/history.h"

#include <cmath>

#include "lib/codegen/kernel_name.h"
#include "lib/report/cells.h"
#include "lib/report/regressions.h"
#include "lib/schedule/dates.h"
#include "lib/stats/interval.h"
#include "lib/variants/differences.h"

namespace warpwatch {
namespace {

constexpr std::size_t kMostChanges = 12;

// The figures that are drawn, by point; NaN where there is none.
struct Line {
  explicit Line(const v1::TimeSeries& series) : unit(series.unit()) {
    const bool timed = std::ranges::any_of(
        series.points(), [](const v1::Point& point) { return point.figures().has_value(); });
    if (!timed) unit = "registers";
    for (const v1::Point& point : series.points()) {
      const v1::Figures& figures = point.figures();
      values.push_back(timed                     ? (figures.has_value() ? figures.value() : NAN)
                       : figures.has_registers() ? static_cast<double>(figures.registers())
                                                 : NAN);
      if (!std::isnan(values.back())) known.push_back(values.back());
    }
    if (known.empty()) return;
    // At least 4% tall, so that noise looks like noise.
    const auto [least, most] = std::ranges::minmax(known);
    const double pad = std::max(0.0, 0.04 * std::abs(most) - (most - least)) / 2;
    low = least - pad;
    high = most + pad;
  }

  int Row(double value, int rows) const {
    return high > low ? static_cast<int>(std::lround((value - low) / (high - low) * (rows - 1)))
                      : 0;
  }

  std::string unit;
  std::vector<double> values, known;
  double low = 0, high = 0;
};

std::string Joined(const Strings& cells) {
  const std::string line = fmt::to_string(fmt::join(cells, ""));
  return line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
}

Strings ChangesAt(const v1::TimeSeries& series, int i) {
  const v1::Point& point = series.points(i);
  Strings parts;
  for (const v1::Difference& change : point.changed())
    parts.push_back(fmt::format("{} {} → {}", change.what(), change.from(), change.to()));
  if (i == 0) return parts;
  const v1::Figures& now = point.figures();
  const v1::Figures& before = series.points(i - 1).figures();
  if (!point.entry().broken().empty() && series.points(i - 1).entry().broken().empty())
    parts.push_back("broken: " + point.entry().broken());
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

std::string Sparkline(const Line& line) {
  constexpr std::size_t kCells = 20;
  const Strings bars = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const std::size_t cells = std::min(kCells, line.known.size());
  std::string text;
  for (std::size_t cell = 0; cell < cells; ++cell) {
    const auto at = [&](std::size_t edge) {
      return line.known.begin() + static_cast<std::ptrdiff_t>(edge * line.known.size() / cells);
    };
    text += bars[line.Row(Median({at(cell), at(cell + 1)}), 8)];
  }
  return text;
}

}  // namespace

std::string PlaceOf(const v1::Track& track) {
  return fmt::format(
      "{} {}, lane {}{}", track.benchmark(),
      track.gpu().empty() ? "for " + track.arch() : "on " + track.gpu(), track.lane(),
      track.sweep().empty() || track.sweep() == track.suite() ? "" : " of sweep " + track.sweep());
}

std::string DrawSeries(const v1::TimeSeries& series, bool coloured) {
  constexpr int kRows = 9, kWidth = 84, kMargin = 13;
  const Line line(series);
  const int count = series.points_size();
  const int width = std::min(kWidth, 3 * (count - 1) + 1);
  const auto column = [&](int i) { return count == 1 ? 0 : i * (width - 1) / (count - 1); };
  std::vector<Strings> grid(kRows, Strings(width, " "));
  Strings axis(width, "─"), changes;
  std::vector<int> changed;
  for (int i = 0; i < count; ++i) {
    if (!std::isnan(line.values[i])) grid[line.Row(line.values[i], kRows)][column(i)] = "•";
    if (!series.points(i).entry().broken().empty())
      grid[kRows - 1][column(i)] = Paint("×", Colour::kRed, coloured);
    if (!ChangesAt(series, i).empty()) changed.push_back(i);
  }
  // Where there are many, those of the source alone get no letter.
  for (const int i : changed) axis[column(i)] = "┴";
  if (changed.size() > kMostChanges)
    std::erase_if(changed, [&](int i) {
      return ChangesAt(series, i).size() == 1 &&
             DiffersAlong(series.points(i).changed(), AxisId::kSource);
    });
  if (changed.size() > kMostChanges) changed.erase(changed.begin(), changed.end() - kMostChanges);
  for (const int i : changed) {
    const std::string letter(1, static_cast<char>('A' + changes.size()));
    axis[column(i)] = Paint(letter, Colour::kYellow, coloured);
    changes.push_back(
        Wrap(fmt::format("{}  {}  {}", letter, DateOf(series.points(i).entry().time()),
                         fmt::join(ChangesAt(series, i), "; ")),
             2));
  }
  std::string text = Paint(Wrap(series.name(), 0), Colour::kBold, coloured);
  text += Wrap(
      fmt::format("{}; {}{}{}", PlaceOf(series.track()), Count(count, "result"),
                  series.has_noise() ? fmt::format(", noise ±{:.1f}%", 100 * series.noise()) : "",
                  series.higher_is_better() ? "; higher is better" : ""),
      0);
  for (int row = kRows - 1; row >= 0; --row) {
    const bool labelled = row % 4 == 0 && !line.known.empty();
    text += fmt::format(
        "{:>{}} {}{}",
        labelled ? Elide(FormatValue(line.low + (line.high - line.low) * row / (kRows - 1),
                                     line.unit == "registers" ? "regs" : line.unit),
                         kMargin)
                 : "",
        kMargin, labelled ? "┤" : "│", Joined(grid[row]));
  }
  const std::string first = DateOf(series.points(0).entry().time()),
                    last = DateOf(series.points(count - 1).entry().time());
  text += fmt::format("{:>{}} └{}{:>{}}  {}{:>{}}\n", "", kMargin, Joined(axis), "", kMargin, first,
                      first == last ? "" : last, first == last ? 0 : std::max(13, width - 10));
  return text + fmt::to_string(fmt::join(changes, ""));
}

std::string ListSeries(const google::protobuf::RepeatedPtrField<v1::TimeSeries>& all,
                       bool coloured) {
  const auto varies = [&](const auto& field) {
    return std::ranges::any_of(all, [&](const v1::TimeSeries& one) {
      return field(one.track()) != field(all[0].track());
    });
  };
  const bool benchmarks = varies(std::mem_fn(&v1::Track::benchmark)),
             gpus = varies(std::mem_fn(&v1::Track::gpu));
  Table table({"KERNEL", "BENCHMARK", "GPU", "LANE", "HISTORY", ">NEWEST", ">SINCE FIRST"});
  for (const v1::TimeSeries& series : all) {
    const Line line(series);
    const bool broken = !series.points().rbegin()->entry().broken().empty();
    const std::string change =
        line.known.size() < 2 ? "" : SignedChange(line.known.back() / line.known.front());
    table.Add({ShortName(series.name()), benchmarks ? series.track().benchmark() : "",
               gpus ? series.track().gpu() : "", series.track().lane(), Sparkline(line),
               broken               ? "broken"
               : line.known.empty() ? ""
                                    : FormatValue(line.known.back(), line.unit),
               change});
  }
  return table.Render(coloured);
}

}  // namespace warpwatch
