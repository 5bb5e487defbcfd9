// Finds the modules that a Python script imports from its own folder.
#pragma once

#include "lib/blobs/tree.h"

namespace warpwatch {

// The script and, recursively, what it imports, by their paths in the script's folder. A package is
// taken whole, since its modules may import each other by any means, and read its other files.
absl::StatusOr<FileMap> ScriptWithImports(const fs::path& script);

}  // namespace warpwatch
