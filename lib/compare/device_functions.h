// Compares the device functions of two files, where no kernel's figures include theirs.
#pragma once

#include <string>
#include <vector>

#include "lib/codegen/compiled_file.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

// The base's arch and the candidate's in one comparison.
struct ArchMatch {
  std::string from;
  std::string to;
};

// Adds a row for each such function that got worse. `matches` has an item for each of the report's
// comparisons.
void AddFunctionsWithoutCaller(const FileFacts& base, const FileFacts& candidate,
                               const std::vector<ArchMatch>& matches,
                               v1::GetReportResponse& report);

}  // namespace warpwatch
