// Renders the results of `warpwatch explain` for a terminal.
#pragma once

#include <string>

#include "lib/report/terminal.h"
#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {

// "the front end", "ptxas".
std::string StageWords(v1::Stage stage);
// "confirmed", "no help".
std::string StateWords(v1::WorkaroundState state);
// Its label, and whether it is for the one kernel.
std::string WorkaroundWords(const v1::Workaround& workaround);

// "last good", "first bad", "good again", "skipped", or nothing.
const char* MarkOf(const v1::Trial& trial, const v1::Explanation& explanation);
// A line each, or nothing if there is nothing to say.
std::string DescribeShares(const v1::Explanation& explanation);
std::string SkippedWorkarounds(const v1::Explanation& explanation);

// The patch of the best workaround that has one, or empty.
std::string PatchOf(const v1::Explanation& explanation);

// The evidence for one kernel. It includes the code diff if the explanation has the diff's lines.
std::string RenderExplanation(const v1::Explanation& explanation, bool coloured);

// The evidence for the worst kernels of each cause, or for all kernels with `options.all`, followed
// by the conclusions.
std::string RenderInvestigation(const v1::GetInvestigationResponse& investigation,
                                const TerminalOptions& options);

}  // namespace warpwatch
