#include "lib/toolkit/releases.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "lib/text/version.h"

namespace warpwatch {
namespace {

// Later releases work too, but are not known to exist.
constexpr std::array<std::string_view, 14> kReleases = {"11.8", "12.0", "12.1", "12.2", "12.3",
                                                        "12.4", "12.5", "12.6", "12.8", "12.9",
                                                        "13.0", "13.1", "13.2", "13.3"};

}  // namespace

bool IsOnCondaForge(std::string_view version) { return MajorVersion(version) >= 12; }

std::string FallbackGcc(std::string_view version) {
  return MajorVersion(version) >= 12 ? "12" : "11";
}

std::string HowToGetToolkit(std::string_view version) {
  const std::string wanted = ShortVersion(version);
  const auto is_wanted = [&](std::string_view release) { return VersionCovers(wanted, release); };
  const auto release = std::find_if(kReleases.rbegin(), kReleases.rend(), is_wanted);
  if (release != kReleases.rend()) {
    if (*release == version) return fmt::format("add it with `warpwatch toolkit add {}`", version);
    // A third number may be that of an update, such as 12.6.3, whose nvcc is 12.6.85.
    return fmt::format(
        "toolkits go by nvcc's version; add the newest {} with `warpwatch toolkit add {}`", wanted,
        *release);
  }
  const auto next = std::ranges::upper_bound(kReleases, wanted, OlderVersion());
  if (next == kReleases.begin())
    return fmt::format("the oldest that warpwatch supports is {}", *next);
  if (next == kReleases.end()) {
    return fmt::format(
        "the newest that this version of warpwatch knows of is {}, though a later one may exist",
        kReleases.back());
  }
  return fmt::format("there is no such release, and the nearest are {} and {}", *std::prev(next),
                     *next);
}

}  // namespace warpwatch
