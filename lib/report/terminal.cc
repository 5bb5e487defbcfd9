#include "lib/report/terminal.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "lib/compare/verdict.h"
#include "lib/report/cells.h"
#include "lib/report/condensed.h"
#include "lib/report/digest.h"
#include "lib/report/headline.h"
#include "lib/report/terminal_parts.h"

namespace warpwatch {
namespace {

bool IsCompared(const v1::Comparison& comparison) {
  return Works(comparison.base()) && (!comparison.has_candidate() || Works(comparison.candidate()));
}

// Says why benchmarks were not compared, and lists the findings about whole benchmarks.
// `shown_output` holds the compiler and program output that has been printed already.
std::string SectionRemarks(const ComparisonSet& section, const TerminalOptions& options,
                           std::set<std::string>& shown_output) {
  std::string text;
  for (const v1::Comparison* comparison : section) {
    for (const v1::Side* side : {&comparison->base(), &comparison->candidate()}) {
      if (side->reason().empty()) continue;
      const bool broken = side->state() == v1::SIDE_STATE_BROKEN;
      const std::string failure = fmt::format("{} {} with {}: {}", comparison->benchmark(),
                                              FailureWords(*side), side->label(), side->reason());
      text += Paint(Wrap(failure, 0), broken ? Colour::kRed : Colour::kYellow, options.coloured);
      if (side->output().empty()) continue;
      const bool is_new = shown_output.insert(side->output()).second;
      text += Wrap(is_new ? side->output() : "(as above)", 4);
    }
    if (comparison->base().state() == v1::SIDE_STATE_BROKEN && Works(comparison->candidate())) {
      const bool ran = comparison->candidate().state() == v1::SIDE_STATE_TIMED;
      text += Wrap(fmt::format("{} {} with {}.", comparison->benchmark(), ran ? "works" : "builds",
                               comparison->candidate().label()),
                   0);
    }
    const std::string prefix =
        comparison->benchmark().empty() ? "" : comparison->benchmark() + ": ";
    for (const v1::Finding& finding : comparison->findings())
      text += Wrap(prefix + finding.text(), 0);
    const int max_names = options.all ? std::numeric_limits<int>::max() : kMaxUncomparedNames;
    for (const std::string& line :
         DescribeUncompared(*comparison, UncomparedGroups::kWithoutRows, max_names))
      text += Wrap(prefix + line, 0);
    for (const std::string& line : DescribeObstacles(*comparison, max_names))
      text += Wrap(prefix + line, 0);
  }
  return text;
}

std::string KernelTable(const ComparisonSet& section, const std::vector<ReportRow>& rows,
                        const TerminalOptions& options) {
  const bool timed = !section.front()->gpu().empty();
  Table table(KernelHeadings(timed));
  const KernelLabels labels = LabelsOf(rows);
  // A kernel that is in several benchmarks is shown with the benchmark's name.
  std::map<std::string, std::set<std::string>> benchmarks;
  for (const auto& [comparison, kernel] : rows)
    benchmarks[kernel->name()].insert(comparison->benchmark());
  for (const ReportRow& row : rows) {
    const v1::KernelComparison& kernel = *row.kernel;
    std::string name =
        labels.Of(kernel.name(), options.all ? std::string::npos : kNameWidthInTable);
    if (benchmarks[kernel.name()].size() > 1) name += " in " + row.comparison->benchmark();
    Strings notes = NotesOf(*row.comparison, kernel);
    if (timed) std::ranges::move(LocalMemoryOfAdded(kernel), std::back_inserter(notes));
    table.Add(KernelCells(row, name, timed), notes, ColourOf(kernel));
  }
  return table.Render(options.coloured);
}

std::string MetricTable(const ComparisonSet& section, const std::vector<ReportRow>& rows,
                        bool coloured) {
  Table table({"VERDICT", "METRIC", ">VALUE", ">CHANGE"});
  for (const auto& [comparison, row] : rows) {
    table.Add({VerdictWords(row->verdict()),
               row->name() + (section.size() > 1 ? " in " + comparison->benchmark() : ""),
               MetricCell(row->metric()), MetricChangeCell(*row)},
              NotesOf(*comparison, *row), ColourOf(row->verdict()));
  }
  return table.Render(coloured);
}

// The whole runs of each side, and the replays.
std::string ProcessesCell(const v1::Comparison& comparison) {
  const std::uint32_t whole = comparison.base().processes();
  if (whole == 0) return "";
  if (comparison.replays() == 0) return fmt::to_string(whole);
  return fmt::format("{} + {}", whole, Count(comparison.replays(), "replay"));
}

void AddRunTimeRows(const v1::Comparison& comparison, Table& table) {
  const auto add = [&](const char* activity, auto has, auto seconds) {
    Pair pair{.has_two_sides = comparison.has_candidate()};
    if (std::invoke(has, comparison.base())) pair.base = std::invoke(seconds, comparison.base());
    if (std::invoke(has, comparison.candidate()))
      pair.candidate = std::invoke(seconds, comparison.candidate());
    if (pair.base || pair.candidate) table.Add({"", activity, "", "", "", SecondsCell(pair)});
  };
  add("  compiling at run time", &v1::Side::has_jit_seconds, &v1::Side::jit_seconds);
  add("  loading modules", &v1::Side::has_load_seconds, &v1::Side::load_seconds);
}

std::string BenchmarkTable(const ComparisonSet& section, bool coloured) {
  Table table({"TOTAL", "BENCHMARK", ">GPU TIME", ">CHANGE", ">PROCESSES", ">COMPILE TIME"});
  for (const v1::Comparison* comparison : section) {
    const v1::Side& base = comparison->base();
    if (!IsCompared(*comparison) || (!base.has_compile_seconds() && base.processes() == 0))
      continue;
    const v1::Timing& total = comparison->gpu_time();
    Pair gpu;
    Pair compile;
    if (total.has_base_seconds()) gpu.base = total.base_seconds();
    if (total.has_candidate_seconds()) gpu.candidate = total.candidate_seconds();
    if (base.has_compile_seconds()) compile.base = base.compile_seconds();
    if (base.has_compile_seconds() && comparison->has_candidate())
      compile.candidate = comparison->candidate().compile_seconds();
    table.Add({VerdictWords(total.verdict()), comparison->benchmark(), SecondsCell(gpu),
               ChangeCell(total), ProcessesCell(*comparison), SecondsCell(compile)},
              {}, ColourOf(total.verdict()));
    AddRunTimeRows(*comparison, table);
  }
  return table.Render(coloured);
}

// Splits the comparisons by GPU model and, if `by_arch` is set, by arch.
std::vector<ComparisonSet> SectionsOf(const ComparisonSet& comparisons, bool by_arch) {
  std::vector<ComparisonSet> sections;
  std::map<Strings, std::size_t> section_of_key;
  for (const v1::Comparison* comparison : comparisons) {
    const Strings key = {comparison->gpu(), by_arch ? comparison->arch() : ""};
    if (section_of_key.emplace(key, sections.size()).second) sections.emplace_back();
    sections[section_of_key[key]].push_back(comparison);
  }
  return sections;
}

Strings FullSection(const ComparisonSet& section, const TerminalOptions& options,
                    std::set<std::string>& shown_output) {
  const std::vector<ReportRow> rows = RowsOf(section, options.all, /*metrics=*/false);
  const std::vector<ReportRow> metrics = RowsOf(section, options.all, /*metrics=*/true);
  return {SectionHeading(section, options.coloured), SectionRemarks(section, options, shown_output),
          KernelTable(section, rows, options) + Tally(rows, "kernel"),
          MetricTable(section, metrics, options.coloured) + Tally(metrics, "metric"),
          BenchmarkTable(section, options.coloured)};
}

}  // namespace

std::string RenderComparisons(const google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons,
                              const TerminalOptions& options) {
  // A candidate with more rows than this is condensed.
  constexpr std::size_t kMaxListedRows = 24;
  std::string text;
  std::set<std::string> shown_output;
  for (const ComparisonSet& candidate : ByCandidate(comparisons)) {
    const bool condensed = !options.all && RowsOf(candidate, false, false).size() +
                                                   RowsOf(candidate, false, true).size() >
                                               kMaxListedRows;
    for (const ComparisonSet& section : SectionsOf(candidate, /*by_arch=*/!condensed)) {
      for (const std::string& part : condensed ? CondensedSection(section, options.coloured)
                                               : FullSection(section, options, shown_output)) {
        if (!part.empty()) text.append("\n").append(part);
      }
    }
  }
  if (options.with_headline && !comparisons.empty())
    text += "\n" + Wrap("In all: " + HeadlineOf(comparisons), 0);
  return text;
}

}  // namespace warpwatch
