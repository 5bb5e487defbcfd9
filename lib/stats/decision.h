// Decides several changes at once, with one small risk of a false alarm among them all, however
// often more processes are added and the question is asked again. docs/measuring.md has the rule.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "lib/stats/interval.h"

namespace warpwatch {

// Some kernels keep one of two speeds for a whole process. With fewer processes a side than this,
// it is too likely that each side happened to draw only one of them.
inline constexpr int kProcessesForAChange = 6;
// Two speeds have been seen up to 8% apart, so a larger change than this needs no such number.
inline constexpr double kBeyondTwoSpeeds = 0.09;

struct Question {
  std::optional<Estimate> estimate;
  // What is at stake, in any unit.
  double weight = 0;
};

enum class Answer { kOpen, kWorse, kBetter, kSame };

struct Decision {
  Answer answer = Answer::kOpen;
  // Of the interval that the answer rests on; infinite if there is none.
  double margin = 0;
  double confidence = 0;
  // For an open one. Whether it looks like a change, and about how many processes a side would
  // settle it; 0 if that is unknown.
  bool leaning = false;
  double processes_needed = 0;
  // The largest change that is at all likely, as a logarithm.
  double reach = 0;
};

std::vector<Decision> Decide(std::span<const Question> questions, double threshold);

}  // namespace warpwatch
