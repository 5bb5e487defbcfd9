// Chooses the kernels that `tune` works on.
#pragma once

#include "lib/status/status.h"
#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {

// Makes them the subjects of the case's inquiries: those that take the most time, as far as the
// budget reaches.
absl::Status ChooseKernelsToTune(v1::Case& investigation);

// Empty if the inquiry's benchmark can be tuned.
std::string WhyNotTunable(const v1::Inquiry& inquiry);

// The reason, for a kernel that was launched and is no subject.
std::string WhyNotChosen(const v1::Case& investigation, const v1::Inquiry& inquiry,
                         const v1::KernelComparison& row);

// The kernel's fraction of the base's GPU time.
double ShareOfTime(const v1::Comparison& comparison, const v1::KernelComparison& row);

}  // namespace warpwatch
