// Selects kernels by part of their names, as --kernel does.
#pragma once

#include <string>

#include "lib/status/status.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

// Whether `name` contains `text`, ignoring case.
bool NameHas(const std::string& name, const std::string& text);

// Whether the kernel's name on either side contains `text`, ignoring case.
bool NameHas(const v1::KernelComparison& row, const std::string& text);

// Leaves in the report only the kernels with `text` in their names. If none matches, the error
// suggests a name that is close, or says why the kernel has no row. The error starts with
// `subject`, such as "job 12".
absl::Status KeepKernels(const std::string& text, const std::string& subject,
                         v1::GetReportResponse& report);

}  // namespace warpwatch
