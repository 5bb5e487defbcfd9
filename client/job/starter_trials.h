// Tries what `warpwatch init` proposes, by jobs with one variant.
#pragma once

#include "client/commands/command.h"
#include "lib/starter/starter.h"

namespace warpwatch {

struct TriedStarter {
  // The first that works, without the builds and benchmarks that do not; or else the first of all.
  Starter starter;
  bool works = false;
  // What the trials showed, and what is left for the user to do.
  Strings remarks;
};

// `folder` is the project's, as the user wrote it. An empty `toolkit` means the newest.
absl::StatusOr<TriedStarter> TryStarters(const Project& project, const fs::path& folder,
                                         std::vector<Starter> starters, const std::string& toolkit,
                                         const Invocation& invocation);

}  // namespace warpwatch
