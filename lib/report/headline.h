// The one line that sums up a report, and the words for what it did not compare.
#pragma once

#include <string>

#include "lib/text/text.h"
#include "warpwatch/v1/comparison.pb.h"

namespace warpwatch {

// "2 slower, 14 same; not compared: 1 kernel that the program never launched". The verdicts come
// worst first, and each kernel of each comparison is counted once.
std::string HeadlineOf(const google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons);

// What limits the proof of the comparison's verdicts, such as "a comparison with an error in a
// build".
Strings CaveatsOf(const v1::Comparison& comparison);

inline constexpr int kMaxUncomparedNames = 5;

enum class UncomparedGroups { kAll, kWithoutRows };

// "not compared: 7 kernels that the suite excludes (a, b and 5 more)", for each of the comparison's
// groups. kWithoutRows leaves out a group if all its kernels are among the comparison's rows.
Strings DescribeUncompared(const v1::Comparison& comparison, UncomparedGroups which,
                           int max_names = kMaxUncomparedNames);

// A line for each reason why replay did not time some kernels, or did not compare their outputs.
Strings DescribeObstacles(const v1::Comparison& comparison, int max_names = kMaxUncomparedNames);

}  // namespace warpwatch
