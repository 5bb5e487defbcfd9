// The architectures that a comparison's candidate lacks.
#pragma once

#include "lib/text/text.h"
#include "warpwatch/v1/comparison.pb.h"

namespace warpwatch {

struct LackedArchs {
  // The base has these.
  Strings dropped;
  // The project names these, and neither side can build them.
  Strings by_both;
};

LackedArchs LackedArchsOf(const v1::Comparison& comparison);

}  // namespace warpwatch
