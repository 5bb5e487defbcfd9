// Reads warpwatch.toml; docs/manifest.md is the reference.
#pragma once

#include <string>
#include <string_view>

#include "lib/blobs/tree.h"
#include "warpwatch/v1/suite.pb.h"

namespace warpwatch {

inline constexpr char kManifestName[] = "warpwatch.toml";

// Every source file must be among `files`. An error starts with "path:line:".
absl::StatusOr<v1::Suite> ParseManifest(std::string_view text, const fs::path& path,
                                        const FileMap& files);

}  // namespace warpwatch
