// Estimates what a thread of a kernel spends its time on, from the machine code alone.
#pragma once

#include <optional>
#include <string_view>

#include "lib/codegen/arch.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// Each loop is taken to run eight times, up to a depth of three, and both arms of a branch count.
// Called functions do not. No value for an arch outside sm_70 to sm_121.
std::optional<v1::Schedule> EstimateSchedule(std::string_view code, const Arch& arch);

}  // namespace warpwatch
