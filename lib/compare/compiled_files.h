// Compile-only verdicts from two build logs or binaries, for `warpwatch diff`.
#pragma once

#include <string>

#include "lib/codegen/compiled_file.h"
#include "warpwatch/v1/farm_service.pb.h"

namespace warpwatch {

struct CompiledFile {
  std::string label;
  KernelsByArch builds;
  FileFacts facts;
};

// Returns one comparison for each arch that both files have, worst first. It is an error if the
// files have no arch or no kernel in common. If the candidate's build failed, the comparisons are
// broken.
absl::StatusOr<v1::GetReportResponse> CompareCompiledFiles(CompiledFile base,
                                                           CompiledFile candidate);

}  // namespace warpwatch
