// Compares a program's output with the expected output, within a numeric tolerance.
#pragma once

#include <string>
#include <string_view>

#include "lib/text/text.h"
#include "warpwatch/v1/suite.pb.h"

namespace warpwatch {

// The valid values of an output check's `type`: "text", "f32" and so on.
const Strings& OutputTypes();

struct OutputMatch {
  bool passed = true;
  // The worst error as a multiple of the allowed error.
  double excess = 0;
  // "the largest error is 0.002 (0.001 relative) at number 7, …"; empty if the outputs are equal.
  std::string difference;
};

// NaN equals only NaN. In text, line endings and the amount of whitespace are ignored.
OutputMatch MatchOutput(std::string_view actual, std::string_view expected,
                        const v1::OutputCheck& check);

}  // namespace warpwatch
