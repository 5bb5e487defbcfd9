// A group sequential test of several changes at once. It bounds the family-wise error rate however
// often more processes are added and the test is repeated. docs/measuring.md describes the rule.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lib/stats/interval.h"

namespace warpwatch {

// Some kernels are bimodal: they keep one of two speeds for a whole process. With fewer processes
// on each side than this, it is too likely that each side sampled only one of the modes.
inline constexpr int kMinProcessesForChange = 6;
// The two modes have been seen up to 8% apart, so a change larger than this is exempt from that
// minimum.
inline constexpr double kMaxBimodalGap = 0.09;

// One hypothesis in the family, such as "this kernel's time has changed".
struct Question {
  std::optional<Estimate> estimate;
  // The question's importance, in any unit. A heavier question gets a larger share of alpha.
  double weight = 0;
};

// kUndecided means that the data do not yet decide the question.
enum class Answer { kUndecided, kWorse, kBetter, kSame };

struct Decision {
  Answer answer = Answer::kUndecided;
  // The half-width and the level of the confidence interval behind the answer. The half-width is
  // infinite if there is no interval.
  double margin = 0;
  double confidence = 0;

  // The remaining fields are set only if the answer is kUndecided.

  // Whether the estimate exceeds the threshold, and its 90% interval excludes zero.
  bool leaning = false;
  // About how many processes on each side would decide the question; 0 if that is unknown.
  double processes_needed = 0;
  // The largest absolute log ratio in the 90% interval.
  double reach = 0;
};

// The rule behind every verdict on time. A log ratio is "same" if it stays within the threshold
// even with `equivalence_margin` added. It is a change if it exceeds both the threshold and
// `margin`.
Answer AnswerFor(double change, double equivalence_margin, double margin, double log_threshold);

// Returns a decision for each question. `threshold` is the smallest relative change that matters,
// such as 0.01.
std::vector<Decision> Decide(std::span<const Question> questions, double threshold);

}  // namespace warpwatch
