#include "lib/report/html_report.h"

#include <re2/re2.h>
#include <algorithm>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/verdict.h"
#include "lib/files/locations.h"
#include "lib/report/cells.h"
#include "lib/report/code.h"
#include "lib/report/digest.h"
#include "lib/report/headline.h"
#include "lib/report/kernel_groups.h"
#include "lib/report/summary.h"

namespace warpwatch {
namespace {

constexpr int kHtmlContextLines = 3;
constexpr int kMaxDiffRows = 1500;

Html HtmlSection(const v1::Comparison& comparison, const RowAddress& address, int max_rows,
                 bool always_expanded) {
  Html body;
  for (const v1::Difference& change : comparison.differences())
    body += Markup("<li>{} <b>{} → {}</b></li>", change.what(), change.from(), change.to());
  if (const v1::Timing& total = comparison.gpu_time(); total.has_base_seconds()) {
    Pair seconds{total.base_seconds()};
    if (total.has_candidate_seconds()) seconds.candidate = total.candidate_seconds();
    body += Markup("<li>total GPU time <b>{}</b> {}</li>", SecondsCell(seconds), ChangeCell(total));
  }
  body = Markup(R"(<ul class="facts">{}</ul>{})", body, ListOf(RemarksOn(comparison)));
  body += ListOf(DescribeUncompared(comparison, UncomparedGroups::kAll, /*max_names=*/max_rows));
  body += ListOf(DescribeObstacles(comparison, /*max_names=*/max_rows));
  for (const v1::Side* side : {&comparison.base(), &comparison.candidate()}) {
    if (!side->output().empty()) body += Markup(R"(<pre tabindex="0">{}</pre>)", side->output());
  }
  HtmlTable table({"Verdict", "Kernel", ">Time or value", ">Change", "Timed by", "Output",
                   ">Registers", ">Stack (B)", ">Spills (B)", ">Occupancy"});
  Html code;
  const KernelLabels labels(comparison.kernels());
  int listed = 0;
  std::vector<ReportRow> rows = AllRowsOf({&comparison});
  SortRows(rows);
  for (const ReportRow& each : rows) {
    const v1::KernelComparison& row = *each.kernel;
    if (listed >= max_rows && !IsNotable(row)) continue;
    ++listed;
    table.Add({Badge(RowWords(row), ColourOf(row)),
               Markup("{}{}", KernelLink(row.name(), address(comparison, row), labels),
                      FindingsHtml(row.findings())),
               ValueCell(row), MetricChangeCell(row), MethodWords(row), OutputWords(row),
               CountCell(Figure(row, ResourceField::kRegisters)),
               CountCell(Figure(row, ResourceField::kStackBytes)),
               CountCell(Figure(row, ResourceField::kSpillStoreBytes)),
               PercentCell(Figure(row, ResourceField::kOccupancy))});
    for (const v1::CodeDiff& diff : row.code())
      code += Markup("<h3>{}</h3>{}", KernelLink(row.name(), "", labels), CodeDiffHtml(diff));
  }
  body += table.Render(TitleOf(comparison));
  if (listed < comparison.kernels_size())
    body += Markup(R"(<p class="quiet">… and {} more, which did not get worse.</p>)",
                   comparison.kernels_size() - listed);
  const v1::Verdict verdict = ShownVerdict(comparison);
  const bool expanded = always_expanded || HasFinding(comparison, FindingKind::kDroppedArch) ||
                        Rank(verdict) <= Rank(v1::VERDICT_UNSUPPORTED) ||
                        std::ranges::any_of(comparison.kernels(), IsNotable);
  return Markup(R"(<details class="card"{}><summary><h2>{}</h2> {}</summary>{}{}</details>)",
                expanded ? " open" : "", TitleOf(comparison), VerdictBadge(verdict), body, code);
}

Html HtmlSections(const google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons,
                  const RowAddress& address, int max_rows, bool expand_all) {
  const bool one_short_section =
      comparisons.size() == 1 && comparisons[0].kernels_size() <= max_rows;
  Html sections;
  std::vector<const v1::Comparison*> ordered(comparisons.pointer_begin(),
                                             comparisons.pointer_end());
  std::ranges::stable_partition(ordered, [](const v1::Comparison* comparison) {
    return ShownVerdict(*comparison) == v1::VERDICT_BROKEN;
  });
  for (const v1::Comparison* comparison : ordered)
    sections += HtmlSection(*comparison, address, max_rows, expand_all || one_short_section);
  return sections;
}

// False for an index outside the diff.
bool DiffersAt(const v1::CodeDiff& diff, int i) {
  return i >= 0 && i < diff.lines_size() &&
         diff.lines(i).has_base() != diff.lines(i).has_candidate();
}

bool IsNearChange(const v1::CodeDiff& diff, int i) {
  for (int k = i - kHtmlContextLines; k <= i + kHtmlContextLines; ++k) {
    if (DiffersAt(diff, k)) return true;
  }
  return false;
}

Html InstructionCell(const char* css_class, const char* sign, const std::string& text,
                     const std::string& place) {
  return Markup(R"(<td class="{}">{} {} <span class="quiet">{}</span></td>)", css_class, sign, text,
                place);
}

Html ChangedCell(const v1::Instruction* instruction, const char* css_class, const char* sign) {
  if (instruction == nullptr) return Markup("<td></td>");
  return InstructionCell(css_class, sign, instruction->text(), instruction->place());
}

Html UnchangedCell(const v1::Instruction& instruction) {
  return InstructionCell("", " ", instruction.text(), "");
}

}  // namespace

const char* CssClassOf(Colour colour) {
  switch (colour) {
    case Colour::kRed:
      return "bad";
    case Colour::kYellow:
      return "warn";
    case Colour::kGreen:
      return "good";
    default:
      return "plain";
  }
}

Html Badge(const std::string& words, Colour colour) {
  return words.empty() ? Html()
                       : Markup(R"(<span class="badge {}">{}</span>)", CssClassOf(colour), words);
}

Html VerdictBadge(v1::Verdict verdict) { return Badge(VerdictWords(verdict), ColourOf(verdict)); }

Html KernelLink(const std::string& name, const std::string& address, const KernelLabels& labels) {
  const Html text = Markup(R"(<code title="{}">{}</code>)", name, labels.Of(name));
  return address.empty() ? text : Markup(R"(<a href="{}">{}</a>)", address, text);
}

Html Prose(const std::string& text) {
  static const LazyRE2 kCommand = {"(?s)(.*?)`([^`\n]+)`"};
  Html html;
  re2::StringPiece rest(text);
  for (std::string before, command; RE2::Consume(&rest, *kCommand, &before, &command);)
    html += Markup("{}<code>{}</code>", before, command);
  return html += std::string(rest);
}

Html ListOf(const std::vector<std::string>& items) {
  Html list;
  for (const std::string& item : items) list += Markup("<li>{}</li>", Prose(item));
  return list.empty() ? list : Markup(R"(<ul class="notes">{}</ul>)", list);
}

Html FindingsHtml(const google::protobuf::RepeatedPtrField<v1::Finding>& findings) {
  return ListOf(TextsOf(findings));
}

Html CodeDiffHtml(const v1::CodeDiff& diff) {
  Html rows;
  int changed_rows = 0;
  bool skipping = false;
  int i = 0;
  while (i < diff.lines_size() && changed_rows < kMaxDiffRows) {
    // Removed instructions are shown beside the instructions that replace them.
    std::vector<const v1::Instruction*> removed;
    std::vector<const v1::Instruction*> added;
    for (; DiffersAt(diff, i); ++i) {
      const v1::DiffLine& line = diff.lines(i);
      if (line.has_base()) {
        removed.push_back(&line.base());
      } else {
        added.push_back(&line.candidate());
      }
    }
    const std::size_t height = std::max(removed.size(), added.size());
    removed.resize(height);
    added.resize(height);
    for (std::size_t k = 0; k < height && changed_rows < kMaxDiffRows; ++k) {
      rows += Markup("<tr>{}{}</tr>", ChangedCell(removed[k], "removed", "−"),
                     ChangedCell(added[k], "added", "+"));
      ++changed_rows;
    }
    if (i == diff.lines_size()) break;
    const bool near_change = IsNearChange(diff, i);
    if (near_change) {
      rows += Markup("<tr>{}{}</tr>", UnchangedCell(diff.lines(i).base()),
                     UnchangedCell(diff.lines(i).candidate()));
    } else if (!skipping) {
      rows += Markup(R"(<tr><td colspan="2" class="quiet">  ⋯</td></tr>)");
    }
    skipping = !near_change;
    ++i;
  }
  if (changed_rows == 0)
    return Markup(R"(<p class="quiet">The {} is the same, but for addresses and registers.</p>)",
                  diff.language());
  Html body = Markup(R"(<p class="quiet">{}</p>)", DescribeMix(diff));
  body += Markup(
      R"(<div class="scroll" tabindex="0" role="region" aria-label="{}"><table class="code">)"
      R"(<thead><tr><th scope="col">Base</th><th scope="col">Candidate</th></tr></thead>)"
      "<tbody>{}</tbody></table></div>",
      diff.language(), rows);
  if (changed_rows == kMaxDiffRows)
    body += Markup(R"(<p class="quiet">Only the first differences are shown.</p>)");
  return Markup("<details{}><summary>{} side by side</summary>{}</details>",
                diff.language() == "SASS" ? " open" : "", diff.language(), body);
}

Html ComparisonsHtml(const google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons,
                     const RowAddress& address, int max_rows) {
  return HtmlSections(comparisons, address, max_rows, /*expand_all=*/max_rows == kAllRows);
}

absl::StatusOr<std::string> ToHtml(const v1::GetReportResponse& report) {
  ASSIGN_OR_RETURN(const std::string style, ReadFile(SharedDataPath("web/style.css")));
  std::string title = "warpwatch";
  if (report.job() != 0)
    title += fmt::format(" job {}: {}", report.job(), report.summary().suite());
  const auto no_address = [](const auto&, const auto&) { return ""; };
  const Html sections =
      HtmlSections(report.comparisons(), no_address, kAllRows, /*expand_all=*/false);
  const Html notes = ListOf({report.notes().begin(), report.notes().end()});
  const Html document =
      Markup(R"(<!doctype html><html lang="en"><head><meta charset="utf-8">)"
             R"(<meta name="viewport" content="width=device-width, initial-scale=1">)"
             "<title>{0}</title><style>{1}</style></head>"
             R"(<body><main><h1>{0}</h1><p class="lead">{2}</p>{3}{4}</main></body></html>)"
             "\n",
             title, Html::Trusted(style), HeadlineOf(report.comparisons()),
             SummariesHtml(report) += notes, sections);
  return document.text();
}

}  // namespace warpwatch
