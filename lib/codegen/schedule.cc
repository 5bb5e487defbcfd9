#include "lib/codegen/schedule.h"

#include <algorithm>
#include <array>
#include <map>

#include "lib/codegen/bytes.h"
#include "lib/codegen/sass_encoding.h"

namespace warpwatch {
namespace {

constexpr std::array<double, 4> kWeightAtLoopDepth = {1, 8, 64, 512};
// A load signals its end on one of these, and a later instruction has a mask of those it waits for.
constexpr std::size_t kScoreboards = 6;

// In instructions, from the one after the branch.
std::ptrdiff_t BranchDistance(const EncodedInstruction& branch, const Arch& arch) {
  std::ptrdiff_t words = static_cast<std::int32_t>(branch.Field(32, 32)) >> 2;
  // From sm_90 on, the low eight bits lie apart.
  if (arch.major >= 9) words = words * 256 + static_cast<std::ptrdiff_t>(branch.Field(16, 8));
  return words / 4;
}

// For each instruction, the number of loops that begin there, less those that ended just before.
std::vector<int> LoopDepthChanges(const std::vector<EncodedInstruction>& code, const Arch& arch) {
  // Several branches to one start form one loop.
  std::map<std::ptrdiff_t, std::ptrdiff_t> ends;
  for (std::ptrdiff_t i = 0; i < std::ssize(code); ++i) {
    if (code[i].Field(0, 9) != kBra) continue;
    const std::ptrdiff_t target = i + 1 + BranchDistance(code[i], arch);
    if (target >= 0 && target < i) ends[target] = i;
  }
  std::vector<int> changes(code.size() + 1);
  for (const auto& [start, end] : ends) {
    ++changes[start];
    --changes[end + 1];
  }
  return changes;
}

bool IsGlobalAccess(std::uint64_t opcode) {
  constexpr std::array kAccesses = {kLdg, kLdg256, kLd, kStg, kStg256, kSt};
  return std::ranges::count(kAccesses, opcode) > 0;
}

bool IsWork(std::uint64_t opcode) {
  constexpr std::array kWork = {kFmul, kFadd,   kFfma, kDmul,   kDadd, kDfma, kMufu,
                                kLdg,  kLdg256, kStg,  kStg256, kLds,  kSts};
  return std::ranges::count(kWork, opcode) > 0;
}

// Adds up how long each unit is occupied. The rates are those of a data-centre GPU.
class Units {
 public:
  void Add(std::uint64_t opcode, double times) {
    scheduler_ += times;
    if (opcode <= kLastAlu) alu_ += 2 * times;
    if (opcode >= kImad && opcode <= kImadHigh) integer_products_ += 2 * times;
    if (opcode >= kDmul && opcode <= kDfma) fp64_ += 2 * times;
    if (opcode >= kFlo && opcode <= kFrnd64 && opcode != kFchk) special_ += 8 * times;
  }

  double Busiest() const {
    return std::max({scheduler_, alu_, integer_products_, fp64_, special_});
  }

 private:
  double scheduler_ = 0;
  // Sums, comparisons, logic and moves.
  double alu_ = 0;
  double integer_products_ = 0;
  double fp64_ = 0;
  // Transcendental functions, conversions and bit counts.
  double special_ = 0;
};

}  // namespace

std::optional<v1::Schedule> EstimateSchedule(std::string_view code, const Arch& arch) {
  if (!HasKnownEncoding(arch)) return std::nullopt;
  std::vector<EncodedInstruction> body = ReadAll<EncodedInstruction>(code);
  // Called functions and rarely taken paths lie after the last exit.
  while (!body.empty() && body.back().Field(0, 9) != kExit) body.pop_back();
  const std::vector<int> depth_changes = LoopDepthChanges(body, arch);
  v1::Schedule schedule;
  Units units;
  int depth = 0;
  // Loads that start between two waits form a batch, and a wait for one of them covers them all.
  int batches_done = 0;
  std::array<int, kScoreboards> last_batch{};
  for (std::size_t i = 0; i < body.size(); ++i) {
    const EncodedInstruction& instruction = body[i];
    const std::uint64_t opcode = instruction.Field(0, 9);
    depth += depth_changes[i];
    if (depth > 0) schedule.set_has_loops(true);
    const double weight = kWeightAtLoopDepth.at(std::min(depth, 3));
    for (std::size_t board = 0; board < kScoreboards; ++board) {
      if (instruction.Field(116 + static_cast<int>(board), 1) == 0 ||
          last_batch.at(board) <= batches_done)
        continue;
      batches_done = last_batch.at(board);
      schedule.set_memory_waits(schedule.memory_waits() + weight);
    }
    const std::uint64_t board = instruction.Field(110, 3);
    if ((opcode == kLdg || opcode == kLdg256 || opcode == kLdl || opcode == kLd) &&
        board < kScoreboards)
      last_batch.at(board) = batches_done + 1;
    if (IsWork(opcode)) schedule.set_work(schedule.work() + weight);
    if (IsGlobalAccess(opcode)) schedule.set_global_accesses(schedule.global_accesses() + weight);
    const double stall = std::max(1.0, static_cast<double>(instruction.Field(105, 4)));
    if (opcode == kNop) continue;
    schedule.set_issue_cycles(schedule.issue_cycles() + weight * stall);
    units.Add(opcode, weight);
  }
  schedule.set_busy_cycles(units.Busiest());
  return schedule;
}

}  // namespace warpwatch
