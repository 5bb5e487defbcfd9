#include "lib/report/terminal.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/uncompared.h"
#include "lib/compare/verdict.h"
#include "lib/report/cells.h"
#include "lib/report/digest.h"
#include "lib/report/headline.h"

namespace warpwatch {
namespace {

// Past this many rows, kernels with nothing to report are counted and not listed.
constexpr std::size_t kMaxOrdinaryRows = 30;

// A shorter table gets no line that counts its verdicts.
constexpr std::size_t kMinRowsForTally = 5;

// The comparisons that share their variants, arch and GPU model, and so share a table.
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

std::string SectionHeading(const Section& section, bool coloured) {
  const v1::Comparison& first = *section.front();
  std::string title = first.base().label();
  if (first.has_candidate()) title += " → " + first.candidate().label();
  if (!first.gpu().empty()) title += " on " + first.gpu();
  if (!first.arch().empty()) {
    title += first.gpu().empty() ? fmt::format(" for {}, compile-only", first.arch())
                                 : fmt::format(" ({})", first.arch());
  }
  Strings differences;
  Strings drivers;
  const auto add_once = [](const std::string& item, Strings& items) {
    if (std::ranges::count(items, item) == 0) items.push_back(item);
  };
  for (const v1::Comparison* comparison : section) {
    for (const v1::Difference& difference : comparison->differences())
      add_once(DescribeDifference(difference), differences);
    // If the sides ran with different drivers, the differences name both.
    const std::string& driver = comparison->base().driver();
    const std::string& other_driver = comparison->candidate().driver();
    if (!driver.empty() && (other_driver.empty() || other_driver == driver))
      add_once(driver, drivers);
  }
  for (const std::string& driver : drivers) title += ", driver " + driver;
  std::string text = Paint(Wrap(title, 0), Colour::kBold, coloured);
  if (!differences.empty())
    text += Wrap(fmt::format("Differs: {}", fmt::join(differences, "; ")), 0);
  return text;
}

// Says why benchmarks were not compared, and lists the findings about whole benchmarks.
// `shown_output` holds the compiler and program output that has been printed already.
std::string SectionRemarks(const Section& section, const TerminalOptions& options,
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

// The texts of the kernel's findings. A failure of the whole benchmark is left out, because it is
// printed once above the table.
Strings NotesOf(const v1::Comparison& comparison, const v1::KernelComparison& kernel) {
  const bool is_printed_above = !comparison.candidate().reason().empty();
  Strings notes;
  for (const v1::Finding& finding : kernel.findings()) {
    if (KindOf(finding) != FindingKind::kBroken || !is_printed_above)
      notes.push_back(finding.text());
  }
  return notes;
}

// The section's metrics if `metrics` is set, and otherwise its kernels, worst first.
std::vector<Row> RowsOf(const Section& section, bool all, bool metrics) {
  std::vector<Row> rows;
  for (const v1::Comparison* comparison : section) {
    for (const v1::KernelComparison& kernel : comparison->kernels()) {
      const bool failed = Failed(comparison->base()) || Failed(comparison->candidate());
      // Where nothing was traced, a kernel with no findings has nothing to show.
      const bool untraced = !metrics && comparison->base().state() == v1::SIDE_STATE_TIMED &&
                            !comparison->has_gpu_time() && !kernel.has_ratio();
      const bool has_content = (!failed && !untraced) || !NotesOf(*comparison, kernel).empty();
      if (kernel.has_metric() == metrics && (all || (has_content && !IsForeign(kernel))))
        rows.push_back({comparison, &kernel});
    }
  }
  std::ranges::stable_sort(rows, [](Row a, Row b) { return IsWorse(*a.kernel, *b.kernel); });
  return rows;
}

std::string WordsFor(const Row& row) {
  const std::optional<UncomparedReason> reason = WhyNotCompared(*row.comparison, *row.kernel);
  if (reason == UncomparedReason::kNotLaunched) return "not launched";
  if (reason == UncomparedReason::kNotSeen) return "not seen";
  return VerdictWords(row.kernel->verdict());
}

Strings KernelHeadings(bool timed) {
  if (timed) return {"VERDICT", "KERNEL", ">TIME/LAUNCH", ">CHANGE", ">REGISTERS", ">CODE (B)"};
  return {"VERDICT", "KERNEL", ">REGISTERS", ">STACK (B)", ">SPILL (B)", ">OCCUPANCY", ">CODE (B)"};
}

std::string TimePerLaunchCell(const Row& row) {
  const v1::KernelComparison& kernel = *row.kernel;
  std::string time = SecondsCell(SecondsPerLaunch(kernel));
  if (!row.comparison->has_candidate() ||
      kernel.has_base_seconds() == kernel.has_candidate_seconds())
    return time;
  return kernel.has_base_seconds() ? time + " → none" : "none → " + time;
}

Strings KernelCells(const Row& row, const std::string& name, bool timed) {
  const v1::KernelComparison& kernel = *row.kernel;
  const auto count = [&](ResourceField field) { return CountCell(Figure(kernel, field)); };
  if (timed) {
    return {WordsFor(row),
            name,
            TimePerLaunchCell(row),
            ChangeCell(kernel),
            count(ResourceField::kRegisters),
            count(ResourceField::kCodeBytes)};
  }
  return {WordsFor(row),
          name,
          count(ResourceField::kRegisters),
          count(ResourceField::kStackBytes),
          count(ResourceField::kSpillStoreBytes),
          PercentCell(Figure(kernel, ResourceField::kOccupancy)),
          count(ResourceField::kCodeBytes)};
}

std::string KernelTable(const Section& section, const std::vector<Row>& rows,
                        const TerminalOptions& options) {
  const bool timed = !section.front()->gpu().empty();
  Table table(KernelHeadings(timed));
  // Overloads are shown with their parameters, and a kernel that is in several benchmarks is shown
  // with the benchmark's name.
  std::map<std::string, std::set<std::string>> full_names;
  std::map<std::string, std::set<std::string>> benchmarks;
  for (const auto& [comparison, kernel] : rows) {
    full_names[ShortName(kernel->name())].insert(kernel->name());
    benchmarks[kernel->name()].insert(comparison->benchmark());
  }
  std::size_t listed = 0;
  for (const Row& row : rows) {
    const v1::KernelComparison& kernel = *row.kernel;
    const bool notable = IsNotable(kernel);
    if (!options.all && !notable && listed >= kMaxOrdinaryRows) continue;
    ++listed;
    std::string name = ShortName(kernel.name());
    if (full_names[name].size() > 1) name = kernel.name();
    if (benchmarks[kernel.name()].size() > 1) name += " in " + row.comparison->benchmark();
    Strings notes = NotesOf(*row.comparison, kernel);
    if (timed) std::ranges::move(LocalMemoryOfAdded(kernel), std::back_inserter(notes));
    table.Add(KernelCells(row, name, timed), notes, ColourOf(kernel.verdict()));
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

std::string BenchmarkTable(const Section& section, bool coloured) {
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

// The rows are sorted, so equal verdicts are adjacent.
std::string Tally(const std::vector<Row>& rows, const char* noun) {
  struct VerdictCount {
    std::string words;
    int rows = 0;
  };
  std::vector<VerdictCount> counts;
  for (const Row& row : rows) {
    const std::string words = WordsFor(row);
    if (counts.empty() || counts.back().words != words) counts.push_back({words});
    ++counts.back().rows;
  }
  if (rows.size() < kMinRowsForTally || counts.front().words.empty()) return "";
  Strings parts;
  for (const VerdictCount& count : counts)
    parts.push_back(fmt::format("{} {}", count.rows, count.words));
  return Wrap(fmt::format("{}: {}.", Count(rows.size(), noun), fmt::join(parts, ", ")), 0);
}

}  // namespace

std::string RenderComparisons(const google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons,
                              const TerminalOptions& options) {
  std::vector<Section> sections;
  std::map<Strings, std::size_t> section_of_key;
  for (const v1::Comparison& comparison : comparisons) {
    const Strings key = {comparison.base().label(), comparison.candidate().label(),
                         comparison.gpu(), comparison.arch()};
    if (section_of_key.emplace(key, sections.size()).second) sections.emplace_back();
    sections[section_of_key[key]].push_back(&comparison);
  }
  std::string text;
  if (options.with_headline && !comparisons.empty())
    text = "\n" +
           Paint(Wrap("Summary: " + HeadlineOf(comparisons), 0), Colour::kBold, options.coloured);
  std::set<std::string> shown_output;
  for (const Section& section : sections) {
    const std::vector<Row> rows = RowsOf(section, options.all, /*metrics=*/false);
    const std::vector<Row> metrics = RowsOf(section, options.all, /*metrics=*/true);
    for (const std::string& part :
         {SectionHeading(section, options.coloured), SectionRemarks(section, options, shown_output),
          KernelTable(section, rows, options) + Tally(rows, "kernel"),
          MetricTable(section, metrics, options.coloured) + Tally(metrics, "metric"),
          BenchmarkTable(section, options.coloured)}) {
      if (!part.empty()) text.append("\n").append(part);
    }
  }
  return text;
}

}  // namespace warpwatch
