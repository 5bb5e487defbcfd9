// Tells from a log whether its build failed.
#pragma once

#include <string_view>

namespace warpwatch {

// Whether the line is an error from a compiler, a linker or a build tool.
bool IsBuildError(std::string_view line);

// Whether the line says that some process failed, which may be the build or a test after it.
bool IsProcessFailure(std::string_view line);

}  // namespace warpwatch
