// Finds the binaries in a wheel, a conda package, another archive or a folder.
#pragma once

#include <functional>

#include "lib/files/files.h"

namespace warpwatch {

using BinaryVisitor = std::function<absl::Status(const std::string& name, std::string bytes)>;

// Whether the bytes are a zip or tar archive, compressed or not.
bool IsPackage(std::string_view bytes);

// These visit each file that can hold GPU code, once, whatever links lead to it.
absl::Status VisitBinariesInPackage(std::string_view bytes, const BinaryVisitor& visit);
absl::Status VisitBinariesInFolder(const fs::path& folder, const BinaryVisitor& visit);

}  // namespace warpwatch
