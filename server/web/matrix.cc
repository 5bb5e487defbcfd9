// The matrix of kernels by toolkit, and the comparison page that each toolkit's tile links to.
#include "server/history/matrix.h"
#include "lib/compare/verdict.h"
#include "lib/report/cells.h"
#include "lib/report/headline.h"
#include "lib/report/regressions.h"
#include "lib/schedule/dates.h"
#include "lib/schedule/moment.h"
#include "server/history/impact.h"
#include "server/web/pages.h"

namespace warpwatch {
namespace {

constexpr std::size_t kMatrixRowsPerPage = 100;
constexpr int kCompareRowsPerBenchmark = 20;

int CountVerdicts(const MatrixColumn& column, std::initializer_list<v1::Verdict> verdicts) {
  int count = 0;
  for (const v1::Verdict verdict : verdicts) {
    if (column.counts.contains(verdict)) count += column.counts.at(verdict);
  }
  return count;
}

int CountWorse(const MatrixColumn& column) {
  return CountVerdicts(column, {v1::VERDICT_BROKEN, v1::VERDICT_SLOWER, v1::VERDICT_AT_RISK});
}

Html ColumnBadge(const MatrixColumn& column) {
  if (const int worse = CountWorse(column); worse > 0)
    return Badge(fmt::format("{} worse", worse), Colour::kRed);
  if (column.slower_total) return Badge("a benchmark is slower overall", Colour::kRed);
  const int inconclusive = CountVerdicts(column, {v1::VERDICT_INCONCLUSIVE});
  const int not_worse =
      CountVerdicts(column, {v1::VERDICT_FASTER, v1::VERDICT_SAME, v1::VERDICT_SAME_CODE,
                             v1::VERDICT_CHANGED_CODE, v1::VERDICT_NOT_MEASURED});
  if (not_worse > 0) {
    const bool incomplete = inconclusive > 0 || column.missing > 0;
    return Badge("nothing worse", incomplete ? Colour::kYellow : Colour::kGreen);
  }
  return inconclusive > 0 ? Badge("undecided", Colour::kYellow)
                          : Badge("not compared", Colour::kPlain);
}

// For example, "1 slower, 12 same, 1 benchmark not compared".
std::string ColumnTally(const MatrixColumn& column) {
  Strings parts;
  for (const v1::Verdict verdict :
       {v1::VERDICT_BROKEN, v1::VERDICT_SLOWER, v1::VERDICT_AT_RISK, v1::VERDICT_FASTER,
        v1::VERDICT_SAME, v1::VERDICT_INCONCLUSIVE, v1::VERDICT_REMOVED, v1::VERDICT_ADDED}) {
    if (const int count = CountVerdicts(column, {verdict}); count > 0)
      parts.push_back(fmt::format("{} {}", count, VerdictWords(verdict)));
  }
  if (column.missing > 0) parts.push_back(Count(column.missing, "benchmark") + " not compared");
  if (column.other_source) parts.emplace_back("source differs from the base");
  return fmt::to_string(fmt::join(parts, ", "));
}

// The tile that says whether it is safe to move from the base to this column's toolkit.
Html ColumnTile(const Matrix& matrix, const MatrixColumn& column) {
  const std::string total =
      column.total_ratio > 0 ? "total GPU time " + SignedChange(column.total_ratio) : "";
  const Html content = Markup(R"(<b>{}</b> {}<span>{}</span><span class="quiet">{}</span>)",
                              column.name, ColumnBadge(column), total, ColumnTally(column));
  const char* tone = CountWorse(column) > 0 || column.slower_total ? "attention" : "";
  // ComparePage selects its two sides by toolkit alone, so link to it only if nothing else varies.
  if (!matrix.only_toolkits_vary || matrix.drivers.size() > 1)
    return Markup(R"(<div class="tile {}">{}</div>)", tone, content);
  const MatrixChoice& choice = matrix.choice;
  // Results that were only compiled have an arch in place of a GPU model.
  const std::string gpu = choice.gpu.starts_with("sm_") ? "" : choice.gpu;
  const std::string url =
      UrlWith("/compare",
              {{"suite", choice.suite}, {"gpu", gpu}, {"from", choice.base}, {"to", column.name}});
  return Markup(R"(<a class="tile {}" href="{}">{}</a>)", tone, url, content);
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
  const int heat = HeatLevel(cell.judged.ratio);
  switch (cell.judged.verdict) {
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

Html CellHtml(const MatrixRow& row, const MatrixCell& cell, bool is_base) {
  const v1::Verdict verdict = cell.judged.verdict;
  const MatrixCellStyle style = StyleOfCell(cell);
  std::string figure;
  if (cell.figures.value > 0) {
    figure = FormatValue(cell.figures.value, row.unit);
  } else if (cell.figures.registers > 0) {
    figure = fmt::format("{} regs", cell.figures.registers);
  }
  std::string text = VerdictWords(verdict);
  if (cell.judged.ratio > 0) {
    text = style.marker + SignedChange(cell.judged.ratio);
  } else if (is_base || verdict == v1::VERDICT_NOT_MEASURED) {
    text = figure;
  }
  const bool has_result = cell.series != 0;
  if (text.empty()) text = has_result ? "broken" : "–";
  const Html content = has_result ? Link(fmt::format("/series/{}", cell.series), text) : Html(text);
  return Markup(R"(<td class="{}" title="{} {}">{}</td>)", is_base ? "base" : style.css_class,
                figure, is_base ? "" : VerdictWords(verdict), content);
}

}  // namespace

Page MatrixPage(const PageRequest& request) {
  ASSIGN_OR_RETURN(
      const Matrix matrix, request.site.database.With<Matrix>([&](Transaction& transaction) {
        return MakeMatrix(transaction,
                          {request.Field("suite"), request.Field("gpu"), request.Field("driver"),
                           request.Field("base"), request.Field("kernel")});
      }));
  Html body = Markup("<h1>Is it safe to upgrade?</h1>");
  if (matrix.columns.empty()) {
    body += CommandHint("There is no history yet. A sweep fills this page. To add one, run:",
                        "warpwatch sweep add PATH --base 12.4");
    return Document({"Matrix", MenuEntry::kMatrix, body});
  }
  const MatrixChoice& choice = matrix.choice;
  Strings names;
  Html tiles, head, rows;
  for (const MatrixColumn& column : matrix.columns) {
    names.push_back(column.name);
    if (column.name != choice.base) tiles += ColumnTile(matrix, column);
    head += Markup(R"(<th scope="col">{}<span class="quiet">{}</span></th>)", column.name,
                   column.name == choice.base ? "base" : FormatDate(column.time));
  }
  body += FilterForm(Markup("{}{}{}{}{}", DropDown("suite", "Suite", matrix.suites, choice.suite),
                            DropDown("gpu", "GPU", matrix.gpus, choice.gpu),
                            DropDown("driver", "Driver", matrix.drivers, choice.driver),
                            DropDown("base", "Base", names, choice.base),
                            TextField(request, "kernel", "Kernel", "part of a name")));
  if (tiles.empty()) {
    body += CommandHint(
        "Only one toolkit has results. Add another, and the next sweep will include it:",
        "warpwatch toolkit add 13.0");
  } else {
    body += Markup(R"(<div class="tiles">{}</div>)", tiles);
  }
  const std::size_t first = request.IntegerField("page") * kMatrixRowsPerPage;
  for (std::size_t i = first; i < std::min(first + kMatrixRowsPerPage, matrix.rows.size()); ++i) {
    const MatrixRow& row = matrix.rows[i];
    Html cells;
    for (std::size_t column = 0; column < names.size(); ++column)
      cells += CellHtml(row, row.cells[column], names[column] == choice.base);
    rows += Markup(R"(<tr><th scope="row">{}<span class="quiet">{}</span></th>{}</tr>)"
                   "\n",
                   KernelLink(row.name, ""), row.benchmark, cells);
  }
  body += Markup(
      R"(<p class="quiet">{}, worst first. Against the base: ▲ worse, ▼ better, ? undecided.</p>)"
      R"(<div class="scroll" tabindex="0" role="region" aria-label="Kernels by toolkit"><table class="matrix"><thead><tr><th scope="col">Kernel</th>{}</tr></thead><tbody>{}</tbody></table></div>{})",
      Count(matrix.rows.size(), "row"), head, rows,
      Pager(request, first + kMatrixRowsPerPage < matrix.rows.size()));
  return Document({"Matrix of " + choice.suite, MenuEntry::kMatrix, body});
}

Page ComparePage(const PageRequest& request) {
  v1::CompareHistoryRequest query;
  query.set_suite(request.Field("suite"));
  query.set_gpu(request.Field("gpu"));
  const Html form = FilterForm(Markup("{}{}{}{}", TextField(request, "suite", "Suite", "all"),
                                      TextField(request, "gpu", "GPU", "any"),
                                      TextField(request, "from", "From", "12.4, or 2026-03-01"),
                                      TextField(request, "to", "To", "13.0, or now")));
  if (request.Field("from").empty())
    return Document(
        {"Compare", MenuEntry::kMatrix, Markup("<h1>Compare stored results</h1>{}", form)});
  ASSIGN_OR_RETURN(*query.mutable_base(), ParseMoment(request.Field("from")));
  ASSIGN_OR_RETURN(*query.mutable_candidate(), ParseMoment(request.Field("to")));
  ASSIGN_OR_RETURN(const auto compared, CompareHistory(request.site.database, query));
  const auto row_url = [&](const v1::Comparison&, const v1::KernelComparison& row) -> std::string {
    if (query.suite().empty()) return "";
    return UrlWith("/kernels", {{"suite", query.suite()}, {"kernel", row.name()}});
  };
  const std::string title = fmt::format("From {} to {}", request.Field("from"),
                                        request.Field("to").empty() ? "now" : request.Field("to"));
  Html body = Markup(R"(<h1>{}</h1>{}<p class="lead">{}</p>)", title, form,
                     HeadlineOf(compared.comparisons()));
  body += ListOf({compared.notes().begin(), compared.notes().end()});
  body += ComparisonsHtml(compared.comparisons(), row_url, kCompareRowsPerBenchmark);
  return Document({title, MenuEntry::kMatrix, body});
}

}  // namespace warpwatch
