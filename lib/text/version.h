// Dotted version numbers, as toolkits, drivers and glibc have them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace warpwatch {

// "12.6.85" gives {12, 6, 85}, which sorts in version order. Empty if the text is not a version.
std::vector<int> VersionNumbers(std::string_view version);

// Whether `wanted` is a prefix of `version`: "12.6" covers "12.6.85", but not "12.60.1".
bool VersionCovers(std::string_view wanted, std::string_view version);

// Returns 0 if the text is not a version.
int MajorVersion(std::string_view version);

// "12.6.85" gives "12.6".
std::string ShortVersion(std::string_view version);

// A comparator that orders versions from oldest to newest.
struct OlderVersion {
  bool operator()(std::string_view a, std::string_view b) const {
    return VersionNumbers(a) < VersionNumbers(b);
  }
};

}  // namespace warpwatch
