#include "lib/report/condensed.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "lib/compare/finding_kinds.h"
#include "lib/compare/verdict.h"
#include "lib/report/cells.h"
#include "lib/report/digest.h"
#include "lib/report/terminal_parts.h"

namespace warpwatch {
namespace {

constexpr std::size_t kMaxRemarks = 3;
constexpr std::size_t kMaxFailureLines = 4;
constexpr std::size_t kMaxWorseGroups = 6;
constexpr std::size_t kMaxBetterGroups = 2;
constexpr std::size_t kNoteWidth = 84;

// The summary has new warnings and dropped archs, and counts the kernels that a side lacks.
bool IsInSummary(const v1::Finding& finding) {
  const std::optional<FindingKind> kind = KindOf(finding);
  return kind == FindingKind::kNewWarning || kind == FindingKind::kMissingKernels ||
         kind == FindingKind::kDroppedArch;
}

std::string FirstFailure(const ComparisonSet& section, bool coloured) {
  for (const v1::Comparison* comparison : section) {
    for (const v1::Side* side : {&comparison->base(), &comparison->candidate()}) {
      if (side->state() != v1::SIDE_STATE_BROKEN ||
          HasFinding(*comparison, FindingKind::kKnownFault))
        continue;
      const std::string failure = fmt::format("{} {} with {}: {}", comparison->benchmark(),
                                              FailureWords(*side), side->label(), side->reason());
      return Paint(Wrap(failure, 0), Colour::kRed, coloured) +
             Wrap(FirstLines(side->output(), kMaxFailureLines), 4);
    }
  }
  return "";
}

// One remark of each kind, since several benchmarks or archs mostly have the same.
std::string FewRemarks(const ComparisonSet& section) {
  std::string text;
  std::set<std::string> kinds;
  std::set<std::string> left_out;
  std::set<std::string> shown;
  for (const v1::Comparison* comparison : section) {
    for (const v1::Finding& finding : comparison->findings()) {
      if (IsInSummary(finding) || shown.contains(finding.text())) continue;
      if (kinds.size() == kMaxRemarks || !kinds.insert(finding.kind()).second) {
        left_out.insert(finding.text());
        continue;
      }
      shown.insert(finding.text());
      const std::string prefix =
          comparison->benchmark().empty() ? "" : comparison->benchmark() + ": ";
      text += Wrap(Elide(prefix + finding.text(), 2 * kNoteWidth), 0);
    }
  }
  if (!left_out.empty()) text += fmt::format("… and {}.\n", Count(left_out.size(), "more remark"));
  return text;
}

// The estimate of cycles if the kernel has one, and otherwise its first note.
std::string MainNote(const v1::Comparison& comparison, const v1::KernelComparison& kernel) {
  for (const v1::Finding& finding : kernel.findings()) {
    if (KindOf(finding) == FindingKind::kSchedule && kernel.verdict() != v1::VERDICT_BROKEN)
      return finding.text();
  }
  const Strings notes = NotesOf(comparison, kernel);
  return notes.empty() ? "" : notes.front();
}

// The figures are those of the group's first row, so the note says which instance and arch that is.
void AddGroup(const KernelGroup& group, const KernelLabels& labels, bool names_arch, Table& table) {
  const auto& [comparison, kernel] = group.first;
  const bool timed = !comparison->gpu().empty();
  Strings place;
  if (group.names.size() > 1) {
    const std::string label = labels.Of(kernel->name(), kNameWidthInTable);
    place.push_back(label.substr(std::min(label.size(), TemplateName(kernel->name()).size())));
  }
  if (names_arch) place.push_back(comparison->arch());
  if (kernel->has_metric()) place.push_back("in " + comparison->benchmark());
  std::string note = MainNote(*comparison, *kernel);
  if (!place.empty()) {
    note = fmt::format("{}{}{}", Elide(fmt::to_string(fmt::join(place, " for ")), kNoteWidth / 2),
                       note.empty() ? "" : ": ", note);
  }
  Strings cells = KernelCells(group.first, LabelOf(group, labels, kNameWidthInTable), timed);
  if (kernel->has_metric() && timed)
    cells = {cells[0], cells[1], ValueCell(*kernel), MetricChangeCell(*kernel)};
  table.Add(cells, note.empty() ? Strings() : Strings{Elide(note, 2 * kNoteWidth)},
            ColourOf(*kernel));
}

// "… and 280 more: occupancy (160), spills (120)."
std::string CountByCause(const std::vector<ReportRow>& rows, const std::set<std::string>& listed) {
  std::map<std::string, std::set<std::string_view>> by_cause;
  std::set<std::string_view> counted;
  for (const auto& [comparison, kernel] : rows) {
    if (listed.contains(kernel->name()) || !counted.insert(kernel->name()).second) continue;
    const auto risk = std::ranges::find_if(kernel->findings(), IsRisk);
    const bool has_cause = risk != kernel->findings().end() && !kernel->has_ratio();
    by_cause[has_cause ? risk->kind() : WordsFor({comparison, kernel})].insert(kernel->name());
  }
  Strings parts;
  for (const auto& [cause, kernels] : by_cause) {
    std::string words = cause;
    std::ranges::replace(words, '_', ' ');
    parts.push_back(fmt::format("{} ({})", words, kernels.size()));
  }
  if (parts.empty()) return "";
  return Wrap(fmt::format("… and {} more: {}.", counted.size(), fmt::join(parts, ", ")), 0);
}

std::string GroupTable(const ComparisonSet& section, const std::vector<ReportRow>& rows,
                       bool names_arch, bool coloured) {
  std::vector<ReportRow> worse, better;
  for (const ReportRow& row : rows) {
    if (row.kernel->verdict() == v1::VERDICT_FASTER) {
      better.insert(better.begin(), row);
    } else if (IsNotable(*row.kernel)) {
      worse.push_back(row);
    }
  }
  const KernelLabels labels = LabelsOf(rows);
  Table table(KernelHeadings(!section.front()->gpu().empty()));
  std::set<std::string> listed;
  std::size_t room = kMaxWorseGroups;
  // A group has one verdict or grade, and the rows are sorted by those.
  for (auto first = worse.begin(); first != worse.end() && room > 0;) {
    const auto end = std::find_if(first, worse.end(), [&](const ReportRow& row) {
      return WordsFor(row) != WordsFor(*first);
    });
    for (const KernelGroup& group : GroupByTemplate({first, end})) {
      if (room == 0) break;
      --room;
      AddGroup(group, labels, names_arch, table);
      listed.insert(group.names.begin(), group.names.end());
    }
    first = end;
  }
  std::vector<KernelGroup> gains = GroupByTemplate(better);
  gains.resize(std::min(gains.size(), kMaxBetterGroups));
  for (const KernelGroup& group : gains) AddGroup(group, labels, names_arch, table);
  return table.Render(coloured) + CountByCause(worse, listed);
}

}  // namespace

Strings CondensedSection(const ComparisonSet& section, bool coloured) {
  std::vector<ReportRow> rows = RowsOf(section, /*all=*/false, /*metrics=*/false);
  std::ranges::copy(RowsOf(section, /*all=*/false, /*metrics=*/true), std::back_inserter(rows));
  SortRows(rows);
  const bool has_several_archs =
      std::ranges::any_of(section, [&](const v1::Comparison* comparison) {
        return comparison->arch() != section.front()->arch();
      });
  return {SectionHeading(section, coloured) + FirstFailure(section, coloured) + FewRemarks(section),
          GroupTable(section, rows, has_several_archs, coloured) +
              fmt::format("--all lists each of the {}.\n", Count(rows.size(), "row"))};
}

}  // namespace warpwatch
