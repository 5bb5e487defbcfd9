// An archive for a bug report, with all that is needed to reproduce one result.
#pragma once

#include "lib/bundle/packing.h"
#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {

// Returns the files of the bundle of the kernel that has `text` in its name, for PackArchive. The
// investigation must include its code and its case.
absl::StatusOr<ArchiveFiles> GatherBundle(const v1::GetInvestigationResponse& investigation,
                                          const std::string& text, bool with_source,
                                          const BlobReader& read);

}  // namespace warpwatch
