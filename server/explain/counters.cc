#include "server/explain/counters.h"

#include "lib/compare/breakdown.h"
#include "lib/formats/ncu.h"
#include "server/explain/symptom.h"

namespace warpwatch {
namespace {

// Each takes several seconds.
constexpr int kMaxProfiledKernels = 5;

v1::Breakdown WithoutCounters(const std::string& reason) {
  v1::Breakdown breakdown;
  breakdown.set_text(fmt::format("No counters were read: {}.", reason));
  return breakdown;
}

// No value while it is awaited. `profiled` counts the kernels that have been asked for.
std::optional<v1::Breakdown> BreakdownOf(const Symptom& symptom, const ListedCode& code,
                                         int& profiled) {
  Lab& lab = symptom.lab();
  const v1::FocusKernel kernel = symptom.Focus();
  if (!lab.inquiry().has_profiler()) return WithoutCounters(kNoProfiler);
  if (!kernel.has_launch() || lab.inquiry().comparison().unpaired())
    return WithoutCounters("no single launch of it can be measured on both sides");
  if (++profiled > kMaxProfiledKernels) {
    return WithoutCounters(fmt::format(
        "that is done for {} kernels at most, and --kernel chooses them", kMaxProfiledKernels));
  }
  const Result* result = lab.Try(lab.candidate(), v1::CARE_PROFILE, "counters", {kernel});
  if (result == nullptr) return std::nullopt;
  const bool same_source =
      lab.base().revision().snapshot() == lab.candidate().revision().snapshot();
  std::array<ProfiledSide, 2> sides;
  for (const int side : {0, 1}) {
    const auto& profiles = result->run->profiles();
    const auto profile = std::ranges::find_if(profiles, [&](const v1::KernelProfile& each) {
      return each.kernel() == kernel.name() && each.variant() == (side == 0 ? 0 : result->index);
    });
    if (profile == profiles.end()) {
      const std::string& reason = result->comparison.candidate().reason();
      return WithoutCounters(reason.empty() ? "the budget was spent" : reason);
    }
    if (!profile->error().empty()) return WithoutCounters(profile->error());
    sides.at(side) = {&*profile, same_source ? code.ListingOf(side, kernel.name()) : nullptr};
  }
  return BreakDown(sides[0], sides[1], symptom.row().ratio());
}

}  // namespace

bool AddBreakdowns(std::deque<Lab>& labs, const std::vector<ListedCode>& code,
                   v1::GetInvestigationResponse& report) {
  bool complete = true;
  int profiled = 0;
  auto explanation = report.mutable_kernels()->begin();
  for (std::size_t i = 0; i < labs.size() && !labs[i].investigation().code_only(); ++i) {
    for (const int subject : labs[i].inquiry().subjects()) {
      v1::Explanation& explained = *explanation++;
      const Symptom symptom(labs[i], subject);
      if (symptom.row().verdict() != v1::VERDICT_SLOWER || symptom.is_whole() ||
          symptom.row().has_metric())
        continue;
      const std::optional<v1::Breakdown> breakdown = BreakdownOf(symptom, code[i], profiled);
      complete &= breakdown.has_value();
      if (!breakdown) continue;
      *explained.mutable_breakdown() = *breakdown;
      if (!breakdown->totals().empty()) *explained.mutable_summary() += " " + breakdown->text();
    }
  }
  return complete;
}

}  // namespace warpwatch
