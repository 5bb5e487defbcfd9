// Reads warpwatch.toml; docs/manifest.md is the reference.
#pragma once

#include <string>
#include <string_view>

#include "lib/blobs/tree.h"
#include "warpwatch/v1/suite.pb.h"

namespace warpwatch {

inline constexpr char kManifestName[] = "warpwatch.toml";

// Where a suite's files are.
struct SuiteExtent {
  // The folder that the manifest's paths are relative to, from the manifest's own: "", "..",
  // "../..".
  fs::path root;
  // The files and folders of the snapshot. If this is empty, it is all of the root.
  Strings paths;
};

absl::StatusOr<SuiteExtent> ParseExtent(std::string_view text, const fs::path& path);

// Every source file must be among `files`. An error starts with "path:line:".
absl::StatusOr<v1::Suite> ParseManifest(std::string_view text, const fs::path& path,
                                        const FileMap& files);

}  // namespace warpwatch
