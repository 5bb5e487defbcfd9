#pragma once

#include <string>

namespace warpwatch {

// The absolute path of a file in the checkout. Only this function's unit knows where that is, so
// ccache can share all other objects between checkouts.
std::string SourceFile(const std::string& relative_path);

}  // namespace warpwatch
