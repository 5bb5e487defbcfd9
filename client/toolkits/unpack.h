#pragma once

#include "lib/files/files.h"

namespace warpwatch {

// Unpacks the contents of an archive's top-level folder into `root`. Nothing is written outside
// `root`.
absl::Status UnpackArchive(const fs::path& archive, const fs::path& root);

}  // namespace warpwatch
