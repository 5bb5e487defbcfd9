// Narrows a suite to the builds and benchmarks that the user named.
#pragma once

#include "lib/text/text.h"
#include "warpwatch/v1/suite.pb.h"

namespace warpwatch {

// Keeps the named builds with their benchmarks, and the named benchmarks with their builds. A name
// without parameters, such as "solve", stands for "solve size=64" too. With no names, all is kept.
absl::Status KeepPart(const Strings& builds, const Strings& benchmarks, v1::Suite& suite);

}  // namespace warpwatch
