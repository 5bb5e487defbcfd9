// Gives the kernels in a build's source the settings that its specification asks for.
#pragma once

#include "lib/blobs/tree.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// Edits the snapshot's files in `source`, and sets the result's `patch`, `unpatched` and
// `has_pins`. Returns INVALID_ARGUMENT if no kernel has a safe patch.
absl::Status ApplySettings(const v1::BuildSpec& spec, const v1::Tree& snapshot,
                           const fs::path& source, v1::BuildResult& result);

}  // namespace warpwatch
