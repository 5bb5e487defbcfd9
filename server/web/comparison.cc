// The page that shows one kernel of one of a job's comparisons.
#include <google/protobuf/struct.pb.h>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/findings.h"
#include "lib/compare/kernel_match.h"
#include "lib/compare/series.h"
#include "lib/compare/verdict.h"
#include "lib/report/cells.h"
#include "lib/report/digest.h"
#include "lib/report/regressions.h"
#include "server/jobs/report.h"
#include "server/web/pages.h"

namespace warpwatch {
namespace {

// Returns one value for each process: the seconds per launch, or the metric's value. The base's
// values come first, then the candidate's. An expired job has no samples.
std::array<std::vector<double>, 2> SamplesOf(const StoredJob& job, const v1::Comparison& comparison,
                                             const v1::KernelComparison& row) {
  for (const v1::PlannedComparison& planned : job.plan.comparisons()) {
    if (job.archived || planned.benchmark() != comparison.benchmark() ||
        planned.arch() != comparison.arch())
      continue;
    const std::vector<Evidence> sides = SidesOf(job, planned);
    const Evidence missing;
    const auto labelled = [&](const v1::Side& side) -> const Evidence& {
      const auto found = std::ranges::find_if(
          sides, [&](const Evidence& evidence) { return evidence.side.label() == side.label(); });
      return found == sides.end() ? missing : *found;
    };
    const Evidence& base = labelled(comparison.base());
    const Evidence& candidate = labelled(comparison.candidate());
    if (base.run == nullptr || base.run->environment().gpu().model() != comparison.gpu()) continue;
    const KernelMatch match(base, candidate, v1::Benchmark::default_instance());
    const TimedVariant timed_base = match.Timed(kBaseSide);
    const TimedVariant timed_candidate = match.Timed(kCandidateSide);
    if (row.has_metric())
      return GatherMetrics(timed_base, timed_candidate)[row.name()].series.values;
    // The series holds each process's total nanoseconds.
    Series series = GatherKernels(timed_base, timed_candidate)[row.name()].launched;
    for (const int side : kBothSides) {
      for (std::size_t i = 0; i < series.values[side].size(); ++i)
        series.values[side][i] /= 1e9 * std::max(1.0, series.launches[side][i]);
    }
    return series.values;
  }
  return {};
}

Html SamplesHtml(const StoredJob& job, const v1::Comparison& comparison,
                 const v1::KernelComparison& row) {
  const auto samples = SamplesOf(job, comparison, row);
  if (samples[kBaseSide].empty()) return {};
  google::protobuf::Struct data;
  const std::string unit = row.has_metric() ? row.metric().unit() : "s";
  (*data.mutable_fields())["unit"].set_string_value(unit);
  Strings lines;
  for (const int side : kBothSides) {
    if (samples[side].empty()) continue;
    google::protobuf::ListValue& sides = *(*data.mutable_fields())["sides"].mutable_list_value();
    auto& fields = *sides.add_values()->mutable_struct_value()->mutable_fields();
    const std::string& label =
        side == kBaseSide ? comparison.base().label() : comparison.candidate().label();
    fields["label"].set_string_value(label);
    Strings texts;
    for (const double value : samples[side]) {
      fields["values"].mutable_list_value()->add_values()->set_number_value(value);
      texts.push_back(FormatValue(value, unit));
    }
    lines.push_back(fmt::format("{}: {}", label, fmt::join(texts, ", ")));
  }
  return Markup(
      "<h2>Samples, one for each whole run</h2>{}{}",
      Chart("samples", data, "The value measured in each process; the values are listed below"),
      ListOf(lines));
}

Html SidesTable(const v1::Comparison& comparison, const v1::KernelComparison& row) {
  HtmlTable table(
      {"Property", ">" + comparison.base().label(), ">" + comparison.candidate().label()});
  for (const v1::Difference& change : comparison.differences())
    table.Add({change.what(), change.from(), Markup("<b>{}</b>", change.to())});
  for (const auto& [field, name] : std::initializer_list<std::pair<ResourceField, const char*>>{
           {ResourceField::kRegisters, "registers"},
           {ResourceField::kStackBytes, "stack (B)"},
           {ResourceField::kSpillStoreBytes, "spill stores (B)"},
           {ResourceField::kSpillLoadBytes, "spill loads (B)"},
           {ResourceField::kSharedBytes, "shared memory (B)"},
           {ResourceField::kCodeBytes, "machine code (B)"},
           {ResourceField::kOccupancy, "occupancy"},
           {ResourceField::kMaxBlockThreads, "max threads per block"}}) {
    const Pair pair = Figure(row, field);
    const auto cell = [&](std::optional<double> value) {
      return field == ResourceField::kOccupancy ? PercentCell({value}) : CountCell({value});
    };
    if (!pair.base && !pair.candidate) continue;
    Html candidate = cell(pair.candidate);
    if (pair.candidate && pair.candidate != pair.base) candidate = Markup("<b>{}</b>", candidate);
    table.Add({name, cell(pair.base), candidate});
  }
  return table.Render("Base and candidate");
}

Html LaunchShapesHtml(const v1::KernelComparison& row) {
  if (row.shapes().empty()) return {};
  HtmlTable table({"Launch", "Verdict", ">Launches", ">Time per launch", ">Change"});
  for (const v1::ShapeComparison& shape : row.shapes()) {
    const auto& timing = shape.timing();
    table.Add({DescribeShape(shape.shape()), VerdictBadge(timing.verdict()),
               CountCell(LaunchesOf(timing)), SecondsCell(SecondsPerLaunch(timing)),
               ChangeCell(timing)});
  }
  return Markup("<h2>Launch shapes</h2>{}", table.Render("Launch shapes"));
}

}  // namespace

Page JobKernelPage(const PageRequest& request) {
  ASSIGN_OR_RETURN(const StoredJob job,
                   LoadJob(request.site.database, request.number, /*with_results=*/true));
  const v1::GetReportResponse report = MakeReport(job, {}, /*with_samples=*/false);
  const auto field = [&](const char* name) { return request.http.Field(name); };
  for (const v1::Comparison& comparison : report.comparisons()) {
    const v1::KernelComparison* row = FindRow(comparison, field("name"));
    if (row == nullptr || comparison.benchmark() != field("benchmark") ||
        comparison.gpu() != field("gpu") || comparison.arch() != field("arch") ||
        comparison.base().label() != field("base") ||
        comparison.candidate().label() != field("candidate"))
      continue;
    const std::string change = row->has_ratio() ? "(" + MetricChangeCell(*row) + ")" : "";
    Html body = Markup(R"(<h1>{} {}</h1><p class="lead">{} {}</p>)",
                       KernelLink(row->name(), "", KernelLabels(comparison.kernels())),
                       VerdictBadge(row->verdict()), ValueCell(*row), change);
    body += Markup(R"(<p>{}, in {}</p><p class="quiet"><code>{}</code></p>)", TitleOf(comparison),
                   JobLink(request.number), row->name());
    Html facts;
    if (!MethodWords(*row).empty())
      facts += Markup("<li>timed by <b>{}</b></li>", MethodWords(*row));
    if (row->has_ratio() && !row->has_metric())
      facts += Markup("<li>output <b>{}</b></li>",
                      row->has_output() ? OutputWords(*row) : "not compared");
    body += Markup(R"(<ul class="facts">{}</ul>{})", facts, FindingsHtml(row->findings()));
    const Html samples = SamplesHtml(job, comparison, *row);
    body += samples;
    body += Markup("<h2>Base and candidate</h2>{}", SidesTable(comparison, *row));
    body += LaunchShapesHtml(*row);
    return Document(request, {.title = Elide(ShortName(row->name()), kMaxTitleLength),
                              .menu_entry = MenuEntry::kJobs,
                              .body = body,
                              .has_charts = !samples.empty()});
  }
  return Error(absl::StatusCode::kNotFound, "job {} has no such kernel", request.number);
}

}  // namespace warpwatch
