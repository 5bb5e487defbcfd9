// A snapshot may hold the results of a build that the user ran in the same folder. They must not
// be taken for the results of the variant's build.
#pragma once

#include "lib/files/files.h"
#include "lib/text/text.h"
#include "warpwatch/v1/blob_service.pb.h"
#include "warpwatch/v1/suite.pb.h"

namespace warpwatch {

// The build's declared outputs that are not unpacked from the snapshot. An output that holds source
// files, as the folder of an in-tree build does, is not among them.
Strings LeftOverOutputs(const v1::Build& build, const v1::Tree& snapshot);

// A binary that an earlier build left in the user's folder would keep make from compiling. This
// dates it before any source, so that it is rebuilt if there is a rule for it and used otherwise.
absl::Status OutdateIfBinary(const fs::path& path);

// Whether OutdateIfBinary dated the file, and the build has not written it since.
bool IsOutdated(const fs::path& path);

}  // namespace warpwatch
