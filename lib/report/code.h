// Renders the differences in a kernel's SASS or PTX for a terminal.
#pragma once

#include <string>

#include "warpwatch/v1/code.pb.h"

namespace warpwatch {

// "SASS mix: DFMA 0 → 14, FFMA 9 → 2, and 6 more".
std::string DescribeMix(const v1::CodeDiff& diff);

// The instruction mix, followed by the lines that differ and their context, as `diff -u` shows
// them.
std::string RenderCodeDiff(const v1::CodeDiff& diff, bool coloured);

// Takes Explanation.differing.
std::string RenderDifferingInstructions(
    const google::protobuf::RepeatedPtrField<v1::DiffLine>& lines, bool coloured);

}  // namespace warpwatch
