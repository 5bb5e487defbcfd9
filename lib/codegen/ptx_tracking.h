// Makes a kernel record which pages of global memory it reads and writes.
#pragma once

#include <optional>
#include <string>

namespace warpwatch {

// The module gains the array that lib/formats/page_map.h describes. There is no value if it has an
// instruction whose accesses cannot be followed, such as a bulk copy.
std::optional<std::string> WithPageTracking(const std::string& ptx);

// Whether the module reads through a texture or a surface, which only its own process can do.
bool UsesTextures(std::string_view ptx);

}  // namespace warpwatch
