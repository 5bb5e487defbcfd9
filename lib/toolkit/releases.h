// Which CUDA releases exist, and where they can be had.
#pragma once

#include <string>
#include <string_view>

namespace warpwatch {

// conda-forge has no compiler for the older releases.
bool IsOnCondaForge(std::string_view version);

// The GCC to install for a toolkit that accepts none of the machine's, such as "12". Every later
// toolkit accepts it too.
std::string FallbackGcc(std::string_view version);

// What to do about a toolkit that no worker has. It advises `toolkit add` only with a version that
// the command can get. `version` has one to three numbers.
std::string HowToGetToolkit(std::string_view version);

}  // namespace warpwatch
