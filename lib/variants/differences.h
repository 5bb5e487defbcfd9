// The lists of what differs between two sides or two history entries.
#pragma once

#include <algorithm>
#include <vector>

#include "lib/variants/axes.h"

namespace warpwatch {

// The values of Difference.what that code acts on, other than the axes' names. They are stored.
inline constexpr char kWorkloadDifference[] = "workload";
inline constexpr char kGpuDifference[] = "gpu";
inline constexpr char kLaneDifference[] = "lane";
inline constexpr char kPackagesDifference[] = "packages";
inline constexpr char kLoadedLibrariesDifference[] = "loaded libraries";

using Differences = std::vector<v1::Difference>;

v1::Difference MakeDifference(const std::string& what, const std::string& from,
                              const std::string& to);

// Adds nothing if the values are equal, or if either is unknown and so empty.
void AddDifference(const std::string& what, const std::string& from, const std::string& to,
                   Differences& differences);

bool IsAlong(const v1::Difference& difference, AxisId axis);

template <class Range>
bool DiffersAlong(const Range& differences, AxisId axis) {
  return std::ranges::count(differences, AxisOf(axis).name, &v1::Difference::what) > 0;
}

// The differences along each axis that the history records, and in the arch and the workload.
Differences ChangesBetween(const v1::Entry& from, const v1::Entry& to);

}  // namespace warpwatch
