#include "server/explain/code.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "lib/codegen/code_diff.h"
#include "lib/codegen/listing.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/line_growth.h"
#include "lib/compare/verdict.h"
#include "server/explain/symptom.h"

namespace warpwatch {
namespace {

constexpr int kMaxDifferingInstructions = 12;
constexpr std::size_t kMaxNamedLines = 3;

// A row tells static kernels of one name apart as "name [file]". A listing has only the name.
std::string ListedName(const std::string& name) {
  return name.ends_with(']') ? name.substr(0, name.rfind(" [")) : name;
}

const v1::KernelListing* FindListing(const Result* side, const std::string& name) {
  if (side == nullptr) return nullptr;
  const auto found =
      std::ranges::find(side->build->listings(), ListedName(name), &v1::KernelListing::name);
  return found == side->build->listings().end() ? nullptr : &*found;
}

std::string TextAt(const v1::KernelListing& listing, const std::string& place) {
  const auto line = std::ranges::find(listing.lines(), place, &v1::SourceLine::place);
  return line == listing.lines().end() ? "" : line->text();
}

// The instructions of a listing that have certain opcodes.
struct OpcodeTally {
  int total = 0;
  // Only those whose source line is known.
  std::map<std::string, int> by_place;
};

OpcodeTally TallyOpcodes(const v1::KernelListing& listing, bool in_sass, const RE2& opcodes) {
  OpcodeTally tally;
  for (const v1::Instruction& instruction : in_sass ? listing.sass() : listing.ptx()) {
    if (!RE2::PartialMatch(OpcodeOf(instruction.text()), opcodes)) continue;
    ++tally.total;
    if (!instruction.place().empty()) ++tally.by_place[instruction.place()];
  }
  return tally;
}

// Adds a finding for each of the lines that gained the most instructions with these opcodes.
void NameLines(const v1::KernelListing& base, const v1::KernelListing& candidate,
               const RE2& opcodes, FindingKind kind, v1::Explanation& explanation) {
  const bool in_sass = !base.sass().empty() && !candidate.sass().empty();
  const OpcodeTally before = TallyOpcodes(base, in_sass, opcodes);
  const OpcodeTally after = TallyOpcodes(candidate, in_sass, opcodes);
  // Lines are matched by their text, since their numbers may differ between revisions.
  std::map<std::string, int> before_by_text;
  int placed_before = 0;
  for (const auto& [place, count] : before.by_place) {
    before_by_text[TextAt(base, place)] += count;
    placed_before += count;
  }
  // Where a kernel had many such instructions already, a few more come from ordinary rescheduling.
  if (after.total - before.total <= placed_before / 4) return;
  std::multimap<int, v1::LineGrowth, std::greater<>> by_growth;
  for (const auto& [place, count] : after.by_place) {
    v1::LineGrowth line;
    line.set_place(place);
    line.set_source(TextAt(candidate, place));
    const int base_count = before_by_text[line.source()];
    line.set_base_instructions(base_count);
    line.set_candidate_instructions(count);
    if (count > base_count) by_growth.emplace(count - base_count, line);
  }
  std::size_t named = 0;
  for (const auto& [growth, line] : by_growth) {
    if (++named > kMaxNamedLines) break;
    *explanation.add_findings() = LineFinding(kind, line);
  }
}

// The instructions with an opcode that one side has more often than the other. In a large kernel
// most instructions move, so those whose opcode only one side has come first.
void AddDifferingInstructions(const v1::CodeDiff& sass, v1::Explanation& explanation) {
  std::map<std::string, bool> on_one_side_only;
  for (const v1::OpcodeCount& count : sass.opcodes())
    on_one_side_only[count.opcode()] = count.base() == 0 || count.candidate() == 0;
  std::vector<std::pair<int, int>> by_rank;
  for (int i = 0; i < sass.lines_size(); ++i) {
    const v1::DiffLine& line = sass.lines(i);
    if (line.has_base() == line.has_candidate()) continue;
    const auto found =
        on_one_side_only.find(OpcodeOf((line.has_base() ? line.base() : line.candidate()).text()));
    int rank = 2;
    if (found != on_one_side_only.end()) rank = found->second ? 0 : 1;
    by_rank.emplace_back(rank, i);
  }
  std::ranges::sort(by_rank);
  if (std::ssize(by_rank) > kMaxDifferingInstructions) by_rank.resize(kMaxDifferingInstructions);
  // Where there is room, the next instructions show what becomes of the result.
  constexpr int kFollowingLines = 2;
  std::set<int> shown;
  for (const auto& [rank, i] : by_rank) shown.insert(i);
  for (const auto& [rank, i] : by_rank) {
    for (int next = i + 1; next <= i + kFollowingLines && next < sass.lines_size(); ++next) {
      if (std::ssize(shown) < kMaxDifferingInstructions) shown.insert(next);
    }
  }
  for (const int i : shown) *explanation.add_differing() = sass.lines(i);
}

}  // namespace

ListedCode::ListedCode(Lab& lab) {
  const v1::Inquiry& inquiry = lab.inquiry();
  Strings names;
  Strings base_names;
  for (const int subject : inquiry.subjects()) {
    if (subject == kWholeBenchmark || std::ssize(names) == kMaxListedKernels) continue;
    const v1::KernelComparison& row = inquiry.comparison().kernels(subject);
    if (row.has_metric() || (!row.has_same_code() && !lab.candidate().ptx_only())) continue;
    names.push_back(ListedName(row.name()));
    base_names.push_back(ListedName(BaseNameOf(row)));
    base_name_of_[row.name()] = BaseNameOf(row);
  }
  if (names.empty()) return;
  for (const int side : {0, 1}) {
    v1::Variant plain = side == 0 ? lab.base() : lab.candidate();
    const Strings& listed = side == 0 ? base_names : names;
    plain.mutable_listed_kernels()->Add(listed.begin(), listed.end());
    v1::Variant with_lines = plain;
    with_lines.add_flags("-lineinfo");
    sides_[side] = lab.Try(with_lines, v1::CARE_BUILD, "source lines");
    // Some versions of ptxas crash on -lineinfo.
    if (sides_[side] != nullptr && !Works(sides_[side]->comparison.candidate()))
      sides_[side] = lab.Try(plain, v1::CARE_BUILD, "code");
  }
}

const v1::KernelListing* ListedCode::ListingOf(int side, const std::string& name) const {
  if (!base_name_of_.contains(name)) return nullptr;
  return FindListing(sides_.at(side), side == 0 ? base_name_of_.at(name) : name);
}

// A kernel's first instruction loads a parameter, and belongs to the line that names the kernel.
std::string ListedCode::PlaceOf(const std::string& name) const {
  const v1::KernelListing* listing = ListingOf(1, name);
  return listing == nullptr || listing->ptx().empty() ? "" : listing->ptx(0).place();
}

void ListedCode::AddTo(v1::Explanation& explanation) const {
  static const LazyRE2 kLocal = {R"(^(LDL|STL|ld\.local|st\.local)\b)"};
  static const LazyRE2 kFp64 = {
      R"(^(DADD|DMUL|DFMA|DSETP)\b|^F2F.*F64|^(add|sub|mul|fma|div|cvt|sqrt|rcp|setp)\..*f64)"};
  const v1::KernelListing* base = ListingOf(0, explanation.name());
  const v1::KernelListing* candidate = ListingOf(1, explanation.name());
  if (base == nullptr || candidate == nullptr) return;
  explanation.set_base_preprocessed(base->preprocessed());
  explanation.set_candidate_preprocessed(candidate->preprocessed());
  for (v1::CodeDiff& diff : DiffCode(*base, *candidate)) {
    if (diff.language() == "SASS" && HasFinding(explanation, FindingKind::kWrongOutput))
      AddDifferingInstructions(diff, explanation);
    *explanation.add_code() = std::move(diff);
  }
  NameLines(*base, *candidate, *kFp64, FindingKind::kFp64Line, explanation);
  NameLines(*base, *candidate, *kLocal, FindingKind::kLocalLine, explanation);
  if (candidate->sass().empty() && !sides_[1]->spec->ptx_only()) {
    AddFinding(explanation, FindingKind::kNoSass,
               "there is no SASS to show: no toolkit on the worker has an nvdisasm that reads it");
  }
}

}  // namespace warpwatch
