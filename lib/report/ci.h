// Reports for continuous integration.
#pragma once

#include "lib/compare/gates.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

// A comment for a pull request. It stays under GitHub's limit of 65,536 characters.
std::string ToMarkdown(const v1::GetReportResponse& report);

// JUnit XML, with a test suite for each comparison. Each row is a test case, and so is the
// comparison as a whole.
std::string ToJunit(const v1::GetReportResponse& report, const FailOn& fail_on);

}  // namespace warpwatch
