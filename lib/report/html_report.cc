#include "lib/report/html_report.h"

#include "lib/codegen/kernel_name.h"
#include "lib/compare/verdict.h"
#include "lib/files/locations.h"
#include "lib/report/cells.h"
#include "lib/report/code.h"
#include "lib/report/digest.h"

namespace warpwatch {
namespace {

constexpr int kContextLines = 3;
constexpr int kMostDiffLines = 1500;

Html SectionOf(const v1::Comparison& comparison, const RowAddress& address, int most_rows) {
  Html body;
  for (const v1::Difference& change : comparison.differences())
    body += Markup("<li>{} <b>{} → {}</b></li>", change.what(), change.from(), change.to());
  if (const v1::Timing& total = comparison.gpu_time(); total.has_base_seconds()) {
    body += Markup("<li>total GPU time <b>{}</b> {}</li>",
                   SecondsCell({total.base_seconds(), total.has_candidate_seconds()
                                                          ? std::optional(total.candidate_seconds())
                                                          : std::nullopt}),
                   ChangeCell(total));
  }
  body = Markup(R"(<ul class="facts">{}</ul>{})", body, ListOf(RemarksOn(comparison)));
  for (const v1::Side* side : {&comparison.base(), &comparison.candidate()}) {
    if (!side->output().empty()) body += Markup(R"(<pre tabindex="0">{}</pre>)", side->output());
  }
  HtmlTable table({"Verdict", "Kernel", ">Time or value", ">Change", ">Registers", ">Stack, B",
                   ">Spills, B", ">Occupancy"});
  Html code;
  int listed = 0;
  for (const v1::KernelComparison& row : comparison.kernels()) {
    if (listed >= most_rows && !IsNotable(row)) continue;
    ++listed;
    table.Add({VerdictBadge(row.verdict()),
               Markup("{}{}", KernelLink(row.name(), address(comparison, row)),
                      FindingsHtml(row.findings())),
               ValueCell(row), MetricChangeCell(row), CountCell(Figure(row, "registers")),
               CountCell(Figure(row, "stack_bytes")), CountCell(Figure(row, "spill_store_bytes")),
               PercentCell(Figure(row, "occupancy"))});
    for (const v1::CodeDiff& diff : row.code())
      code += Markup("<h3>{}</h3>{}", KernelLink(row.name(), ""), CodeDiffHtml(diff));
  }
  body += table.Render(TitleOf(comparison));
  if (listed < comparison.kernels_size())
    body += Markup(R"(<p class="quiet">… and {} more, which did not get worse.</p>)",
                   comparison.kernels_size() - listed);
  const bool open = Rank(comparison.verdict()) <= Rank(v1::VERDICT_UNSUPPORTED) ||
                    std::ranges::any_of(comparison.kernels(), IsNotable);
  return Markup(R"(<details class="card"{}><summary><h2>{}</h2> {}</summary>{}{}</details>)",
                open || most_rows == INT32_MAX ? " open" : "", TitleOf(comparison),
                VerdictBadge(comparison.verdict()), body, code);
}

}  // namespace

Html Badge(const std::string& words, const char* tone) {
  return words.empty() ? Html() : Markup(R"(<span class="badge {}">{}</span>)", tone, words);
}

Html VerdictBadge(v1::Verdict verdict) {
  const Colour colour = ColourOf(verdict);
  return Badge(VerdictWords(verdict), colour == Colour::kRed      ? "bad"
                                      : colour == Colour::kYellow ? "warn"
                                      : colour == Colour::kGreen  ? "good"
                                                                  : "plain");
}

Html KernelLink(const std::string& name, const std::string& address) {
  const Html text = Markup(R"(<code title="{}">{}</code>)", name, Elide(ShortName(name), 90));
  return address.empty() ? text : Markup(R"(<a href="{}">{}</a>)", address, text);
}

Html ListOf(const std::vector<std::string>& items) {
  Html list;
  for (const std::string& item : items) list += Markup("<li>{}</li>", item);
  return list.empty() ? list : Markup(R"(<ul class="notes">{}</ul>)", list);
}

Html FindingsHtml(const google::protobuf::RepeatedPtrField<v1::Finding>& findings) {
  Strings texts;
  for (const v1::Finding& finding : findings) texts.push_back(finding.text());
  return ListOf(texts);
}

Html CodeDiffHtml(const v1::CodeDiff& diff) {
  const auto differs = [&](int i) {
    return i >= 0 && i < diff.lines_size() &&
           diff.lines(i).has_base() != diff.lines(i).has_candidate();
  };
  const auto cell = [](const v1::Instruction* one, const char* tone, const char* sign) {
    return one == nullptr ? Markup("<td></td>")
                          : Markup(R"(<td class="{}">{} {} <span class="quiet">{}</span></td>)",
                                   tone, sign, one->text(), *tone == 0 ? "" : one->place());
  };
  Html rows;
  int shown = 0;
  bool skipping = false;
  for (int i = 0; i < diff.lines_size() && shown < kMostDiffLines;) {
    // What was taken out stands beside what was put in its place.
    std::array<std::vector<const v1::Instruction*>, 2> sides;
    for (; differs(i); ++i)
      sides[diff.lines(i).has_base() ? 0 : 1].push_back(
          diff.lines(i).has_base() ? &diff.lines(i).base() : &diff.lines(i).candidate());
    const std::size_t height = std::max(sides[0].size(), sides[1].size());
    for (auto& side : sides) side.resize(height);
    for (std::size_t k = 0; k < height && shown < kMostDiffLines; ++k, ++shown)
      rows += Markup("<tr>{}{}</tr>", cell(sides[0][k], "removed", "−"),
                     cell(sides[1][k], "added", "+"));
    if (i == diff.lines_size()) break;
    bool near = false;
    for (int k = i - kContextLines; k <= i + kContextLines; ++k) near |= differs(k);
    if (near)
      rows += Markup("<tr>{}{}</tr>", cell(&diff.lines(i).base(), "", " "),
                     cell(&diff.lines(i).candidate(), "", " "));
    if (!std::exchange(skipping, !near) && !near)
      rows += Markup(R"(<tr><td colspan="2" class="quiet">  ⋯</td></tr>)");
    ++i;
  }
  if (shown == 0)
    return Markup(R"(<p class="quiet">The {} is the same, but for addresses and registers.</p>)",
                  diff.language());
  return Markup(
      R"(<details{}><summary>{} side by side</summary><p class="quiet">{}</p><div class="scroll" tabindex="0" role="region" aria-label="{}"><table class="code">)"
      R"(<thead><tr><th scope="col">Base</th><th scope="col">Candidate</th></tr></thead><tbody>{}</tbody></table></div>{}</details>)",
      diff.language() == "SASS" ? " open" : "", diff.language(), DescribeMix(diff), diff.language(),
      rows,
      shown < kMostDiffLines
          ? Html()
          : Markup(R"(<p class="quiet">Only the first differences are shown.</p>)"));
}

Html ComparisonsHtml(const google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons,
                     const RowAddress& address, int most_rows) {
  Html sections;
  for (const v1::Comparison& comparison : comparisons)
    sections += SectionOf(
        comparison, address,
        comparisons.size() == 1 && comparison.kernels_size() <= most_rows ? INT32_MAX : most_rows);
  return sections;
}

absl::StatusOr<std::string> ToHtml(const v1::GetReportResponse& report) {
  ASSIGN_OR_RETURN(const std::string style, ReadFile(Shared("web/style.css")));
  const std::string title = report.job() == 0 ? "warpwatch"
                                              : fmt::format("warpwatch job {}: {}", report.job(),
                                                            report.summary().suite());
  return Markup(
             R"(<!doctype html><html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">)"
             R"(<title>{0}</title><style>{1}</style></head><body><main><h1>{0}</h1><p class="lead">{2}</p>{3}{4}</main></body></html>)"
             "\n",
             title, Html::Trusted(style), TallyOf(report.comparisons()),
             ListOf({report.notes().begin(), report.notes().end()}),
             ComparisonsHtml(
                 report.comparisons(), [](const auto&, const auto&) { return ""; }, INT32_MAX - 1))
      .text();
}

}  // namespace warpwatch
