#pragma once

#include "lib/suite/local_suite.h"

namespace warpwatch {

// Makes a suite from a single .cu or .ptx file. The snapshot holds the file, the headers that it
// includes from its own folder or from -I folders, and the files that the program's arguments name.
// The CUDA libraries to link are inferred from the included headers.
absl::StatusOr<LocalSuite> LoadLoneFile(const fs::path& path, const SuiteOptions& options);

// Makes a suite with no build from a single .py file. The snapshot holds the file, the modules that
// it imports from its own folder, and the files that its arguments name.
absl::StatusOr<LocalSuite> LoadLoneScript(const fs::path& path, const SuiteOptions& options);

}  // namespace warpwatch
