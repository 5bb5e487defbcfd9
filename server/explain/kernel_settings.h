// Which settings of its own are worth trying for a kernel.
#pragma once

#include <optional>
#include <vector>

#include "warpwatch/v1/comparison.pb.h"

namespace warpwatch {

using KernelRows = std::vector<const v1::KernelComparison*>;

// Completes "It …". Empty if the kernel can be given settings.
std::string WhyNoSettings(const v1::KernelComparison& row);

// 0 if no launch was seen.
std::uint32_t LargestBlockLaunched(const v1::KernelComparison& row);

// The settings for the candidate's build of the kernel, the least intrusive first. Every launch
// that was seen still fits each. They are the same for all kernels that may share its definition,
// but for their names.
std::vector<v1::KernelSetting> SettingsToTry(const v1::Comparison& comparison,
                                             const v1::KernelComparison& row);

// No value unless the candidate of `after` can be launched only in smaller blocks than that of
// `before`.
std::optional<std::string> BlockCaveat(const v1::KernelComparison& before,
                                       const v1::KernelComparison& after);

}  // namespace warpwatch
