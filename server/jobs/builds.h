// Decides exactly how each variant is built: on which platform, and with which host compiler.
#pragma once

#include "server/jobs/matching.h"

namespace warpwatch {

// Each variant's build, or why there can be none. Variants get the same platform and host compiler
// where they can. `cpu` is that of the machine that will run them, or empty if that is unknown.
std::vector<v1::PlannedBuild> SpecifyBuilds(const v1::Build& build,
                                            const std::vector<v1::Variant>& variants,
                                            const std::string& arch, const std::string& cpu,
                                            const Fleet& fleet);

// Whether the build follows the procedure of an older release, for the sake of an older worker.
bool HasOutdatedRecipe(const v1::BuildSpec& spec);

}  // namespace warpwatch
