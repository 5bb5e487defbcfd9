#include "lib/report/terminal.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include <utility>
#include <vector>
#include "lib/codegen/kernel_name.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/verdict.h"
#include "lib/report/cells.h"
#include "lib/report/digest.h"

namespace warpwatch {
namespace {

// Past this many rows, kernels with nothing to report are counted and not listed.
constexpr std::size_t kComfortableRows = 30;

using Section = std::vector<const v1::Comparison*>;

struct Row {
  const v1::Comparison* comparison;
  const v1::KernelComparison* kernel;
};

bool Failed(const v1::Side& side) {
  return side.state() == v1::SIDE_STATE_BROKEN || side.state() == v1::SIDE_STATE_UNSUPPORTED;
}

bool IsCompared(const v1::Comparison& comparison) {
  return Works(comparison.base()) && (!comparison.has_candidate() || Works(comparison.candidate()));
}

std::string Heading(const Section& section, bool coloured) {
  const v1::Comparison& first = *section.front();
  std::string title = first.base().label();
  if (first.has_candidate()) title += " → " + first.candidate().label();
  if (!first.gpu().empty()) title += " on " + first.gpu();
  if (!first.arch().empty()) {
    title += first.gpu().empty() ? fmt::format(" for {}, compile-only", first.arch())
                                 : fmt::format(" ({})", first.arch());
  }
  Strings facts;
  const auto add = [&](const std::string& fact) {
    if (std::ranges::count(facts, fact) == 0) facts.push_back(fact);
  };
  for (const v1::Comparison* comparison : section) {
    for (const v1::Difference& change : comparison->differences()) {
      add(fmt::format("{} {} → {}", change.what(), change.from(), change.to()));
    }
  }
  if (!facts.empty()) facts.front().insert(0, "Differs: ");
  const std::string differences = fmt::to_string(fmt::join(std::exchange(facts, {}), "; "));
  for (const v1::Comparison* comparison : section) {
    const std::string& driver = comparison->base().driver();
    if (!driver.empty() &&
        (!comparison->has_candidate() || comparison->candidate().driver() == driver ||
         comparison->candidate().driver().empty()))
      add(", driver " + driver);
  }
  return Paint(Wrap(fmt::format("{}{}", title, fmt::join(facts, "")), 0), Colour::kBold, coloured) +
         Wrap(differences, 0);
}

// Why benchmarks were not compared. `told` holds the output that earlier sections have shown.
std::string Troubles(const Section& section, bool coloured, std::set<std::string>& told) {
  std::string text;
  for (const v1::Comparison* comparison : section) {
    for (const v1::Side* side : {&comparison->base(), &comparison->candidate()}) {
      if (side->reason().empty()) continue;
      const bool broken = side->state() == v1::SIDE_STATE_BROKEN;
      const char* what = broken                                        ? "is broken"
                         : side->state() == v1::SIDE_STATE_UNSUPPORTED ? "is unsupported"
                                                                       : "was not measured";
      text += Paint(Wrap(fmt::format("{} {} with {}: {}", comparison->benchmark(), what,
                                     side->label(), side->reason()),
                         0),
                    broken ? Colour::kRed : Colour::kYellow, coloured);
      if (side->output().empty()) continue;
      text += Wrap(told.insert(side->output()).second ? side->output() : "(as above)", 4);
    }
    if (comparison->base().state() == v1::SIDE_STATE_BROKEN && Works(comparison->candidate())) {
      const bool ran = comparison->candidate().state() == v1::SIDE_STATE_TIMED;
      text += Wrap(fmt::format("{} {} with {}.", comparison->benchmark(), ran ? "works" : "builds",
                               comparison->candidate().label()),
                   0);
    }
    for (const v1::Finding& finding : comparison->findings()) {
      text += Wrap(fmt::format("{}{}{}", comparison->benchmark(),
                               comparison->benchmark().empty() ? "" : ": ", finding.text()),
                   0);
    }
  }
  return text;
}

// The benchmark's failure is told once, above the table.
Strings NotesOf(const v1::KernelComparison& kernel) {
  Strings notes;
  for (const v1::Finding& finding : kernel.findings()) {
    if (KindOf(finding) != FindingKind::kBroken) notes.push_back(finding.text());
  }
  return notes;
}

std::vector<Row> RowsOf(const Section& section, bool all, bool metrics) {
  std::vector<Row> rows;
  for (const v1::Comparison* comparison : section) {
    for (const v1::KernelComparison& kernel : comparison->kernels()) {
      const bool failed = Failed(comparison->base()) || Failed(comparison->candidate());
      // Where nothing was traced, a kernel with no findings has nothing to show.
      const bool untraced = !metrics && comparison->base().state() == v1::SIDE_STATE_TIMED &&
                            !comparison->has_gpu_time();
      if (kernel.has_metric() == metrics &&
          (all || (!failed && !untraced) || !NotesOf(kernel).empty()))
        rows.push_back({comparison, &kernel});
    }
  }
  std::ranges::stable_sort(rows, [](Row a, Row b) { return IsWorse(*a.kernel, *b.kernel); });
  return rows;
}

std::string WordsFor(const Row& row) {
  const bool idle = row.kernel->verdict() == v1::VERDICT_NOT_MEASURED &&
                    IsCompared(*row.comparison) && row.comparison->has_gpu_time() &&
                    !row.kernel->has_metric();
  return idle ? "not launched" : VerdictWords(row.kernel->verdict());
}

std::string KernelTable(const Section& section, const std::vector<Row>& rows,
                        const TerminalOptions& options) {
  const bool timed = !section.front()->gpu().empty();
  Table table(timed
                  ? Strings{"VERDICT", "KERNEL", ">TIME/LAUNCH", ">CHANGE", ">REGISTERS", ">CODE B"}
                  : Strings{"VERDICT", "KERNEL", ">REGISTERS", ">STACK B", ">SPILL B", ">OCCUPANCY",
                            ">CODE B"});
  // Overloads keep their parameters, and a name in several benchmarks says which.
  std::map<std::string, std::set<std::string>> full_names, benchmarks;
  for (const auto& [comparison, kernel] : rows) {
    full_names[ShortName(kernel->name())].insert(kernel->name());
    benchmarks[kernel->name()].insert(comparison->benchmark());
  }
  std::size_t listed = 0;
  for (const Row& row : rows) {
    const v1::KernelComparison& kernel = *row.kernel;
    const bool notable = IsNotable(kernel);
    if (!options.all && !notable && listed >= kComfortableRows) continue;
    ++listed;
    std::string name = ShortName(kernel.name());
    if (full_names[name].size() > 1) name = kernel.name();
    if (benchmarks[kernel.name()].size() > 1) name += " in " + row.comparison->benchmark();
    const auto count = [&](const char* field) { return CountCell(Figure(kernel, field)); };
    std::string time = SecondsCell(SecondsPerLaunch(kernel));
    if (row.comparison->has_candidate() &&
        kernel.has_base_seconds() != kernel.has_candidate_seconds()) {
      time = kernel.has_base_seconds() ? time + " → none" : "none → " + time;
    }
    table.Add(timed ? Strings{WordsFor(row), name, time, ChangeCell(kernel), count("registers"),
                              count("code_bytes")}
                    : Strings{WordsFor(row), name, count("registers"), count("stack_bytes"),
                              count("spill_store_bytes"), PercentCell(Figure(kernel, "occupancy")),
                              count("code_bytes")},
              NotesOf(kernel), ColourOf(kernel.verdict()));
  }
  if (listed == rows.size()) return table.Render(options.coloured);
  return table.Render(options.coloured) +
         fmt::format("… and {} more, which --all lists.\n", rows.size() - listed);
}

std::string MetricTable(const Section& section, const std::vector<Row>& rows, bool coloured) {
  Table table({"VERDICT", "METRIC", ">VALUE", ">CHANGE"});
  for (const auto& [comparison, row] : rows) {
    table.Add({VerdictWords(row->verdict()),
               row->name() + (section.size() > 1 ? " in " + comparison->benchmark() : ""),
               MetricCell(row->metric()), MetricChangeCell(*row)},
              NotesOf(*row), ColourOf(row->verdict()));
  }
  return table.Render(coloured);
}

std::string BenchmarkTable(const Section& section, bool coloured) {
  Table table({"TOTAL", "BENCHMARK", ">GPU TIME", ">CHANGE", ">PROCESSES", ">COMPILE TIME"});
  for (const v1::Comparison* comparison : section) {
    if (!IsCompared(*comparison) || !comparison->base().has_compile_seconds()) continue;
    const v1::Timing& total = comparison->gpu_time();
    Pair gpu, compile{comparison->base().compile_seconds()};
    if (total.has_base_seconds()) gpu.base = total.base_seconds();
    if (total.has_candidate_seconds()) gpu.candidate = total.candidate_seconds();
    if (comparison->has_candidate()) compile.candidate = comparison->candidate().compile_seconds();
    const std::uint32_t processes = comparison->base().processes();
    table.Add(
        {VerdictWords(total.verdict()), comparison->benchmark(), SecondsCell(gpu),
         ChangeCell(total), processes > 0 ? fmt::to_string(processes) : "", SecondsCell(compile)},
        {}, ColourOf(total.verdict()));
  }
  return table.Render(coloured);
}

std::string Tally(const std::vector<Row>& rows, const char* noun) {
  std::vector<std::pair<std::string, int>> counts;
  for (const Row& row : rows) {
    if (counts.empty() || counts.back().first != WordsFor(row))
      counts.emplace_back(WordsFor(row), 0);
    ++counts.back().second;
  }
  if (rows.size() < 5 || counts.front().first.empty()) return "";
  Strings parts;
  for (const auto& [words, count] : counts) parts.push_back(fmt::format("{} {}", count, words));
  return Wrap(fmt::format("{}: {}.", Count(rows.size(), noun), fmt::join(parts, ", ")), 0);
}

}  // namespace

std::string RenderComparisons(const google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons,
                              const TerminalOptions& options) {
  std::vector<Section> sections;
  std::map<Strings, std::size_t> places;
  for (const v1::Comparison& comparison : comparisons) {
    const Strings key = {comparison.base().label(), comparison.candidate().label(),
                         comparison.gpu(), comparison.arch()};
    if (places.emplace(key, sections.size()).second) sections.emplace_back();
    sections[places[key]].push_back(&comparison);
  }
  std::string text;
  std::set<std::string> told;
  for (const Section& section : sections) {
    const std::vector<Row> rows = RowsOf(section, options.all, false);
    const std::vector<Row> metrics = RowsOf(section, options.all, true);
    for (const std::string& part :
         {Heading(section, options.coloured), Troubles(section, options.coloured, told),
          KernelTable(section, rows, options) + Tally(rows, "kernel"),
          MetricTable(section, metrics, options.coloured) + Tally(metrics, "metric"),
          BenchmarkTable(section, options.coloured)}) {
      if (!part.empty()) text.append("\n").append(part);
    }
  }
  return text;
}

}  // namespace warpwatch
