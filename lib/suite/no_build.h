// A benchmark that needs no build, such as a script or a prebuilt program, names the empty Build.
// Its tasks then take the same course as any other benchmark's.
#pragma once

#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

inline bool IsNoBuild(const v1::Build& build) { return build.ByteSizeLong() == 0; }

inline bool UsesToolkit(const v1::BuildSpec& spec) {
  return !IsNoBuild(spec.build()) || !spec.keeps_own_compilers();
}

inline v1::BuildResult ResultWithNoBuild() {
  v1::BuildResult result;
  result.set_is_no_build(true);
  result.set_runnable(true);
  return result;
}

inline constexpr char kWhyNoBuildNeedsGpu[] =
    "it has no build, so it has no figures until it runs on a GPU";

}  // namespace warpwatch
