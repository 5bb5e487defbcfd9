// The wording that the terminal, CI and web reports share when they describe a comparison.
#pragma once

#include "lib/text/text.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

// "paths: 12.4 → 12.6 on NVIDIA H200".
std::string TitleOf(const v1::Comparison& comparison);

// Whether the comparison got worse in a way that none of its rows shows.
bool IsWorseOnlyAsAWhole(const v1::Comparison& comparison);

// Whether a side is broken although the verdict is not, as when only the base is, or there is no
// candidate. A known fault does not count.
bool IsBrokenWithoutVerdict(const v1::Comparison& comparison);
// The comparison's verdict, or broken in that case.
v1::Verdict ShownVerdict(const v1::Comparison& comparison);

// The row's verdict, or "high risk".
std::string RowWords(const v1::KernelComparison& row);

// "replay" or "whole runs"; empty if the row was not timed.
std::string MethodWords(const v1::KernelComparison& row);
// "identical", "wrong" and so on; empty if the row's outputs were not compared.
std::string OutputWords(const v1::KernelComparison& row);

// The reason why a side was not compared, and the findings that concern the whole comparison.
Strings RemarksOn(const v1::Comparison& comparison);

// For a side that has a reason: "is broken", "is unsupported" or "was not measured".
const char* FailureWords(const v1::Side& side);

// "toolkit 12.4.131 → 12.6.85".
std::string DescribeDifference(const v1::Difference& difference);

Strings TextsOf(const google::protobuf::RepeatedPtrField<v1::Finding>& findings);
// The texts of the row's findings, separated by semicolons.
std::string JoinedFindings(const v1::KernelComparison& row);

// Notes on an added kernel's stack frame and spills, for tables that have no columns for them.
Strings LocalMemoryOfAdded(const v1::KernelComparison& row);

// Whether the row is listed even in a short report.
bool IsNotable(const v1::KernelComparison& row);

// A kernel's time per launch, or a metric's value, on both sides.
std::string ValueCell(const v1::KernelComparison& row);

// Whether the kernel is a library's that the variant did not supply. A framework launches dozens,
// so they are counted and not listed.
bool IsForeign(const v1::KernelComparison& row);

}  // namespace warpwatch
