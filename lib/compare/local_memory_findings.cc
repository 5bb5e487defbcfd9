#include "lib/compare/local_memory_findings.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "lib/codegen/callees.h"
#include "lib/codegen/kernel_name.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/measure.h"
#include "lib/text/text.h"

namespace warpwatch {
namespace {

using CalleeList = google::protobuf::RepeatedPtrField<v1::CalledFunction>;
using CalleeFigure = std::uint32_t (v1::CalledFunction::*)() const;

// A finding names at most this many callees.
constexpr std::size_t kMaxNamedCallees = 3;

const CalleeList& CalleeListOf(const v1::CompiledKernel* kernel) {
  if (kernel == nullptr) return v1::CompiledKernel::default_instance().callees();
  return kernel->callees();
}

bool HasUnidentifiedCallee(const CalleeList& callees) {
  return std::ranges::count(callees, "", &v1::CalledFunction::mangled_name) > 0;
}

// For example, ", with 620 B of stores in Bounce". Empty if the figure is zero for every callee.
std::string CalleeShares(const CalleeList& callees, CalleeFigure figure, const char* unit) {
  std::vector<v1::CalledFunction> largest(callees.begin(), callees.end());
  std::ranges::stable_sort(largest, std::greater(), figure);
  Strings shares;
  for (const v1::CalledFunction& callee : largest) {
    const std::uint32_t bytes = std::invoke(figure, callee);
    if (bytes == 0 || shares.size() == kMaxNamedCallees) break;
    const std::string name = ShortName(ReadableName(WithoutCloneSuffix(callee.mangled_name())));
    shares.push_back(
        fmt::format("{} {} in {}", bytes, unit, name.empty() ? "functions that it calls" : name));
  }
  if (shares.empty()) return "";
  return fmt::format(", with {}", fmt::join(shares, ", "));
}

v1::Resources WithoutSpillsOf(const CalleeList& callees, v1::Resources total) {
  for (const v1::CalledFunction& callee : callees) {
    total.set_spill_store_bytes(total.spill_store_bytes() - callee.spill_store_bytes());
    total.set_spill_load_bytes(total.spill_load_bytes() - callee.spill_load_bytes());
  }
  return total;
}

// A figure that lacks a callee's spills would look better than the other side's for that reason
// alone.
void ForgetPartialSpills(const CalleeList& callees, const v1::Resources& other,
                         v1::Resources& side) {
  if (!HasUnidentifiedCallee(callees) || side.spill_store_bytes() >= other.spill_store_bytes())
    return;
  side.clear_spill_store_bytes();
  side.clear_spill_load_bytes();
}

// `callees` are those of the candidate whose spills `after` includes.
void CompareSpills(const v1::Resources& before, const v1::Resources& after,
                   const CalleeList& callees, v1::KernelComparison& row) {
  // The history keeps only the stores, and a paste may have lost the loads.
  const bool loads_known = before.has_spill_load_bytes() && after.has_spill_load_bytes();
  const std::uint32_t loads_before = loads_known ? before.spill_load_bytes() : 0;
  const std::uint32_t loads_after = loads_known ? after.spill_load_bytes() : 0;
  if (before.spill_store_bytes() == after.spill_store_bytes() && loads_before == loads_after)
    return;
  const bool more = IsWorse(Measure::kSpills, before.spill_store_bytes() + loads_before,
                            after.spill_store_bytes() + loads_after);
  std::string text = fmt::format("{} spills: stores {} → {} B", more ? "more" : "fewer",
                                 before.spill_store_bytes(), after.spill_store_bytes());
  if (loads_known) text += fmt::format(", loads {} → {} B", loads_before, loads_after);
  text += CalleeShares(callees, &v1::CalledFunction::spill_store_bytes, "B of stores");
  *row.add_findings() = MakeFinding(more ? FindingKind::kSpills : FindingKind::kFewerSpills, text);
}

void CompareStack(bool spills_known, const CalleeList& callees, v1::KernelComparison& row) {
  const std::uint32_t before = row.base().stack_bytes();
  const std::uint32_t after = row.candidate().stack_bytes();
  if (before == after) return;
  const bool more = IsWorse(Measure::kStack, before, after);
  const std::string shares = CalleeShares(callees, &v1::CalledFunction::stack_bytes, "B");
  std::string text = fmt::format("stack frame {} → {} B", before, after);
  if (!shares.empty()) {
    text = fmt::format("cumulative stack {} → {} B{}", before, after, shares);
  } else if (more && !spills_known) {
    text += ": spills, or arrays moved to local memory";
  } else if (more && row.candidate().spill_store_bytes() == 0) {
    text += " with no spills of its own: arrays have likely moved to local memory";
  }
  *row.add_findings() = MakeFinding(more ? FindingKind::kStack : FindingKind::kLessStack, text);
}

}  // namespace

void CompareLocalMemory(v1::KernelComparison& row, const v1::CompiledKernel* base,
                        const v1::CompiledKernel* candidate) {
  const CalleeList& base_callees = CalleeListOf(base);
  const CalleeList& callees = CalleeListOf(candidate);
  const bool spills_known =
      row.base().has_spill_store_bytes() && row.candidate().has_spill_store_bytes();
  if (spills_known && (HasUnidentifiedCallee(base_callees) || HasUnidentifiedCallee(callees))) {
    // The callees' spills are unknown on one side, so only the kernel's own can be compared.
    CompareSpills(WithoutSpillsOf(base_callees, row.base()),
                  WithoutSpillsOf(callees, row.candidate()), {}, row);
    ForgetPartialSpills(base_callees, row.candidate(), *row.mutable_base());
    ForgetPartialSpills(callees, row.base(), *row.mutable_candidate());
  } else if (spills_known) {
    CompareSpills(row.base(), row.candidate(), callees, row);
  }
  if (row.base().has_stack_bytes() && row.candidate().has_stack_bytes())
    CompareStack(spills_known, callees, row);
}

}  // namespace warpwatch
