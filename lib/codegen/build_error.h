// Tells from a log whether its build failed.
#pragma once

#include <string>
#include <string_view>

namespace warpwatch {

// The log's first line with an error from a compiler, a linker or a build tool; empty if there is
// none.
std::string FirstBuildError(std::string_view log);

}  // namespace warpwatch
