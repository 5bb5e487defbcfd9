// Cuts one kernel out of a PTX module, and changes the directives that ptxas reads for it.
#pragma once

#include <string>

#include "lib/codegen/ptx_module.h"
#include "warpwatch/v1/setting.pb.h"

namespace warpwatch {

// The module without the functions that the kernel cannot reach. Its variables all stay, so that
// the kernel's machine code is unchanged. `module` must have been parsed from `text`.
std::string ExtractKernel(std::string_view text, const PtxModule& module, std::string_view kernel,
                          const v1::KernelSetting& setting);

}  // namespace warpwatch
