#include "lib/codegen/code_diff.h"

#include <re2/re2.h>

#include <dtl/dtl.hpp>
#include <map>

#include "lib/codegen/listing.h"

namespace warpwatch {
namespace {

// An instruction's text without the details that differ between equivalent builds: register and
// label numbers, stack offsets and mangled names.
std::string NormalizedInstruction(const Listing& listing, int position) {
  static const LazyRE2 kStackOffset = {R"(\[R1\+0x[0-9a-f]+\])"};
  // SASS registers, predicates and barriers, such as R4, UP0 and B1, and the operand reuse hint.
  static const LazyRE2 kSassName = {R"(\b(U?R|U?P|B|SB)\d+\b|\.reuse)"};
  // PTX registers, labels and the compiler's own symbols, such as %rd7 and $L__BB0_2.
  static const LazyRE2 kNumbered = {
      R"((%[a-z]+|\.L_x_|\$L__[A-Za-z]+|\$__internal_|__local_depot|\bparam|\bretval)[\d_]+)"};
  // Mangled names may change from build to build.
  static const LazyRE2 kMangled = {R"(_Z\w+?(_param_\d+)?\b)"};
  std::string text = listing[position].text();
  // The MOV before a call loads the return address, which changes whenever the code moves.
  if (text.starts_with("MOV ") && position + 1 < listing.size() &&
      OpcodeOf(listing[position + 1].text()).starts_with("CALL"))
    return "MOV";
  RE2::GlobalReplace(&text, *kStackOffset, "[R1]");
  RE2::GlobalReplace(&text, *kSassName, R"(\1)");
  RE2::GlobalReplace(&text, *kMangled, R"(\1)");
  RE2::GlobalReplace(&text, *kNumbered, R"(\1)");
  return text;
}

void CountOpcodes(const Listing& base, const Listing& candidate, v1::CodeDiff& diff) {
  struct Counts {
    int base = 0;
    int candidate = 0;
  };
  std::map<std::string, Counts> by_opcode;
  for (const v1::Instruction& line : base) ++by_opcode[OpcodeOf(line.text())].base;
  for (const v1::Instruction& line : candidate) ++by_opcode[OpcodeOf(line.text())].candidate;
  std::vector<std::pair<std::string, Counts>> changed;
  for (const auto& [opcode, counts] : by_opcode) {
    if (!opcode.empty() && counts.base != counts.candidate) changed.emplace_back(opcode, counts);
  }
  std::ranges::stable_sort(changed, std::greater(), [](const auto& entry) {
    const auto& [opcode, counts] = entry;
    return std::abs(counts.candidate - counts.base);
  });
  for (const auto& [opcode, counts] : changed) {
    v1::OpcodeCount& entry = *diff.add_opcodes();
    entry.set_opcode(opcode);
    entry.set_base(counts.base);
    entry.set_candidate(counts.candidate);
  }
}

v1::CodeDiff DiffListings(const std::string& language, const Listing& base,
                          const Listing& candidate) {
  v1::CodeDiff diff;
  diff.set_language(language);
  CountOpcodes(base, candidate, diff);
  // The diff runs on integers: instructions with the same normalized text get the same id.
  std::map<std::string, int> ids;
  const auto to_ids = [&](const Listing& listing) {
    std::vector<int> sequence(listing.size());
    for (int i = 0; i < listing.size(); ++i) {
      const auto entry = ids.emplace(NormalizedInstruction(listing, i), ids.size()).first;
      sequence[i] = entry->second;
    }
    return sequence;
  };
  dtl::Diff<int> edits(to_ids(base), to_ids(candidate));
  edits.compose();
  int base_index = 0;
  int candidate_index = 0;
  const auto script = edits.getSes();
  for (const auto& [id, edit] : script.getSequence()) {
    v1::DiffLine& line = *diff.add_lines();
    if (edit.type != dtl::SES_ADD) *line.mutable_base() = base[base_index++];
    if (edit.type != dtl::SES_DELETE) *line.mutable_candidate() = candidate[candidate_index++];
  }
  return diff;
}

}  // namespace

std::vector<v1::CodeDiff> DiffCode(const v1::KernelListing& base,
                                   const v1::KernelListing& candidate) {
  std::vector<v1::CodeDiff> diffs;
  if (!base.sass().empty() && !candidate.sass().empty())
    diffs.push_back(DiffListings("SASS", base.sass(), candidate.sass()));
  if (!base.ptx().empty() && !candidate.ptx().empty())
    diffs.push_back(DiffListings("PTX", base.ptx(), candidate.ptx()));
  return diffs;
}

}  // namespace warpwatch
