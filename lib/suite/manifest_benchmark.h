// Reads a manifest's [[benchmark]].
#pragma once

#include <optional>
#include <vector>

#include "lib/blobs/tree.h"
#include "lib/suite/manifest_table.h"
#include "warpwatch/v1/suite.pb.h"

namespace warpwatch {

std::optional<double> ReadThreshold(const ManifestTable& table);

// Returns a benchmark for each combination of the table's parameters. `folder` is the suite's.
std::vector<v1::Benchmark> ReadBenchmarks(const ManifestTable& table, const v1::Suite& suite,
                                          const fs::path& folder, const FileMap& files);

}  // namespace warpwatch
