#include "server/explain/code.h"

#include <re2/re2.h>

#include <algorithm>

#include "lib/codegen/code_diff.h"
#include "lib/codegen/listing.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/findings.h"
#include "lib/compare/verdict.h"
#include "server/explain/symptom.h"

namespace warpwatch {
namespace {

constexpr int kMostListedKernels = 20;
constexpr std::size_t kMostLines = 3;

// Two files' static kernels of one name are told apart in a row, and not in a listing.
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

// Lines are matched by their text, since their numbers may differ between revisions.
void NameLines(const v1::KernelListing& base, const v1::KernelListing& candidate,
               const RE2& opcodes, const char* kind, const char* what,
               v1::Explanation& explanation) {
  const bool in_sass = !base.sass().empty() && !candidate.sass().empty();
  std::map<std::string, int> before;
  std::map<std::string, int> after;
  int growth = 0;
  for (const v1::KernelListing* side : {&base, &candidate}) {
    for (const v1::Instruction& instruction : in_sass ? side->sass() : side->ptx()) {
      if (!RE2::PartialMatch(OpcodeOf(instruction.text()), opcodes)) continue;
      growth += side == &base ? -1 : 1;
      if (!instruction.place().empty())
        ++(side == &base ? before[TextAt(base, instruction.place())] : after[instruction.place()]);
    }
  }
  // Where a kernel had many already, a few more are only the compiler's shuffling.
  int had = 0;
  for (const auto& entry : before) had += entry.second;
  if (growth <= had / 4) return;
  std::multimap<int, std::string, std::greater<>> by_growth;
  for (const auto& [place, count] : after)
    by_growth.emplace(count - before[TextAt(candidate, place)], place);
  std::size_t named = 0;
  for (const auto& [more, place] : by_growth) {
    if (more <= 0 || ++named > kMostLines) break;
    AddFinding(explanation, kind, "{} at {}, {} → {} instructions: {}", what, place,
               after[place] - more, after[place], TextAt(candidate, place));
  }
}

}  // namespace

ListedCode::ListedCode(Lab& lab) {
  const v1::Inquiry& inquiry = lab.inquiry();
  Strings names;
  for (const int subject : inquiry.subjects()) {
    if (subject == kWholeBenchmark || std::ssize(names) == kMostListedKernels) continue;
    const v1::KernelComparison& row = inquiry.comparison().kernels(subject);
    if (!row.has_metric() && (row.has_same_code() || lab.candidate().ptx_only()))
      names.push_back(ListedName(row.name()));
  }
  for (const int side : {0, 1}) {
    if (names.empty()) return;
    v1::Variant plain = side == 0 ? lab.base() : lab.candidate();
    plain.mutable_listed_kernels()->Add(names.begin(), names.end());
    v1::Variant with_lines = plain;
    with_lines.add_flags("-lineinfo");
    sides_[side] = lab.Try(with_lines, v1::CARE_BUILD, "source lines");
    // Some versions of ptxas crash on -lineinfo.
    if (sides_[side] != nullptr && !Works(sides_[side]->comparison.candidate()))
      sides_[side] = lab.Try(plain, v1::CARE_BUILD, "code");
  }
}

void ListedCode::AddTo(v1::Explanation& explanation) const {
  static const LazyRE2 kLocal = {R"(^(LDL|STL|ld\.local|st\.local)\b)"};
  static const LazyRE2 kFp64 = {
      R"(^(DADD|DMUL|DFMA|DSETP)\b|^F2F.*F64|^(add|sub|mul|fma|div|cvt|sqrt|rcp|setp)\..*f64)"};
  const v1::KernelListing* base = FindListing(sides_[0], explanation.name());
  const v1::KernelListing* candidate = FindListing(sides_[1], explanation.name());
  if (base == nullptr || candidate == nullptr) return;
  for (v1::CodeDiff& diff : DiffCode(*base, *candidate)) *explanation.add_code() = std::move(diff);
  NameLines(*base, *candidate, *kFp64, "fp64_line", "FP64", explanation);
  NameLines(*base, *candidate, *kLocal, "local_line", "local memory", explanation);
  if (candidate->sass().empty() && !sides_[1]->spec->ptx_only()) {
    AddFinding(explanation, FindingKind::kNoSass,
               "there is no SASS to show: no toolkit on the worker has an nvdisasm that reads it");
  }
}

}  // namespace warpwatch
