#include "lib/compare/findings.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <vector>

#include "lib/codegen/occupancy.h"
#include "lib/compare/code_findings.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/trials.h"
#include "lib/text/text.h"

namespace warpwatch {
namespace {

constexpr std::uint32_t kDefaultBlockThreads = 256;

std::string Dimensions(const google::protobuf::RepeatedField<std::uint32_t>& field) {
  std::vector<std::uint32_t> sizes(field.begin(), field.end());
  while (sizes.size() > 1 && sizes.back() == 1) sizes.pop_back();
  return fmt::to_string(fmt::join(sizes, "×"));
}

std::uint32_t AssumedBlockThreads(const v1::LaunchShape* shape, const v1::Resources& resources) {
  if (shape != nullptr) return BlockThreads(*shape);
  if (resources.has_launch_bound_threads()) return resources.launch_bound_threads();
  return kDefaultBlockThreads;
}

// `own`, with the figures that bear on occupancy and that it lacks taken from the other side. A
// figure that is unknown on one side then counts as no change.
v1::Resources WithUnknownsFrom(const v1::Resources& other, v1::Resources own) {
  // Only machine code shows whether a kernel has a launch bound.
  const bool knows_bound = own.has_launch_bound_threads() || own.has_code_bytes();
  if (!knows_bound && other.has_launch_bound_threads())
    own.set_launch_bound_threads(other.launch_bound_threads());
  if (!own.has_shared_bytes()) own.set_shared_bytes(other.shared_bytes());
  if (!own.has_barriers()) own.set_barriers(other.barriers());
  return own;
}

// Calculates the occupancy and the largest block from `assumed`, and sets them in `shown`. Returns
// the occupancy.
std::optional<Occupancy> FillInOccupancy(const KernelSide& side, const std::string& arch,
                                         const v1::Resources& assumed, v1::Resources& shown) {
  if (const auto largest = LargestBlock(assumed, arch)) shown.set_max_block_threads(*largest);
  auto occupancy = OccupancyAt(side.shape, assumed, arch);
  if (occupancy) {
    shown.set_occupancy(occupancy->fraction);
    shown.set_occupancy_block_threads(AssumedBlockThreads(side.shape, assumed));
  }
  return occupancy;
}

void AddLostOccupancy(const Occupancy& before, const Occupancy& after, std::uint32_t threads,
                      const std::string& suffix, v1::KernelComparison& row) {
  AddFinding(row, FindingKind::kOccupancy,
             "occupancy {:.0f}% → {:.0f}% in blocks of {}, limited by {}{}", 100 * before.fraction,
             100 * after.fraction, threads, after.limit, suffix);
}

// A kernel that was not launched is checked at its launch bound, or else at each common block size.
void CompareOccupancyWithoutLaunch(const v1::Resources& before, const v1::Resources& after,
                                   v1::KernelComparison& row) {
  const auto occupancy = [&](const v1::Resources& resources, std::uint32_t threads) {
    return OccupancyOf(resources, row.arch(), threads).value_or(Occupancy());
  };
  std::vector<std::uint32_t> sizes = {64, 128, 256, 512, 1024};
  const std::uint32_t assumed = row.candidate().occupancy_block_threads();
  if (after.has_launch_bound_threads()) sizes = {assumed};
  // Keep the sizes that lose occupancy but can still be launched.
  std::erase_if(sizes, [&](std::uint32_t threads) {
    const double fraction = occupancy(after, threads).fraction;
    return fraction >= occupancy(before, threads).fraction || fraction == 0;
  });
  if (sizes.empty()) return;
  const std::uint32_t shown = std::ranges::count(sizes, assumed) > 0 ? assumed : sizes.front();
  std::erase(sizes, shown);
  const std::string other_sizes =
      sizes.empty() ? "" : fmt::format("; also lower at {}", fmt::join(sizes, ", "));
  AddLostOccupancy(occupancy(before, shown), occupancy(after, shown), shown, other_sizes, row);
}

void CompareOccupancyAtLaunch(const Occupancy& before, const Occupancy& after,
                              const v1::LaunchShape& shape, std::uint32_t multiprocessors,
                              v1::KernelComparison& row) {
  if (after.fraction >= before.fraction || after.fraction == 0) return;
  const double blocks =
      std::accumulate(shape.grid().begin(), shape.grid().end(), 1.0, std::multiplies());
  const double resident_blocks = 1.0 * after.blocks_per_multiprocessor * multiprocessors;
  // A grid that still fits on the GPU in one wave loses nothing.
  if (blocks > resident_blocks)
    AddLostOccupancy(before, after, row.candidate().occupancy_block_threads(), "", row);
}

// Only some toolkits start a note with its code, such as "C7510", and the wording for a code
// varies.
bool IsSameNote(const std::string& a, const std::string& b) {
  constexpr std::size_t kCodeLength = 5;
  const bool same_code =
      a.starts_with("C75") && a.substr(0, kCodeLength) == b.substr(0, kCodeLength);
  return same_code || a.ends_with(b) || b.ends_with(a);
}

void CompareNotes(const KernelSide& base, const KernelSide& candidate, v1::KernelComparison& row) {
  if (base.compiled == nullptr || candidate.compiled == nullptr) return;
  Strings seen(base.compiled->notes().begin(), base.compiled->notes().end());
  for (const std::string& note : candidate.compiled->notes()) {
    if (std::ranges::any_of(seen, std::bind_front(IsSameNote, note))) continue;
    seen.push_back(note);
    AddFinding(row, FindingKind::kPtxasNote, "new ptxas note {}", note);
  }
}

}  // namespace

std::uint32_t BlockThreads(const v1::LaunchShape& shape) {
  return std::accumulate(shape.block().begin(), shape.block().end(), 1U, std::multiplies());
}

std::string DescribeShape(const v1::LaunchShape& shape) {
  // When a kernel has too many shapes, the tracer merges the rest into one that is all zeros.
  if (BlockThreads(shape) == 0 && std::ranges::count(shape.grid(), 0) == 3) return "other shapes";
  std::string text =
      fmt::format("grid {}, block {}", Dimensions(shape.grid()), Dimensions(shape.block()));
  if (shape.dynamic_shared_bytes() > 0)
    text += fmt::format(", {} B shared", shape.dynamic_shared_bytes());
  return text;
}

std::optional<Occupancy> OccupancyAt(const v1::LaunchShape* shape, const v1::Resources& resources,
                                     const std::string& arch) {
  const std::uint32_t dynamic_shared_bytes = shape != nullptr ? shape->dynamic_shared_bytes() : 0;
  return OccupancyOf(resources, arch, AssumedBlockThreads(shape, resources), dynamic_shared_bytes);
}

void CompareResources(const KernelSide& base, const KernelSide& candidate,
                      std::uint32_t multiprocessors, v1::KernelComparison& row) {
  const v1::Resources before = WithUnknownsFrom(row.candidate(), row.base());
  const v1::Resources after = WithUnknownsFrom(row.base(), row.candidate());
  std::optional<Occupancy> base_occupancy;
  std::optional<Occupancy> candidate_occupancy;
  if (row.has_base())
    base_occupancy = FillInOccupancy(base, row.arch(), before, *row.mutable_base());
  if (row.has_candidate())
    candidate_occupancy = FillInOccupancy(candidate, row.arch(), after, *row.mutable_candidate());
  if (!row.has_base() || !row.has_candidate()) return;
  CompareLocalMemory(row, base.compiled, candidate.compiled);
  const bool same_shared = before.shared_bytes() == after.shared_bytes();
  if (!same_shared) {
    AddFinding(row, FindingKind::kSharedMemory, "shared memory {} → {} B", before.shared_bytes(),
               after.shared_bytes());
  }
  if (base_occupancy && candidate_occupancy) {
    if (candidate.shape != nullptr) {
      CompareOccupancyAtLaunch(*base_occupancy, *candidate_occupancy, *candidate.shape,
                               multiprocessors, row);
    } else if (before.registers() != after.registers() || !same_shared ||
               before.barriers() != after.barriers()) {
      CompareOccupancyWithoutLaunch(before, after, row);
    }
    if (row.candidate().max_block_threads() < row.base().max_block_threads()) {
      AddFinding(row, FindingKind::kLargestBlock,
                 "the largest block that launches fell from {} to {} threads",
                 row.base().max_block_threads(), row.candidate().max_block_threads());
    }
  }
  CompareNotes(base, candidate, row);
  CompareCode(row);
}

void CompareLaunches(const KernelTiming& kernel, v1::KernelComparison& row) {
  if (kernel.base_sample == nullptr || kernel.candidate_sample == nullptr) return;
  const v1::Timing& timing = kernel.timing;
  if (LaunchCountsDiffer(timing.base_launches(), timing.candidate_launches())) {
    AddFinding(row, FindingKind::kLaunchCount, "launches {:.0f} → {:.0f}{}", timing.base_launches(),
               timing.candidate_launches(), kernel.shapes_match ? "; compared per launch" : "");
  }
  if (kernel.has_trials) NoteTrials(row);
  if (kernel.same_by_code) {
    AddFinding(row, FindingKind::kSameCode,
               "too noisy to tell by its times, but its machine code is identical");
  } else if (row.same_code() && kernel.shapes_match &&
             (timing.verdict() == v1::VERDICT_SLOWER || timing.verdict() == v1::VERDICT_FASTER)) {
    AddFinding(row, FindingKind::kSameCode,
               "its machine code is identical: look at its inputs and at what runs before it");
  }
  if (!kernel.shapes_match) {
    const std::string from = DescribeShape(kernel.base_sample->shape());
    const std::string to = DescribeShape(kernel.candidate_sample->shape());
    AddFinding(row, FindingKind::kLaunchShape, "launch shapes differ{}; compared by total time",
               from == to ? "" : fmt::format(" ({} → {})", from, to));
    return;
  }
  const auto slower = std::ranges::find(kernel.shapes, v1::VERDICT_SLOWER,
                                        [](const auto& shape) { return shape.timing().verdict(); });
  if (slower != kernel.shapes.end() && timing.verdict() != v1::VERDICT_SLOWER) {
    AddFinding(row, FindingKind::kSlowerShape, "{:.1f}% slower at {}, which is {:.0f}% of its time",
               100 * (slower->timing().ratio() - 1), DescribeShape(slower->shape()),
               100 * slower->timing().base_seconds() / timing.base_seconds());
  }
}

std::string DescribeRejection(const v1::RejectedLaunch& launch, const v1::Resources& resources) {
  static const std::map<std::uint32_t, std::string> kErrors = {
      {1, "invalid argument"},
      {2, "out of memory"},
      {9, "invalid configuration"},
      {98, "invalid device function"},
      {209, "no machine code for this GPU"},
      {701, "too many resources requested"},
      {720, "too many blocks for a cooperative launch"}};
  const auto known = kErrors.find(launch.error());
  std::string text = fmt::format("launch rejected with CUDA error {}", launch.error());
  if (known != kErrors.end()) text += fmt::format(" ({})", known->second);
  if (!launch.has_shape()) return text;
  text += " at " + DescribeShape(launch.shape());
  if (resources.has_max_block_threads() &&
      BlockThreads(launch.shape()) > resources.max_block_threads()) {
    text += fmt::format("; with {} registers{}, a block can have at most {} threads",
                        resources.registers(),
                        resources.has_launch_bound_threads() ? " and its launch bounds" : "",
                        resources.max_block_threads());
  }
  return text;
}

}  // namespace warpwatch
