#include "lib/report/states.h"

#include <fmt/ranges.h>

#include "lib/text/text.h"

namespace warpwatch {

std::string WordsOfState(const std::string& name) {
  const Strings words = Split(Lower(name), "_");
  // The first two words name the enum, as "TASK_STATE" does.
  constexpr int kPrefixWords = 2;
  if (std::ssize(words) <= kPrefixWords) return "unknown";
  return fmt::to_string(fmt::join(words.begin() + kPrefixWords, words.end(), " "));
}

std::string StateWords(v1::JobState state) { return WordsOfState(v1::JobState_Name(state)); }

std::string StateWords(const v1::TaskStatus& task) {
  if (task.state() == v1::TASK_STATE_SUCCEEDED) return task.reused() ? "reused" : "done";
  return task.stuck() ? "stuck" : WordsOfState(v1::TaskState_Name(task.state()));
}

bool HasEnded(const v1::JobSummary& job) {
  return job.state() != v1::JOB_STATE_QUEUED && job.state() != v1::JOB_STATE_RUNNING;
}

bool HasEnded(const v1::TaskStatus& task) {
  return task.state() != v1::TASK_STATE_QUEUED && task.state() != v1::TASK_STATE_RUNNING;
}

}  // namespace warpwatch
