// The topics of a candidate's summary. docs/command-line.md says what each one means.
#pragma once

#include <span>
#include <string_view>

#include "lib/report/kernel_groups.h"
#include "lib/report/table.h"

namespace warpwatch {

// The most serious comes first.
enum class Topic {
  kNoLongerBuilds,
  kWrongResults,
  kFails,
  kDroppedArchs,
  kOverBudget,
  kSlower,
  kHighRisk,
  kUnfinished,
  kAlreadyFails,
  kUnsupported,
  kOtherResults,
  kUndecided,
  kLowRisk,
  kNewWarnings,
  kFaster,
  kImproved,
  kRemoved,
  kAdded,
  kTotal,
  kNotCompared,
  kUnproven,
};

struct TopicInfo {
  Topic topic;
  // The value of SummaryTopic.kind.
  std::string_view name;
  Colour colour;
};

std::span<const TopicInfo> Topics();
// Null for a kind from a later release.
const TopicInfo* InfoOf(const v1::SummaryTopic& topic);

// A topic's text fits on a line beside its name.
inline constexpr std::size_t kTopicWidth = 80;

// What there is to say about these comparisons of one base and candidate.
std::map<Topic, v1::SummaryTopic> FindTopics(const ComparisonSet& comparisons);

}  // namespace warpwatch
