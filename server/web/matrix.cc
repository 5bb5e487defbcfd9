// The matrix of kernels by toolkit or lane.
#include "server/history/matrix.h"

#include <fmt/ranges.h>

#include "lib/compare/verdict.h"
#include "lib/report/cells.h"
#include "lib/report/regressions.h"
#include "lib/schedule/dates.h"
#include "server/web/pages.h"

namespace warpwatch {
namespace {

constexpr std::size_t kMatrixRowsPerPage = 100;

// The tile that says whether it is safe to move from the base to this column.
Html ColumnTile(const MatrixColumn& column) {
  const std::string total =
      column.total_ratio > 0 ? "total GPU time " + SignedChange(column.total_ratio) : "";
  const Safety& safety = column.safety;
  return Tile(safety.colour, CompareUrl(column.request),
              Markup(R"(<b>{}</b> {}<span>{}</span><span>{}</span><span class="quiet">{}</span>)",
                     column.name, Badge(safety.words, safety.colour),
                     fmt::to_string(fmt::join(safety.caveats, "; ")), total, column.headline));
}

// Returns the strength of a cell's colour, from 1 to 3.
int HeatLevel(double ratio) {
  constexpr double kMediumLogRatio = 0.05;
  constexpr double kLargeLogRatio = 0.15;
  const double log_ratio = ratio > 0 ? std::abs(std::log(ratio)) : 0;
  if (log_ratio > kLargeLogRatio) return 3;
  return log_ratio > kMediumLogRatio ? 2 : 1;
}

struct MatrixCellStyle {
  std::string css_class;
  // Precedes the change, so that the verdict does not depend on colour alone.
  std::string marker;
};

MatrixCellStyle StyleOfCell(const MatrixCell& cell) {
  const int heat = HeatLevel(cell.judged.ratio());
  switch (cell.judged.verdict()) {
    case v1::VERDICT_SLOWER:
      return {fmt::format("worse{}", heat), "▲ "};
    case v1::VERDICT_FASTER:
      return {fmt::format("better{}", heat), "▼ "};
    case v1::VERDICT_INCONCLUSIVE:
      return {"", "? "};
    case v1::VERDICT_BROKEN:
      return {"worse3", ""};
    case v1::VERDICT_AT_RISK:
      return {"worse1", ""};
    default:
      return {};
  }
}

Html CellHtml(const MatrixRow& row, const MatrixCell& cell) {
  const v1::Verdict verdict = cell.judged.verdict();
  const MatrixCellStyle style = StyleOfCell(cell);
  std::string figure = "–";
  if (cell.broken) {
    figure = "broken";
  } else if (cell.figures.value > 0) {
    figure = FormatValue(cell.figures.value, row.unit);
  } else if (cell.figures.registers > 0) {
    figure = fmt::format("{} regs", cell.figures.registers);
  }
  std::string text = VerdictWords(verdict);
  if (cell.judged.has_ratio()) {
    text = style.marker + ValueChange(cell.judged);
  } else if (text.empty() || verdict == v1::VERDICT_NOT_MEASURED) {
    text = figure;
  }
  const Html content =
      cell.series != 0 ? Link(fmt::format("/series/{}", cell.series), text) : Html(text);
  return Markup(R"(<td class="{}" title="{} {}">{}</td>)", style.css_class, figure,
                VerdictWords(verdict), content);
}

// Says where a row is from, in those respects in which the matrix's rows differ.
class RowPlaces {
 public:
  explicit RowPlaces(const Matrix& matrix) {
    for (const auto& [number, entry] : matrix.entries) {
      const Strings parts = PartsOf(entry);
      values_.resize(parts.size());
      for (std::size_t i = 0; i < parts.size(); ++i) values_[i].insert(parts[i]);
    }
  }

  std::string Of(const v1::Entry& entry) const {
    Strings shown = {entry.track().benchmark()};
    const Strings parts = PartsOf(entry);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (values_[i].size() > 1 && !parts[i].empty()) shown.push_back(parts[i]);
    }
    return fmt::to_string(fmt::join(shown, " · "));
  }

 private:
  static Strings PartsOf(const v1::Entry& entry) {
    const v1::Track& track = entry.track();
    return {track.sweep().empty() ? "imported" : "sweep " + track.sweep(), "lane " + track.lane(),
            TargetWords(track.gpu(), track.arch()),
            entry.driver().empty() ? "" : "driver " + entry.driver()};
  }

  std::vector<std::set<std::string>> values_;
};

Html MatrixTable(const PageRequest& request, const Matrix& matrix) {
  Html head, rows;
  for (const MatrixColumn& column : matrix.columns) {
    head += Markup(
        R"(<th scope="col">{}<span class="quiet">{}</span><span class="quiet">{}</span></th>)",
        column.name, column.name == matrix.choice.base ? "base" : "", FormatDate(column.time));
  }
  const RowPlaces places(matrix);
  KernelLabels labels;
  for (const MatrixRow& row : matrix.rows) labels.Add(row.name);
  const std::size_t first = request.IntegerField("page") * kMatrixRowsPerPage;
  for (std::size_t i = first; i < std::min(first + kMatrixRowsPerPage, matrix.rows.size()); ++i) {
    const MatrixRow& row = matrix.rows[i];
    Html cells;
    for (const MatrixCell& cell : row.cells) cells += CellHtml(row, cell);
    rows += Markup(R"(<tr><th scope="row">{}<span class="quiet">{}</span></th>{}</tr>)"
                   "\n",
                   KernelLink(row.name, "", labels), places.Of(*row.entry), cells);
  }
  return Markup(
      R"(<p class="quiet">{}, worst first. Against the base: ▲ worse, ▼ better, ? undecided.</p>)"
      R"(<div class="scroll" tabindex="0" role="region" aria-label="Kernels by toolkit"><table class="matrix"><thead><tr><th scope="col">Kernel</th>{}</tr></thead><tbody>{}</tbody></table></div>{})",
      Count(matrix.rows.size(), "row"), head, rows,
      Pager(request, first + kMatrixRowsPerPage < matrix.rows.size()));
}

Html MatrixForm(const PageRequest& request, const Matrix& matrix) {
  Strings bases = {""};
  for (const MatrixColumn& column : matrix.columns) bases.push_back(column.name);
  const MatrixOptions& options = matrix.options;
  Html fields = DropDown("suite", "Suite", options.suites, matrix.choice.filter.suite());
  fields += FilterDropDown(request, "sweep", "Sweep", options.sweeps);
  fields += FilterDropDown(request, "gpu", "GPU", options.gpus);
  fields += FilterDropDown(request, "driver", "Driver", options.drivers);
  fields += DropDown("columns", "Columns", {"", "toolkits", "lanes"}, request.Field("columns"),
                     "automatic");
  // Unless a base was chosen, the form must not carry this suite's over to another.
  fields += DropDown("base", "Base", bases, request.Field("base").empty() ? "" : matrix.choice.base,
                     "automatic");
  fields += TextField(request, "kernel", "Kernel", "part of a name");
  return FilterForm(fields);
}

absl::StatusOr<Html> MatrixHtml(const PageRequest& request, const Matrix& matrix) {
  RETURN_IF_ERROR(matrix.error);
  Html tiles;
  for (const MatrixColumn& column : matrix.columns) {
    if (column.name != matrix.choice.base) tiles += ColumnTile(column);
  }
  Html body = Markup(R"(<p class="lead">From {} to:</p><div class="tiles">{}</div>)",
                     matrix.choice.base, tiles);
  if (tiles.empty() && matrix.choice.by_lane == true) {
    body = Markup("<p>Only one lane has results.</p>");
  } else if (tiles.empty()) {
    body = CommandHint(
        "Only one toolkit has results. Add another, and the next sweep will include it:",
        "warpwatch toolkit add 13.0");
  }
  body += ListOf(matrix.notes);
  return body += MatrixTable(request, matrix);
}

}  // namespace

Page MatrixPage(const PageRequest& request) {
  MatrixChoice choice{.filter = CompareFilter(request),
                      .base = request.Field("base"),
                      .kernel = request.Field("kernel")};
  if (!request.Field("columns").empty()) choice.by_lane = request.Field("columns") == "lanes";
  ASSIGN_OR_RETURN(const absl::Time now, request.site.database.Now());
  Matrix matrix;
  RETURN_IF_ERROR(request.site.database.Transact([&](Transaction& transaction) {
    matrix = MakeMatrix(transaction, choice, now);
    return absl::OkStatus();
  }));
  Html body = Markup("<h1>Is it safe to upgrade?</h1>");
  if (matrix.options.suites.empty()) {
    body += CommandHint("There is no history yet. A sweep fills this page. To add one, run:",
                        "warpwatch sweep add PATH --base 12.4");
    return Document(request, {"Matrix", MenuEntry::kMatrix, body});
  }
  body += MatrixForm(request, matrix);
  return FilteredDocument(request,
                          {"Matrix of " + matrix.choice.filter.suite(), MenuEntry::kMatrix, body},
                          MatrixHtml(request, matrix));
}

}  // namespace warpwatch
