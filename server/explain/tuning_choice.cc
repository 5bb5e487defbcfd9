#include "server/explain/tuning_choice.h"

#include "lib/compare/selection.h"
#include "server/explain/code.h"
#include "server/explain/kernel_settings.h"

namespace warpwatch {
namespace {

constexpr double kMinTunedShare = 0.005;
// A screening launches a kernel about this often.
constexpr double kLaunchesToScreen = 80;

std::string WhyUnsuitable(const v1::Case& investigation, const v1::Inquiry& inquiry,
                          const v1::KernelComparison& row) {
  if (const std::string reason = WhyNoSettings(row); !reason.empty()) return "it " + reason;
  if (!investigation.kernel().empty())
    return NameHas(row, investigation.kernel()) ? "" : "--kernel leaves it out";
  if (ShareOfTime(inquiry.comparison(), row) >= kMinTunedShare) return "";
  return fmt::format("it takes less than {}% of the GPU time", 100 * kMinTunedShare);
}

}  // namespace

double ShareOfTime(const v1::Comparison& comparison, const v1::KernelComparison& row) {
  const double total = comparison.gpu_time().base_seconds();
  return total > 0 ? row.base_seconds() / total : 0;
}

std::string WhyNotTunable(const v1::Inquiry& inquiry) {
  const v1::Side& side = inquiry.comparison().base();
  if (side.state() == v1::SIDE_STATE_COMPILED)
    return "it was not run, and tuning needs a GPU and a main";
  if (side.state() != v1::SIDE_STATE_TIMED) return side.reason();
  if (inquiry.comparison().gpu_time().base_seconds() == 0) return "no kernel's time was traced";
  if (inquiry.base().spec().ptx_only()) return "the driver compiles its kernels";
  if (!inquiry.has_settings() || !inquiry.has_guide()) return "its workers run an older warpwatch";
  return "";
}

std::string WhyNotChosen(const v1::Case& investigation, const v1::Inquiry& inquiry,
                         const v1::KernelComparison& row) {
  std::string reason = WhyUnsuitable(investigation, inquiry, row);
  if (!reason.empty()) return reason;
  if (inquiry.subjects_size() < kMaxListedKernels) return "the budget is too small for it";
  return fmt::format("only {} kernels are tuned at once, and --kernel chooses others",
                     kMaxListedKernels);
}

absl::Status ChooseKernelsToTune(v1::Case& investigation) {
  std::multimap<double, std::pair<v1::Inquiry*, int>, std::greater<>> by_time;
  bool any_tunable = false;
  bool any_named = false;
  for (v1::Inquiry& inquiry : *investigation.mutable_inquiries()) {
    if (!WhyNotTunable(inquiry).empty()) continue;
    any_tunable = true;
    for (int i = 0; i < inquiry.comparison().kernels_size(); ++i) {
      const v1::KernelComparison& row = inquiry.comparison().kernels(i);
      if (row.base_launches() == 0) continue;
      any_named |= NameHas(row, investigation.kernel());
      if (WhyUnsuitable(investigation, inquiry, row).empty())
        by_time.emplace(row.base_seconds(), std::pair(&inquiry, i));
    }
  }
  if (any_tunable && !any_named)
    return BadInput("no kernel that was launched has \"{}\" in its name", investigation.kernel());
  // The other half is for the whole runs that confirm the patch.
  double seconds_left = investigation.budget_seconds() / 2;
  for (const auto& [seconds, chosen] : by_time) {
    const auto& [inquiry, subject] = chosen;
    const double cost =
        kLaunchesToScreen * seconds / inquiry->comparison().kernels(subject).base_launches();
    if (cost > seconds_left || inquiry->subjects_size() == kMaxListedKernels) continue;
    seconds_left -= cost;
    inquiry->add_subjects(subject);
  }
  return absl::OkStatus();
}

}  // namespace warpwatch
