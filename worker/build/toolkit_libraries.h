// Packs a toolkit's shared libraries with a program, so that the program runs on any worker.
#pragma once

#include <optional>

#include "lib/blobs/tree.h"
#include "lib/text/text.h"
#include "warpwatch/v1/inventory.pb.h"
#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// The variant's toolkit, and those that its ptxas and libraries come from, which may be the same.
struct Toolkits {
  const v1::Toolkit& own;
  const v1::Toolkit& ptxas;
  const v1::Toolkit& libraries;
};

// No value if the worker lacks one of them.
std::optional<Toolkits> FindToolkitsOf(const v1::BuildSpec& spec, const v1::Inventory& inventory);

// Adds to `artifact`, under lib/, the toolkit's libraries among `needed`, and their dependencies.
absl::Status AddToolkitLibraries(const Strings& needed, const Toolkits& toolkits,
                                 FileMap& artifact);

// Fills `folder` with links to the toolkit's libraries, except the CUDA runtime. `seen_at` is
// the toolkit's path inside the sandbox.
absl::Status LinkToolkitLibraries(const v1::Toolkit& toolkit, const fs::path& seen_at,
                                  const fs::path& folder);

}  // namespace warpwatch
