// The names and words for a kernel's own compiler settings.
#pragma once

#include <string>

#include "warpwatch/v1/setting.pb.h"

namespace warpwatch {

// Defining this macro turns off every setting that a patch has pinned.
inline constexpr char kNoPinsMacro[] = "WARPWATCH_NO_PINS";

// The attribute as it is written in source, such as "__maxnreg__(64)". Empty if the setting has
// none. `block` stands for the block size of launch bounds that the kernel already has.
std::string AttributeOf(const v1::KernelSetting& setting, const std::string& block = "…");

// "__launch_bounds__(256, 4) with shared-memory spills".
std::string DescribeSetting(const v1::KernelSetting& setting);

// The identifier in the kernel's definition: "void ns::solve<2>(int*)" gives "solve".
std::string IdentifierOf(const std::string& readable);

}  // namespace warpwatch
