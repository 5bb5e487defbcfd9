// A suite as it was at a git revision.
#pragma once

#include "lib/suite/local_suite.h"

namespace warpwatch {

// The revision that stands for the files as they are now, committed or not.
inline constexpr char kWorkingTree[] = ".";

// `current` is the result of LoadSuite for `path` and `options`. The revision's files are exported
// into `scratch`. If the revision has no manifest, the current manifest is used.
absl::StatusOr<LocalSuite> LoadRevision(const fs::path& path, const SuiteOptions& options,
                                        const LocalSuite& current, const std::string& revision,
                                        const fs::path& scratch);

}  // namespace warpwatch
