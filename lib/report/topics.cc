#include "lib/report/topics.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <functional>

#include "lib/compare/dropped_archs.h"
#include "lib/compare/finding_kinds.h"
#include "lib/compare/risk.h"
#include "lib/compare/verdict.h"
#include "lib/report/cells.h"
#include "lib/report/digest.h"
#include "lib/report/headline.h"

namespace warpwatch {
namespace {

constexpr TopicInfo kTopics[] = {
    {Topic::kNoLongerBuilds, "no_longer_builds", Colour::kRed},
    {Topic::kWrongResults, "wrong_results", Colour::kRed},
    {Topic::kFails, "fails", Colour::kRed},
    {Topic::kDroppedArchs, "dropped_archs", Colour::kRed},
    {Topic::kOverBudget, "over_budget", Colour::kRed},
    {Topic::kSlower, "slower", Colour::kRed},
    {Topic::kHighRisk, "high_risk", Colour::kRed},
    {Topic::kUnfinished, "unfinished", Colour::kYellow},
    {Topic::kAlreadyFails, "already_fails", Colour::kYellow},
    {Topic::kUnsupported, "unsupported", Colour::kYellow},
    {Topic::kOtherResults, "other_results", Colour::kYellow},
    {Topic::kUndecided, "undecided", Colour::kYellow},
    {Topic::kLowRisk, "low_risk", Colour::kYellow},
    {Topic::kNewWarnings, "new_warnings", Colour::kYellow},
    {Topic::kFaster, "faster", Colour::kGreen},
    {Topic::kImproved, "improved", Colour::kPlain},
    {Topic::kRemoved, "removed", Colour::kPlain},
    {Topic::kAdded, "added", Colour::kPlain},
    {Topic::kTotal, "total", Colour::kPlain},
    {Topic::kNotCompared, "not_compared", Colour::kYellow},
    {Topic::kUnproven, "unproven", Colour::kYellow},
};

constexpr std::size_t kNameWidthInTopic = 40;

// Something that a topic lists, and how many of the topic's things it stands for.
struct TopicItem {
  std::string text;
  std::size_t count = 1;
};

// "a, b and 3 more", with as many items as fit.
std::string ListThatFits(const std::vector<TopicItem>& items, std::string_view separator,
                         std::size_t width) {
  std::size_t left = 0;
  for (const TopicItem& item : items) left += item.count;
  const auto more = [](std::size_t count) {
    return count == 0 ? "" : fmt::format(" and {} more", count);
  };
  std::string text;
  for (const TopicItem& item : items) {
    const std::string longer =
        fmt::format("{}{}{}", text, text.empty() ? "" : separator, item.text);
    const std::size_t room = width - Width(more(left - item.count));
    if (!text.empty() && Width(longer) > room) break;
    text = Elide(longer, room);
    left -= item.count;
  }
  return text + more(left);
}

// Where the sides launch different kernels, only the total can show a change.
bool HasOtherKernels(const v1::Comparison& comparison) {
  return std::ranges::count(comparison.kernels(), v1::VERDICT_ADDED,
                            &v1::KernelComparison::verdict) > 0;
}

// Whether its code may have changed, and its cycles could not be estimated.
bool IsUngraded(const v1::KernelComparison& row) {
  return (row.verdict() == v1::VERDICT_CHANGED_CODE || row.verdict() == v1::VERDICT_AT_RISK) &&
         row.risk() != v1::RISK_HIGH && !HasEstimate(row.base(), row.candidate());
}

class TopicFinder {
 public:
  explicit TopicFinder(const ComparisonSet& comparisons)
      : comparisons_(comparisons), rows_(AllRowsOf(comparisons)), labels_(LabelsOf(rows_)) {
    SortRows(rows_);
  }

  std::map<Topic, v1::SummaryTopic> Run() {
    for (const v1::Comparison* comparison : comparisons_) {
      AddFailures(*comparison);
      AddFindings(*comparison);
      AddDroppedArchs(*comparison);
    }
    AddKernels();
    AddUncompared();
    std::map<Topic, v1::SummaryTopic> topics;
    for (const auto& [topic, items] : items_) {
      std::size_t count = 0;
      for (const TopicItem& item : items) count += item.count;
      const bool lists_kernels = kernel_topics_.contains(topic);
      const std::string lead = lists_kernels && count > 1 ? fmt::format("{}: ", count) : "";
      topics[topic].set_count(count);
      topics[topic].set_text(
          lead + ListThatFits(items, lists_kernels ? ", " : "; ", kTopicWidth - Width(lead)));
    }
    if (v1::SummaryTopic total = Total(); !total.text().empty())
      topics[Topic::kTotal] = std::move(total);
    for (auto& [topic, found] : topics)
      found.set_kind(std::string(std::ranges::find(kTopics, topic, &TopicInfo::topic)->name));
    return topics;
  }

 private:
  void Add(Topic topic, const std::string& text, std::size_t count = 1) {
    if (std::ranges::count(items_[topic], text, &TopicItem::text) == 0)
      items_[topic].push_back({text, count});
  }

  void AddFailures(const v1::Comparison& comparison) {
    const v1::Side& base = comparison.base();
    const v1::Side& candidate = comparison.candidate();
    const auto describe = [&](const v1::Side& side) {
      std::string why = side.build_failed() ? FirstLines(side.output(), 1) : side.reason();
      static const LazyRE2 kCause = {
          R"((?im)^(.*(?:\berror\b|\bfatal\b|: (?:command )?not found|undefined reference).*)$)"};
      if (side.build_failed()) RE2::PartialMatch(side.output(), *kCause, &why);
      if (side.build_failed()) RE2::Replace(&why, R"(^/\S*/)", "");
      return fmt::format("{}: {}", comparison.benchmark(), Trim(why));
    };
    if (base.state() == v1::SIDE_STATE_BROKEN) {
      const bool is_known = HasFinding(comparison, FindingKind::kKnownFault);
      Add(is_known ? Topic::kNotCompared : Topic::kAlreadyFails,
          is_known ? comparison.benchmark() + " has a known fault" : describe(base));
    } else if (candidate.state() == v1::SIDE_STATE_BROKEN) {
      if (std::ranges::none_of(comparison.kernels(), HasWrongOutput))
        Add(candidate.build_failed() ? Topic::kNoLongerBuilds : Topic::kFails, describe(candidate));
      // It is then unknown whether the base would have worked.
      if (base.state() == v1::SIDE_STATE_UNSUPPORTED) Add(Topic::kUnsupported, base.reason());
    } else if (!Works(base) || !Works(candidate)) {
      const v1::Side& side = Works(base) ? candidate : base;
      const bool is_unsupported = side.state() == v1::SIDE_STATE_UNSUPPORTED;
      Add(is_unsupported ? Topic::kUnsupported : Topic::kUnfinished,
          is_unsupported ? side.reason() : describe(side));
    } else if (IsWorseOnlyAsAWhole(comparison) && comparison.verdict() == v1::VERDICT_SLOWER) {
      wholes_.push_back({fmt::format("all of {} {}", comparison.benchmark(),
                                     SignedChange(comparison.gpu_time().ratio()))});
    } else if (comparison.gpu_time().verdict() == v1::VERDICT_INCONCLUSIVE &&
               (HasOtherKernels(comparison) || HasFinding(comparison, FindingKind::kOtherWork))) {
      Add(Topic::kUndecided, fmt::format("all of {} {}", comparison.benchmark(),
                                         SignedChange(comparison.gpu_time().ratio())));
    }
  }

  void AddFindings(const v1::Comparison& comparison) {
    const bool is_broken = comparison.verdict() == v1::VERDICT_BROKEN;
    for (const v1::Finding& finding : comparison.findings()) {
      const std::optional<FindingKind> kind = KindOf(finding);
      if (kind == FindingKind::kNoMetric) Add(Topic::kNotCompared, finding.text());
      if (kind == FindingKind::kNewWarning) Add(Topic::kNewWarnings, finding.subject());
      if (kind == FindingKind::kFailedBuild && is_broken)
        Add(Topic::kNoLongerBuilds, finding.text());
    }
    for (const std::string& caveat : CaveatsOf(comparison)) Add(Topic::kUnproven, caveat);
  }

  void AddDroppedArchs(const v1::Comparison& comparison) {
    const LackedArchs lacked = LackedArchsOf(comparison);
    for (const std::string& arch : lacked.dropped) Add(Topic::kDroppedArchs, arch);
    for (const std::string& arch : lacked.by_both)
      Add(Topic::kUnproven, "neither side can build the project's own " + arch);
  }

  // No value if the row is not worth a mention.
  static std::optional<Topic> TopicOf(const ReportRow& found) {
    const v1::KernelComparison& row = *found.kernel;
    if (HasWrongOutput(row)) return Topic::kWrongResults;
    if (!Works(found.comparison->base()) || !Works(found.comparison->candidate()) ||
        HasFinding(row, FindingKind::kFailedOnBoth))
      return std::nullopt;
    if (row.risk() == v1::RISK_HIGH) return Topic::kHighRisk;
    if (row.risk() == v1::RISK_LOW) return Topic::kLowRisk;
    if (row.improved()) return Topic::kImproved;
    switch (row.verdict()) {
      case v1::VERDICT_BROKEN:
        return Topic::kFails;
      case v1::VERDICT_SLOWER:
        return Topic::kSlower;
      case v1::VERDICT_AT_RISK:
        return Topic::kLowRisk;
      case v1::VERDICT_INCONCLUSIVE:
        return Topic::kUndecided;
      case v1::VERDICT_FASTER:
        return Topic::kFaster;
      case v1::VERDICT_REMOVED:
        return Topic::kRemoved;
      case v1::VERDICT_ADDED:
        return Topic::kAdded;
      default:
        return std::nullopt;
    }
  }

  void AddKernels() {
    std::map<Topic, std::vector<ReportRow>> by_topic;
    // A kernel's worst row stands for it, whatever its other archs show.
    std::set<std::string_view> at_risk;
    std::set<std::string_view> on_both_sides;
    for (const ReportRow& row : rows_) {
      const v1::KernelComparison& kernel = *row.kernel;
      const std::optional<Topic> topic = TopicOf(row);
      if (kernel.has_base() && kernel.has_candidate()) on_both_sides.insert(kernel.name());
      const bool is_repeat =
          (topic == Topic::kHighRisk || topic == Topic::kLowRisk || topic == Topic::kImproved) &&
          !at_risk.insert(kernel.name()).second;
      if (topic && !is_repeat) by_topic[*topic].push_back(row);
      if (HasFinding(kernel, FindingKind::kOverBudget)) by_topic[Topic::kOverBudget].push_back(row);
      if (HasFinding(kernel, FindingKind::kOutputDiffers))
        by_topic[Topic::kOtherResults].push_back(row);
      if (kernel.output().base_wrong() || HasFinding(kernel, FindingKind::kFailedOnBoth))
        by_topic[Topic::kAlreadyFails].push_back(row);
    }
    for (auto& [topic, rows] : by_topic) {
      const bool has_sizes =
          topic == Topic::kSlower || topic == Topic::kFaster || topic == Topic::kUndecided;
      if (has_sizes) {
        std::ranges::stable_sort(rows, std::greater(), [](const ReportRow& row) {
          return row.kernel->has_ratio() ? std::abs(std::log(row.kernel->ratio())) : 0;
        });
      }
      if (!items_.contains(topic)) kernel_topics_.insert(topic);
      for (const KernelGroup& group : GroupByTemplate(rows)) {
        const v1::KernelComparison& first = *group.first.kernel;
        std::string text = LabelOf(group, labels_, kNameWidthInTopic);
        if (has_sizes && first.has_ratio())
          text += fmt::format(" {}{}", group.names.size() > 1 ? "up to " : "", ValueChange(first));
        if (topic == Topic::kAlreadyFails && first.output().base_wrong())
          text += " is wrong in the base";
        if ((topic == Topic::kRemoved || topic == Topic::kAdded) &&
            on_both_sides.contains(first.name()) && !group.first.comparison->arch().empty())
          text += " for " + group.first.comparison->arch();
        if (!first.accepted().empty()) text += " (accepted)";
        items_[topic].push_back({text, group.names.size()});
      }
    }
    if (!wholes_.empty()) std::ranges::copy(wholes_, std::back_inserter(items_[Topic::kSlower]));
  }

  void AddUncompared() {
    std::map<std::string, std::set<std::string_view>> by_reason;
    std::set<std::string_view> outputs;
    for (const v1::Comparison* comparison : comparisons_) {
      for (const v1::Uncompared& group : comparison->uncompared())
        by_reason[group.text()].insert(group.kernels().begin(), group.kernels().end());
      for (const v1::Uncompared& group : comparison->outputs_uncompared())
        outputs.insert(group.kernels().begin(), group.kernels().end());
    }
    for (const auto& [text, kernels] : by_reason)
      Add(Topic::kNotCompared, fmt::format("{} that {}", Count(kernels.size(), "kernel"), text),
          kernels.size());
    std::set<std::string_view> valueless, ungraded;
    for (const auto& [comparison, kernel] : rows_) {
      if (kernel->has_metric() && kernel->verdict() == v1::VERDICT_NOT_MEASURED)
        valueless.insert(kernel->name());
      if (IsUngraded(*kernel)) ungraded.insert(kernel->name());
    }
    if (!valueless.empty())
      Add(Topic::kNotCompared, Count(valueless.size(), "result") + " that a side has no value for",
          valueless.size());
    if (!ungraded.empty())
      Add(Topic::kUnproven,
          fmt::format("{} with no estimate of cycles: other loops, or no binary for sm_70 on",
                      Count(ungraded.size(), "kernel")),
          ungraded.size());
    // Whole runs that were asked for compare no outputs, and name no obstacle.
    for (const auto& [comparison, kernel] : rows_) {
      if (kernel->has_ratio() && !kernel->has_metric() && !kernel->has_output() &&
          !kernel->same_code())
        outputs.insert(kernel->name());
    }
    if (!outputs.empty())
      Add(Topic::kNotCompared, "the outputs of " + Count(outputs.size(), "kernel"), outputs.size());
  }

  v1::SummaryTopic Total() const {
    std::set<std::string_view> kernels, changed;
    for (const auto& [comparison, kernel] : rows_) {
      if (!kernel->has_same_code() || !Works(comparison->candidate())) continue;
      kernels.insert(kernel->name());
      if (!kernel->same_code()) changed.insert(kernel->name());
    }
    double base = 0;
    double candidate = 0;
    int left_out = 0;
    for (const v1::Comparison* comparison : comparisons_) {
      if (HasComparableTotal(*comparison)) {
        base += comparison->gpu_time().base_seconds();
        candidate += comparison->gpu_time().base_seconds() * comparison->gpu_time().ratio();
      } else if (comparison->has_gpu_time()) {
        ++left_out;
      }
    }
    Strings parts;
    if (base > 0)
      parts.push_back(fmt::format("GPU time {} ({})", SecondsCell({base, candidate}),
                                  SignedChange(candidate / base)));
    if (base > 0 && left_out > 0) parts.back() += ", without " + Count(left_out, "benchmark");
    const std::string all = Count(kernels.size(), "kernel");
    if (!changed.empty()) {
      parts.push_back(fmt::format("other machine code in {} of {}", changed.size(), all));
    } else if (!kernels.empty()) {
      parts.push_back("the same machine code in " + all);
    }
    v1::SummaryTopic total;
    total.set_count(kernels.size());
    total.set_text(fmt::to_string(fmt::join(parts, "; ")));
    return total;
  }

  const ComparisonSet& comparisons_;
  std::vector<ReportRow> rows_;
  const KernelLabels labels_;
  std::map<Topic, std::vector<TopicItem>> items_;
  // The topics whose items are all kernels.
  std::set<Topic> kernel_topics_;
  // The benchmarks that are slower although none of their kernels is.
  std::vector<TopicItem> wholes_;
};

}  // namespace

std::span<const TopicInfo> Topics() { return kTopics; }

const TopicInfo* InfoOf(const v1::SummaryTopic& topic) {
  const auto* info = std::ranges::find(kTopics, topic.kind(), &TopicInfo::name);
  return info == std::end(kTopics) ? nullptr : info;
}

std::map<Topic, v1::SummaryTopic> FindTopics(const ComparisonSet& comparisons) {
  return TopicFinder(comparisons).Run();
}

}  // namespace warpwatch
