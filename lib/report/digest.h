// What the reports for CI and the web say of a comparison, in words that all of them share.
#pragma once

#include "lib/text/text.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

// "paths: 12.4 → 12.6 on NVIDIA H200".
std::string TitleOf(const v1::Comparison& comparison);

// "2 slower, 1 at risk, 14 same", worst first.
std::string TallyOf(const google::protobuf::RepeatedPtrField<v1::Comparison>& comparisons);

// Whether it got worse in a way that none of its rows shows.
bool IsWorseOnlyAsAWhole(const v1::Comparison& comparison);

// Why a side was not compared, and the findings about the whole.
Strings RemarksOn(const v1::Comparison& comparison);

// Whether a reader would want it even in a short report.
bool IsNotable(const v1::KernelComparison& row);

// Its time per launch, or a metric's value, on both sides.
std::string ValueCell(const v1::KernelComparison& row);

}  // namespace warpwatch
