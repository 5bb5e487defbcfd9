// Names the states of jobs and tasks for reports.
#pragma once

#include <string>

#include "warpwatch/v1/job.pb.h"

namespace warpwatch {

// Turns the name of an enum value into words: "TASK_STATE_TIMED_OUT" gives "timed out".
std::string WordsOfState(const std::string& name);

// "finished", "timed out", "reused".
std::string StateWords(v1::JobState state);
std::string StateWords(const v1::TaskStatus& task);

// The values of TaskStatus.kind.
inline constexpr char kBuildTask[] = "build";
inline constexpr char kRunTask[] = "run";

bool HasEnded(const v1::JobSummary& job);
bool HasEnded(const v1::TaskStatus& task);

}  // namespace warpwatch
