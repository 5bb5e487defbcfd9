#include "lib/compare/code_findings.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "lib/compare/finding_kinds.h"
#include "lib/text/text.h"

namespace warpwatch {
namespace {

// Smaller changes than these get no finding. docs/findings.md quotes the values.
constexpr double kMinExtraInstructions = 8;
constexpr double kMinInstructionShare = 0.03;
constexpr double kMinShareGrowth = 1.5;
constexpr double kMaxLoadWidthRatio = 0.8;
constexpr double kMinCodeGrowth = 1.25;
constexpr double kMinExtraCodeBytes = 512;
constexpr double kMinExtraKernelSeconds = 2;
constexpr double kMinExtraStageSeconds = 10;

// Unrolling changes every count, so a kind of instruction is judged by its share of the kernel.
bool ShareGrew(double before, double all_before, double after, double all_after) {
  const double min_share = std::max(kMinInstructionShare, kMinShareGrowth * before / all_before);
  return after >= before + kMinExtraInstructions && after / all_after >= min_share;
}

// Compile times vary with the machine's load, so only a doubling counts.
bool TakesMuchLonger(double before, double after, double min_extra_seconds) {
  return after >= 2 * before && after >= before + min_extra_seconds;
}

void CompareLoads(const v1::InstructionMix& base, const v1::InstructionMix& candidate,
                  v1::KernelComparison& row) {
  const auto mean_bits = [](const v1::InstructionMix& mix) {
    return (32.0 * mix.loads_32() + 64.0 * mix.loads_64() + 128.0 * mix.loads_128()) /
           (mix.loads_32() + mix.loads_64() + mix.loads_128());
  };
  const bool fewer_wide =
      candidate.loads_128() < base.loads_128() || candidate.loads_64() < base.loads_64();
  const bool more_narrow =
      candidate.loads_32() > base.loads_32() || candidate.loads_64() > base.loads_64();
  const bool mean_fell = mean_bits(candidate) <= kMaxLoadWidthRatio * mean_bits(base);
  if (!fewer_wide || !more_narrow || !mean_fell) return;
  Strings parts;
  const auto add = [&](const char* width, std::uint32_t from, std::uint32_t to) {
    if (from != to) parts.push_back(fmt::format("{} {} → {}", width, from, to));
  };
  add("128-bit", base.loads_128(), candidate.loads_128());
  add("64-bit", base.loads_64(), candidate.loads_64());
  add("32-bit or less", base.loads_32(), candidate.loads_32());
  AddFinding(row, FindingKind::kNarrowerLoads, "narrower loads from global memory: {}",
             fmt::join(parts, ", "));
}

void CompareMix(const v1::InstructionMix& base, const v1::InstructionMix& candidate,
                v1::KernelComparison& row) {
  if (base.fp64() == 0 && candidate.fp64() > 0) {
    AddFinding(row, FindingKind::kFp64,
               "FP64 instructions appeared: {} of its {} compute in double precision",
               candidate.fp64(), candidate.all());
  } else if (ShareGrew(base.fp64(), base.all(), candidate.fp64(), candidate.all())) {
    AddFinding(row, FindingKind::kMoreFp64, "more FP64 instructions: {} of {} → {} of {}",
               base.fp64(), base.all(), candidate.fp64(), candidate.all());
  }
  if (base.tensor() > 0 && candidate.tensor() == 0)
    AddFinding(row, FindingKind::kTensor, "tensor-core instructions lost: {} → 0", base.tensor());
  if (ShareGrew(base.moves(), base.all(), candidate.moves(), candidate.all())) {
    AddFinding(row, FindingKind::kMoves, "more register moves: {} of {} instructions → {} of {}",
               base.moves(), base.all(), candidate.moves(), candidate.all());
  }
  CompareLoads(base, candidate, row);
}

}  // namespace

void CompareCode(v1::KernelComparison& row) {
  const v1::Resources& base = row.base();
  const v1::Resources& candidate = row.candidate();
  if (base.instructions().all() > 0 && candidate.instructions().all() > 0)
    CompareMix(base.instructions(), candidate.instructions(), row);
  const double notable_bytes =
      std::max(kMinCodeGrowth * base.code_bytes(), base.code_bytes() + kMinExtraCodeBytes);
  if (base.code_bytes() > 0 && candidate.code_bytes() >= notable_bytes) {
    AddFinding(row, FindingKind::kCodeSize, "machine code grew {:.1f}×: {} → {} B",
               1.0 * candidate.code_bytes() / base.code_bytes(), base.code_bytes(),
               candidate.code_bytes());
  }
  if (base.has_compile_seconds() &&
      TakesMuchLonger(base.compile_seconds(), candidate.compile_seconds(),
                      kMinExtraKernelSeconds)) {
    AddFinding(row, FindingKind::kCompileTime, "ptxas takes longer to compile it: {} → {}",
               FormatSeconds(base.compile_seconds()), FormatSeconds(candidate.compile_seconds()));
  }
}

void CompareStages(v1::Comparison& comparison) {
  for (const v1::CompileStage& before : comparison.base().stages()) {
    for (const v1::CompileStage& after : comparison.candidate().stages()) {
      if (before.name() != after.name() ||
          !TakesMuchLonger(before.seconds(), after.seconds(), kMinExtraStageSeconds))
        continue;
      AddFinding(comparison, FindingKind::kCompileTime,
                 "compiling takes longer in one stage, {}: {} → {}", after.name(),
                 FormatSeconds(before.seconds()), FormatSeconds(after.seconds()));
    }
  }
}

}  // namespace warpwatch
