// Generates the manifest that `warpwatch init` writes.
#pragma once

#include <string>

#include "lib/blobs/tree.h"

namespace warpwatch {

// Returns the text of a manifest for a folder with these files. It builds the CMake project if
// there is one, otherwise the Makefile, and otherwise the .cu files.
absl::StatusOr<std::string> StarterManifest(const std::string& name, const FileMap& files);

}  // namespace warpwatch
