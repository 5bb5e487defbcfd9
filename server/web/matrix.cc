// The matrix, and the comparison that one of its columns leads to.
#include "server/history/matrix.h"
#include "lib/compare/verdict.h"
#include "lib/report/cells.h"
#include "lib/report/digest.h"
#include "lib/report/regressions.h"
#include "lib/schedule/dates.h"
#include "lib/schedule/moment.h"
#include "server/web/pages.h"

namespace warpwatch {
namespace {

constexpr std::size_t kRowsOnAPage = 100;

std::string Percent(double ratio) {
  const std::string change = ChangeCell(ratio, 0, 0);
  return change.substr(0, change.find(' '));
}

// The answer to "is it safe to move to this one?"
Html Verdict(const Matrix& matrix, const MatrixColumn& column) {
  Strings parts;
  const auto count = [&](v1::Verdict verdict) {
    return column.counts.contains(verdict) ? column.counts.at(verdict) : 0;
  };
  for (const v1::Verdict verdict :
       {v1::VERDICT_BROKEN, v1::VERDICT_SLOWER, v1::VERDICT_AT_RISK, v1::VERDICT_FASTER,
        v1::VERDICT_SAME, v1::VERDICT_INCONCLUSIVE}) {
    if (count(verdict) > 0)
      parts.push_back(fmt::format("{} {}", count(verdict), VerdictWords(verdict)));
  }
  if (column.missing > 0) parts.push_back(Count(column.missing, "benchmark") + " not compared");
  if (column.other_source) parts.emplace_back("other source than the base's");
  const int worse =
      count(v1::VERDICT_BROKEN) + count(v1::VERDICT_SLOWER) + count(v1::VERDICT_AT_RISK);
  const MatrixChoice& choice = matrix.choice;
  const std::string address =
      UrlWith("/compare", {{"suite", choice.suite},
                           {"gpu", choice.gpu.starts_with("sm_") ? "" : choice.gpu},
                           {"from", choice.base},
                           {"to", column.name}});
  const bool undecided = count(v1::VERDICT_INCONCLUSIVE) > 0;
  int decided = 0;
  for (const v1::Verdict verdict : {v1::VERDICT_FASTER, v1::VERDICT_SAME, v1::VERDICT_SAME_CODE,
                                    v1::VERDICT_CHANGED_CODE, v1::VERDICT_NOT_MEASURED})
    decided += count(verdict);
  const Html content = Markup(
      R"(<b>{}</b> {}<span>{}</span><span class="quiet">{}</span>)", column.name,
      worse > 0             ? Badge(fmt::format("{} worse", worse), "bad")
      : column.slower_total ? Badge("a total is slower", "bad")
      : decided > 0 ? Badge("nothing worse", undecided || column.missing > 0 ? "warn" : "good")
      : undecided   ? Badge("undecided", "warn")
                    : Badge("not compared", "plain"),
      column.total_ratio > 0 ? "total GPU time " + Percent(column.total_ratio) : "",
      fmt::to_string(fmt::join(parts, ", ")));
  const char* tone = worse > 0 || column.slower_total ? "attention" : "";
  // That page chooses its sides by toolkit alone.
  const bool leads_on = matrix.drivers.size() <= 1 &&
                        std::ranges::none_of(matrix.columns, [](const MatrixColumn& one) {
                          return one.name.find(' ') != std::string::npos;
                        });
  return leads_on ? Markup(R"(<a class="tile {}" href="{}">{}</a>)", tone, address, content)
                  : Markup(R"(<div class="tile {}">{}</div>)", tone, content);
}

Html CellHtml(const MatrixRow& row, const MatrixCell& cell, bool is_base) {
  const v1::Verdict verdict = cell.judged.verdict;
  const double ratio = cell.judged.ratio;
  const std::string figure = cell.figures.value > 0 ? FormatValue(cell.figures.value, row.unit)
                             : cell.figures.registers > 0
                                 ? fmt::format("{} regs", cell.figures.registers)
                                 : "";
  const double size = ratio > 0 ? std::abs(std::log(ratio)) : 0;
  const int heat = size > 0.15 ? 3 : size > 0.05 ? 2 : 1;
  std::string text =
                  is_base || verdict == v1::VERDICT_NOT_MEASURED ? figure : VerdictWords(verdict),
              tone;
  if (ratio > 0)
    text = (verdict == v1::VERDICT_SLOWER         ? "▲ "
            : verdict == v1::VERDICT_FASTER       ? "▼ "
            : verdict == v1::VERDICT_INCONCLUSIVE ? "? "
                                                  : "") +
           Percent(ratio);
  if (verdict == v1::VERDICT_SLOWER || verdict == v1::VERDICT_FASTER)
    tone = fmt::format("{}{}", verdict == v1::VERDICT_SLOWER ? "worse" : "better", heat);
  if (verdict == v1::VERDICT_BROKEN || verdict == v1::VERDICT_AT_RISK)
    tone = verdict == v1::VERDICT_BROKEN ? "worse3" : "worse1";
  return Markup(R"(<td class="{}" title="{} {}">{}</td>)", is_base ? "base" : tone, figure,
                is_base ? "" : VerdictWords(verdict),
                cell.series == 0
                    ? Html(text.empty() ? "–" : text)
                    : Link(fmt::format("/series/{}", cell.series), text.empty() ? "broken" : text));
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
  if (matrix.columns.empty())
    return Document("Matrix", "/matrix",
                    body += Empty("There is no history yet. A sweep's first night fills this:",
                                  "warpwatch sweep add PATH --base 12.4"));
  const MatrixChoice& choice = matrix.choice;
  Strings names;
  Html verdicts, head, rows;
  for (const MatrixColumn& column : matrix.columns) {
    names.push_back(column.name);
    if (column.name != choice.base) verdicts += Verdict(matrix, column);
    head += Markup(R"(<th scope="col">{}<span class="quiet">{}</span></th>)", column.name,
                   column.name == choice.base ? "base" : DateOf(column.time));
  }
  body += Filters(Markup("{}{}{}{}{}", Choice("suite", "Suite", matrix.suites, choice.suite),
                         Choice("gpu", "GPU", matrix.gpus, choice.gpu),
                         Choice("driver", "Driver", matrix.drivers, choice.driver),
                         Choice("base", "Base", names, choice.base),
                         TextField(request, "kernel", "Kernel", "part of a name")));
  body += verdicts.empty()
              ? Empty("Only one toolkit has results. The next night covers any that is added:",
                      "warpwatch toolkit add 13.0")
              : Markup(R"(<div class="tiles">{}</div>)", verdicts);
  const std::size_t first = request.Count("page") * kRowsOnAPage;
  for (std::size_t i = first; i < std::min(first + kRowsOnAPage, matrix.rows.size()); ++i) {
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
      Pager(request, first + kRowsOnAPage < matrix.rows.size()));
  return Document("Matrix of " + choice.suite, "/matrix", body);
}

Page ComparePage(const PageRequest& request) {
  v1::CompareHistoryRequest wanted;
  wanted.set_suite(request.Field("suite"));
  wanted.set_gpu(request.Field("gpu"));
  const Html form = Filters(Markup("{}{}{}{}", TextField(request, "suite", "Suite", "all"),
                                   TextField(request, "gpu", "GPU", "any"),
                                   TextField(request, "from", "From", "12.4, or 2026-03-01"),
                                   TextField(request, "to", "To", "13.0, or now")));
  if (request.Field("from").empty())
    return Document("Compare", "/matrix", Markup("<h1>Compare stored results</h1>{}", form));
  ASSIGN_OR_RETURN(*wanted.mutable_base(), ParseMoment(request.Field("from")));
  ASSIGN_OR_RETURN(*wanted.mutable_candidate(), ParseMoment(request.Field("to")));
  ASSIGN_OR_RETURN(const auto compared, CompareHistory(request.site.database, wanted));
  const auto address = [&](const v1::Comparison&, const v1::KernelComparison& row) {
    return wanted.suite().empty()
               ? ""
               : UrlWith("/kernels", {{"suite", wanted.suite()}, {"kernel", row.name()}});
  };
  const std::string title = fmt::format("From {} to {}", request.Field("from"),
                                        request.Field("to").empty() ? "now" : request.Field("to"));
  return Document(title, "/matrix",
                  Markup(R"(<h1>{}</h1>{}<p class="lead">{}</p>{}{})", title, form,
                         TallyOf(compared.comparisons()),
                         ListOf({compared.notes().begin(), compared.notes().end()}),
                         ComparisonsHtml(compared.comparisons(), address, 20)));
}

}  // namespace warpwatch
