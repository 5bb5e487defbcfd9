#include "lib/codegen/ptx_traits.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

namespace warpwatch {
namespace {

const LazyRE2 kFloatType = {R"(\.(f16|bf16|tf32|f32|f64|e\dm\d))"};
// These carry floating-point values without computing any.
const LazyRE2 kDataMovement = {R"(^(ld|ldu|st|mov|selp|shfl|cp|ldmatrix|stmatrix)\.)"};
// Without a rounding modifier, ptxas may fuse a product and a sum, or leave them apart.
const LazyRE2 kFusibleProduct = {R"(^mul(\.ftz|\.sat)*\.b?f\d)"};
const LazyRE2 kFusibleSum = {R"(^(add|sub)(\.ftz|\.sat)*\.b?f\d)"};
const LazyRE2 kApproximateDivision = {R"(^div\.(approx|full))"};
const LazyRE2 kTimingOpcode = {
    R"(^(atom|red|sured|multimem|activemask|elect|cp\.reduce)\b|)"
    R"(^(ld|st)\..*\b(volatile|relaxed|acquire|release|mmio|cv)\b|^(vote|shfl)\.[^s])"};
const LazyRE2 kTimingRegister = {R"(^%(clock|globaltimer|smid|warpid|gridid|pm\d|envreg))"};
const LazyRE2 kPrivateSpace = {R"(\.(param|local)\b)"};
// The registers that NVIDIA's front end declares, such as %r12 and %fd3.
const LazyRE2 kVirtualRegister = {R"(%(p|rs|r|rd|rq|f|fd|h|hh)\d+)"};

std::string_view Mnemonic(const PtxInstruction& instruction) {
  return instruction.opcode.substr(0, instruction.opcode.find('.'));
}

// Whether some product reaches a sum, directly or through copies and changes of sign.
bool HasFusiblePair(const PtxFunction& function) {
  static const std::set<std::string_view> kCopies = {"mov", "neg", "abs", "selp"};
  std::unordered_set<std::string_view> products;
  const auto is_product = [&](std::string_view word) { return products.contains(word); };
  // A second pass follows the values that a loop carries.
  for (int pass = 0; pass < 2; ++pass) {
    for (const PtxInstruction& instruction : function.instructions) {
      const std::string_view mnemonic = Mnemonic(instruction);
      const bool reads_product = std::ranges::any_of(instruction.read, is_product);
      if (reads_product && RE2::PartialMatch(instruction.opcode, *kFusibleSum)) return true;
      if ((reads_product && kCopies.contains(mnemonic)) ||
          (mnemonic == "mul" && RE2::PartialMatch(instruction.opcode, *kFusibleProduct)))
        products.insert(instruction.written.begin(), instruction.written.end());
    }
  }
  return false;
}

// Whether a thread may load what its neighbour has stored, with no barrier in between. ptxas may
// swap the two, and delays cannot show such a race, since a warp's threads wait together.
bool MayRaceWithinWarp(const PtxFunction& function) {
  std::set<std::pair<std::string_view, std::string_view>> shared_stores;
  std::unordered_map<std::string_view, std::set<std::string_view>> other_stores;
  for (const PtxInstruction& instruction : function.instructions) {
    const std::string_view mnemonic = Mnemonic(instruction);
    if (mnemonic == "bar" || mnemonic == "barrier") {
      shared_stores.clear();
      other_stores.clear();
    }
    if ((mnemonic != "ld" && mnemonic != "st") ||
        RE2::PartialMatch(instruction.opcode, *kPrivateSpace))
      continue;
    const auto [base, offset] = instruction.address;
    const bool is_shared = instruction.opcode.find(".shared") != std::string_view::npos;
    if (mnemonic == "st" && is_shared) shared_stores.emplace(base, offset);
    if (mnemonic == "st" && !is_shared) other_stores[base].insert(offset);
    if (mnemonic == "st") continue;
    // Elsewhere, only addresses with one base are known to ptxas to differ.
    if (is_shared ? !shared_stores.empty() && !shared_stores.contains({base, offset})
                  : other_stores.contains(base) && !other_stores.at(base).contains(offset))
      return true;
  }
  return false;
}

// A liveness analysis: a register that is live at the function's entry may be read unset.
class UnsetRegisterSearch {
 public:
  explicit UnsetRegisterSearch(const PtxFunction& function) : function_(function) {
    FindBlocks();
    for (std::size_t i = 0; i < function.instructions.size(); ++i) AddInstruction(i);
  }

  bool Run() const {
    return std::ranges::any_of(registers_, [&](const auto& entry) {
      return !entry.second.reading_blocks.empty() &&
             RE2::FullMatch(entry.first, *kVirtualRegister) && IsLiveAtEntry(entry.second);
    });
  }

 private:
  struct Register {
    // The blocks that read it before any write of their own.
    std::vector<std::size_t> reading_blocks;
    std::set<std::size_t> writing_blocks;
  };

  static bool Branches(const PtxInstruction& instruction) {
    static const std::set<std::string_view> kBranches = {"bra", "brx", "ret", "exit", "trap"};
    return kBranches.contains(Mnemonic(instruction));
  }

  // A block is named by the position of its first instruction.
  void FindBlocks() {
    starts_ = {0};
    for (const auto& [label, position] : function_.labels) starts_.insert(position);
    for (std::size_t i = 0; i < function_.instructions.size(); ++i) {
      if (Branches(function_.instructions[i])) starts_.insert(i + 1);
    }
  }

  void AddInstruction(std::size_t position) {
    const PtxInstruction& instruction = function_.instructions[position];
    const std::size_t block = *std::prev(starts_.upper_bound(position));
    for (const std::string_view word : instruction.read) {
      Register& used = registers_[word];
      if (!used.writing_blocks.contains(block)) used.reading_blocks.push_back(block);
    }
    if (!instruction.predicated) {
      for (const std::string_view word : instruction.written)
        registers_[word].writing_blocks.insert(block);
    }
    if (starts_.contains(position + 1) && (instruction.predicated || !Branches(instruction)))
      predecessors_.emplace(position + 1, block);
    if (!Branches(instruction)) return;
    // An indexed branch is taken to reach any label.
    auto targets = std::pair(function_.labels.begin(), function_.labels.end());
    if (Mnemonic(instruction) != "brx")
      targets =
          function_.labels.equal_range(instruction.read.empty() ? "" : instruction.read.back());
    for (auto label = targets.first; label != targets.second; ++label)
      predecessors_.emplace(label->second, block);
  }

  bool IsLiveAtEntry(const Register& searched) const {
    std::vector<std::size_t> pending = searched.reading_blocks;
    std::unordered_set<std::size_t> seen;
    while (!pending.empty()) {
      const std::size_t block = pending.back();
      pending.pop_back();
      if (block == 0) return true;
      if (!seen.insert(block).second) continue;
      const auto [first, last] = predecessors_.equal_range(block);
      for (auto edge = first; edge != last; ++edge) {
        if (!searched.writing_blocks.contains(edge->second)) pending.push_back(edge->second);
      }
    }
    return false;
  }

  const PtxFunction& function_;
  std::set<std::size_t> starts_;
  std::unordered_multimap<std::size_t, std::size_t> predecessors_;
  std::unordered_map<std::string_view, Register> registers_;
};

// The operands of a call are its result and arguments, which the front end names retvalN and
// paramN, and the function or a register that points to it.
void AddCall(const PtxInstruction& call, PtxTraits& traits) {
  static const LazyRE2 kArgument = {R"((retval|param)\d+)"};
  const auto is_target = [](std::string_view word) { return !RE2::FullMatch(word, *kArgument); };
  const auto target =
      std::find_if(call.read.begin() + (call.predicated ? 1 : 0), call.read.end(), is_target);
  if (target == call.read.end() || target->starts_with('%')) {
    traits.calls_through_pointer = true;
  } else {
    traits.callees.push_back(*target);
  }
}

}  // namespace

PtxTraits TraitsOf(const PtxFunction& function) {
  PtxTraits traits;
  std::set<std::string_view> opcodes;
  std::unordered_set<std::string_view> words;
  for (const PtxInstruction& instruction : function.instructions) {
    opcodes.insert(instruction.opcode);
    if (Mnemonic(instruction) == "call") {
      AddCall(instruction, traits);
    } else {
      words.insert(instruction.read.begin(), instruction.read.end());
    }
  }
  for (const std::string_view opcode : opcodes) {
    traits.floating_point |=
        RE2::PartialMatch(opcode, *kFloatType) && !RE2::PartialMatch(opcode, *kDataMovement);
    traits.free_rounding |= RE2::PartialMatch(opcode, *kApproximateDivision);
    traits.depends_on_timing |= RE2::PartialMatch(opcode, *kTimingOpcode);
    traits.writes_surface |= opcode.starts_with("sust") || opcode.starts_with("sured");
  }
  for (const std::string_view word : words) {
    if (word.starts_with('%')) {
      traits.depends_on_timing |= RE2::PartialMatch(word, *kTimingRegister);
    } else {
      traits.uses_local_memory |= word.starts_with("__local_depot");
      traits.symbols.push_back(word);
    }
  }
  traits.free_rounding = traits.free_rounding || HasFusiblePair(function);
  traits.may_race_within_warp = MayRaceWithinWarp(function);
  traits.reads_unset_registers = UnsetRegisterSearch(function).Run();
  return traits;
}

}  // namespace warpwatch
