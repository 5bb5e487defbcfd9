// The parts of an investigation's page that show counters and patches.
#include "lib/report/breakdown.h"

#include "lib/report/cells.h"
#include "lib/report/tuning.h"
#include "server/web/pages.h"

namespace warpwatch {
namespace {

using BreakdownRowList = google::protobuf::RepeatedPtrField<v1::BreakdownRow>;

// Both sides' bars have one scale, unless the rows have different units.
Html BarsTable(const std::string& heading, const BreakdownRowList& rows,
               const v1::Explanation& explanation, bool shares_scale) {
  double largest = 0;
  for (const v1::BreakdownRow& row : rows)
    largest = std::max({largest, row.base(), row.candidate()});
  HtmlTable table({heading, explanation.base(), explanation.candidate(), ">Change"});
  for (const v1::BreakdownRow& row : rows) {
    const double scale = shares_scale ? largest : std::max(row.base(), row.candidate());
    const auto bar = [&](double value) {
      return Markup(
          R"(<span class="bar"><progress value="{:.3f}" aria-hidden="true"></progress>{}</span>)",
          scale > 0 ? value / scale : 0, FormatFigure(value, row.unit()));
    };
    Html name = row.name();
    if (!row.source().empty()) name += Markup("<br><code>{}</code>", row.source());
    table.Add({name, bar(row.base()), bar(row.candidate()),
               row.base() > 0 ? SignedChange(row.candidate() / row.base()) : ""});
  }
  return table.Render(heading);
}

Html TunedKernelsTable(const v1::TunedBenchmark& benchmark) {
  HtmlTable table({"Kernel", "Result", ">Share", ">Builds", "Setting", ">Change"});
  const KernelLabels labels(benchmark.kernels());
  for (const v1::TunedKernel& kernel : benchmark.kernels()) {
    const bool patched = kernel.state() == v1::TUNING_STATE_PATCHED;
    table.Add({Markup("{}{}", KernelLink(kernel.name(), "", labels),
                      ListOf({kernel.notes().begin(), kernel.notes().end()})),
               Badge(StateWords(kernel.state()), patched ? Colour::kGreen : Colour::kPlain),
               fmt::format("{:.1f}%", 100 * kernel.share()),
               kernel.builds() == 0 ? "" : std::to_string(kernel.builds()), kernel.setting(),
               ChangeCell(kernel.timing())});
  }
  return table.Render("Kernels of " + benchmark.benchmark());
}

}  // namespace

Html BreakdownHtml(const v1::Explanation& explanation) {
  const v1::Breakdown& breakdown = explanation.breakdown();
  if (breakdown.totals().empty())
    return breakdown.text().empty() ? Html()
                                    : Markup(R"(<p class="quiet">{}</p>)", Prose(breakdown.text()));
  Html body =
      BarsTable("One launch, profiled", breakdown.totals(), explanation, /*shares_scale=*/false);
  body += BarsTable("Its time", breakdown.stalls(), explanation, /*shares_scale=*/true);
  body += BarsTable("Lines that grew", breakdown.lines(), explanation, /*shares_scale=*/true);
  body +=
      BarsTable("Its instructions", breakdown.instructions(), explanation, /*shares_scale=*/true);
  return body;
}

Html PatchHtml(const std::string& patch, const std::string& address) {
  if (patch.empty()) return {};
  return Markup(
      R"(<p><a href="{}" download>Download the patch</a>, and run <code>git apply</code> on it in the suite's folder.</p><pre>{}</pre>)",
      address, patch);
}

Html TuningHtml(const v1::GetInvestigationResponse& investigation) {
  if (!investigation.has_tuning()) return {};
  const v1::Tuning& tuning = investigation.tuning();
  if (tuning.summary().empty()) return {};
  Html body = Markup(R"(<p class="answer">{}</p>)", Prose(tuning.summary()));
  for (const v1::TunedBenchmark& benchmark : tuning.benchmarks()) {
    if (benchmark.kernels().empty()) continue;
    body += Markup("<h2>{} on {}, with {}</h2>{}", benchmark.benchmark(), benchmark.gpu(),
                   benchmark.toolkit(), TunedKernelsTable(benchmark));
  }
  body += PatchHtml(tuning.patch(),
                    fmt::format("/investigations/{}/patch", investigation.investigation()));
  return body;
}

}  // namespace warpwatch
