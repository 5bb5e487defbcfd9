// Cuts one kernel out of a PTX module, and changes the directives that ptxas reads for it.
#pragma once

#include <string>

#include "lib/codegen/ptx_module.h"
#include "warpwatch/v1/setting.pb.h"

namespace warpwatch {

// Dropping variables moves the others, and so changes the offsets in the kernel's machine code.
enum class UnusedVariables { kKept, kDropped };

// The module without its comments, and without the functions that the kernel cannot reach. `module`
// must have been parsed from `text`.
std::string ExtractKernel(std::string_view text, const PtxModule& module, std::string_view kernel,
                          const v1::KernelSetting& setting, UnusedVariables unused);

// Removes the lines that are only a comment. With -src-in-ptx, they hold the source.
std::string WithoutCommentLines(std::string ptx);

}  // namespace warpwatch
