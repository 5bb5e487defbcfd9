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
  // The start of the output of its first build, if it does not work.
  std::string errors;
  // Whether it works only because the job replaced archs that the toolkit cannot build.
  bool drops_arch = false;
  // "12.6.85,13.0.88", if it works with the first and not with the farm's newest toolkit.
  std::string toolkits;
};

// `folder` is the project's, as the user wrote it. With no `toolkit`, the newest of each
// major version is tried until one works.
absl::StatusOr<TriedStarter> TryStarters(const Project& project, const fs::path& folder,
                                         const std::vector<Starter>& starters,
                                         const std::string& toolkit, const Invocation& invocation);

}  // namespace warpwatch
