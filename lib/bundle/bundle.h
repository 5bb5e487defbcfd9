// An archive for a bug report, with all that is needed to reproduce one result.
#pragma once

#include <functional>

#include "lib/files/files.h"
#include "lib/text/text.h"
#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {

using BlobReader = std::function<absl::Status(const std::string& digest, const ByteSink&)>;

// Writes the bundle of the kernel that has `text` in its name, and returns the paths in the
// archive. The extension of `path` chooses the format. The investigation must include its code and
// its case.
absl::StatusOr<Strings> WriteBundle(const v1::GetInvestigationResponse& investigation,
                                    const std::string& text, bool with_source,
                                    const BlobReader& read, const fs::path& path);

}  // namespace warpwatch
