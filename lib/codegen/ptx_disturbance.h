// Rewrites PTX so that a race between warps, or a read of unset local memory, gives another result
// in each launch.
#pragma once

#include <string>

namespace warpwatch {

// Makes each warp wait for a random time when its kernel starts, and after each barrier. Each
// function first fills its local memory with a random value.
std::string Disturbed(std::string ptx);

}  // namespace warpwatch
