#include "server/history/filing.h"

#include <algorithm>

#include "lib/compare/measure.h"
#include "lib/schedule/dates.h"
#include "lib/variants/differences.h"

namespace warpwatch {
namespace {

// Kernels that slow down within this time, with nothing changed, are taken to have one cause.
constexpr absl::Duration kSameCauseWindow = absl::Hours(3 * 24 + 12);
// Whoever ignored a regression did not ignore a slowdown that is this much larger.
constexpr double kMaxIgnoredGrowth = 1.1;

// The sorted phrases that identify a cause. They are stored, so their wording must not change.
Strings CauseKey(const SuspectWithCause& found) {
  const v1::Regression& cause = found.cause;
  std::set<std::string> phrases;
  for (const v1::Difference& change : cause.changed()) {
    // A new toolkit may bring a new host compiler, which is then not a cause of its own.
    if (IsAlong(change, AxisId::kHostCompiler) && cause.changed_size() > 1) continue;
    phrases.insert(FirstLines(change.what() + " " + change.to(), 1));
  }
  if (phrases.empty())
    phrases.insert(FirstLines(fmt::format("nothing on {}", found.suspect.gpu()), 1));
  if (cause.imported()) phrases.insert("at " + FormatDateTime(cause.first_seen()));
  return {phrases.begin(), phrases.end()};
}

std::string KernelKey(const v1::Suspect& suspect) {
  return ShellJoin({suspect.benchmark(), suspect.name(), suspect.measure()});
}

// The simplest cause comes first, so that others can join it. Among those, the worst suspect comes
// first, so that a regression's job is the rerun of its worst kernel.
auto FilingOrder(const SuspectWithCause& found) {
  return std::tuple(found.cause.changed_size(), MeasureOf(found.suspect) != Measure::kBroken,
                    -found.suspect.seconds_lost(), -found.suspect.ratio());
}

}  // namespace

Filed FileSuspects(Transaction& transaction, std::vector<SuspectWithCause> suspects) {
  if (suspects.empty()) return {};
  const std::string suite = suspects[0].cause.suite();
  const bool imported = suspects[0].cause.imported();
  std::vector<KnownCause> regressions = KnownCauses(transaction, suite, imported);
  std::set<std::pair<std::int64_t, std::string>> filed_kernels;
  if (!imported) {
    for (const FiledSuspect& filed : LastingSuspects(transaction, suite))
      filed_kernels.emplace(filed.regression, KernelKey(filed.suspect));
  }
  std::ranges::stable_sort(suspects, {}, FilingOrder);
  Filed filed;
  for (const SuspectWithCause& found : suspects) {
    const Strings cause = CauseKey(found);
    const absl::Time seen = ToTime(found.cause.first_seen());
    auto regression = std::ranges::find_if(regressions, [&](const KnownCause& known) {
      if (known.ignored_ratio && found.suspect.ratio() > kMaxIgnoredGrowth * *known.ignored_ratio)
        return false;
      const bool close = absl::AbsDuration(known.first_seen - seen) < kSameCauseWindow;
      if (known.cause == cause) return close || !found.cause.changed().empty();
      // If the same kernel got worse in another lane where fewer things changed, those are the
      // cause.
      return close && std::ranges::includes(cause, known.cause) &&
             filed_kernels.contains({known.regression, KernelKey(found.suspect)});
    });
    if (regression == regressions.end()) {
      regression = regressions.insert(
          regression, {InsertRegression(transaction, found.cause, cause), cause, seen});
      filed.created.push_back(regression->regression);
    }
    InsertSuspect(transaction, regression->regression, found.suspect, found.stage);
    filed_kernels.emplace(regression->regression, KernelKey(found.suspect));
    filed.touched.insert(regression->regression);
  }
  return filed;
}

}  // namespace warpwatch
