#include "lib/compare/code_findings.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "lib/compare/finding_kinds.h"
#include "lib/compare/findings.h"
#include "lib/text/text.h"

namespace warpwatch {
namespace {

// Unrolling changes every count, so a kind of instruction is judged by its share.
bool ShareGrew(double before, double all_before, double after, double all_after) {
  return after >= before + 8 && after / all_after >= std::max(0.03, 1.5 * before / all_before);
}

// Compile times vary with what else the machine does.
bool TakesMuchLonger(double before, double after, double least_seconds) {
  return after >= 2 * before && after >= before + least_seconds;
}

void CompareLoads(const v1::InstructionMix& a, const v1::InstructionMix& b,
                  v1::KernelComparison& row) {
  const auto mean_bits = [](const v1::InstructionMix& mix) {
    return (32.0 * mix.loads_32() + 64.0 * mix.loads_64() + 128.0 * mix.loads_128()) /
           (mix.loads_32() + mix.loads_64() + mix.loads_128());
  };
  const bool fewer_wide = b.loads_128() < a.loads_128() || b.loads_64() < a.loads_64();
  const bool more_narrow = b.loads_32() > a.loads_32() || b.loads_64() > a.loads_64();
  if (!fewer_wide || !more_narrow || !(mean_bits(b) <= 0.8 * mean_bits(a))) return;
  Strings parts;
  const auto add = [&](const char* width, std::uint32_t from, std::uint32_t to) {
    if (from != to) parts.push_back(fmt::format("{} {} → {}", width, from, to));
  };
  add("128-bit", a.loads_128(), b.loads_128());
  add("64-bit", a.loads_64(), b.loads_64());
  add("32-bit or less", a.loads_32(), b.loads_32());
  AddFinding(row, FindingKind::kNarrowerLoads, "narrower loads from global memory: {}",
             fmt::join(parts, ", "));
}

void CompareMix(const v1::InstructionMix& a, const v1::InstructionMix& b,
                v1::KernelComparison& row) {
  if (a.fp64() == 0 && b.fp64() > 0) {
    AddFinding(row, FindingKind::kFp64,
               "FP64 instructions appeared: {} of its {} compute in double precision", b.fp64(),
               b.all());
  } else if (ShareGrew(a.fp64(), a.all(), b.fp64(), b.all())) {
    AddFinding(row, FindingKind::kMoreFp64, "more FP64 instructions: {} of {} → {} of {}", a.fp64(),
               a.all(), b.fp64(), b.all());
  }
  if (a.tensor() > 0 && b.tensor() == 0)
    AddFinding(row, FindingKind::kTensor, "tensor-core instructions lost: {} → 0", a.tensor());
  if (ShareGrew(a.moves(), a.all(), b.moves(), b.all())) {
    AddFinding(row, FindingKind::kMoves, "more register moves: {} of {} instructions → {} of {}",
               a.moves(), a.all(), b.moves(), b.all());
  }
  CompareLoads(a, b, row);
}

}  // namespace

void CompareCode(v1::KernelComparison& row) {
  const v1::Resources& a = row.base();
  const v1::Resources& b = row.candidate();
  if (a.instructions().all() > 0 && b.instructions().all() > 0)
    CompareMix(a.instructions(), b.instructions(), row);
  if (a.code_bytes() > 0 &&
      b.code_bytes() >= std::max(1.25 * a.code_bytes(), a.code_bytes() + 512.0)) {
    AddFinding(row, FindingKind::kCodeSize, "machine code grew {:.1f}×: {} → {} B",
               1.0 * b.code_bytes() / a.code_bytes(), a.code_bytes(), b.code_bytes());
  }
  if (a.has_compile_seconds() && TakesMuchLonger(a.compile_seconds(), b.compile_seconds(), 2)) {
    AddFinding(row, FindingKind::kCompileTime, "ptxas takes longer over it: {} → {}",
               FormatSeconds(a.compile_seconds()), FormatSeconds(b.compile_seconds()));
  }
}

void CompareStages(v1::Comparison& comparison) {
  for (const v1::CompileStage& before : comparison.base().stages()) {
    for (const v1::CompileStage& after : comparison.candidate().stages()) {
      if (before.name() != after.name() || !TakesMuchLonger(before.seconds(), after.seconds(), 10))
        continue;
      AddFinding(comparison, FindingKind::kCompileTime,
                 "compiling takes longer in one stage, {}: {} → {}", after.name(),
                 FormatSeconds(before.seconds()), FormatSeconds(after.seconds()));
    }
  }
}

}  // namespace warpwatch
