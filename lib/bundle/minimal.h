// A bundle that holds one launch of one kernel, and needs neither warpwatch nor the source.
#pragma once

#include "lib/bundle/packing.h"
#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {

struct MinimalBundle {
  ArchiveFiles files;
  // What its replay printed on the farm's GPU.
  std::string output;
  // A sentence on how much of the program's data it holds.
  std::string data_notice;
};

// The investigation must be one with `capture`, and must include its case.
absl::StatusOr<MinimalBundle> GatherMinimalBundle(const v1::GetInvestigationResponse& investigation,
                                                  const BlobReader& read);

}  // namespace warpwatch
