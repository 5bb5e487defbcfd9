// Puts what `tune` found into words.
#pragma once

#include <string>

#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {

// "patched", "unconfirmed", "no gain" or "not tried".
std::string StateWords(v1::TuningState state);

// The conclusion, for Tuning.summary.
std::string SummariseTuning(const v1::Tuning& tuning);

// A table for each benchmark. Unless `all`, kernels with a negligible share are only counted.
std::string RenderTuning(const v1::Tuning& tuning, bool all, bool coloured);

}  // namespace warpwatch
