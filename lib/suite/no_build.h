// A benchmark that needs no build, such as a script or a prebuilt program, names the empty Build.
// Its tasks then take the same course as any other benchmark's.
#pragma once

#include "warpwatch/v1/suite.pb.h"

namespace warpwatch {

inline bool IsNoBuild(const v1::Build& build) { return build.ByteSizeLong() == 0; }

inline constexpr char kWhyNoBuildNeedsGpu[] =
    "it has no build, so it has no figures until it runs on a GPU";
inline constexpr char kWhyNoBuildIsReached[] =
    "it has no build, and a toolkit, its flags and a host compiler reach only what a build "
    "compiles";

}  // namespace warpwatch
