// The versions of toolkits, host compilers and drivers that a fleet has.
#pragma once

#include <set>

#include "lib/text/version.h"
#include "lib/variants/axes.h"
#include "server/jobs/matching.h"

namespace warpwatch {

// Oldest first.
using Versions = std::set<std::string, OlderVersion>;

// Toolkits and host compilers count only on workers that build.
Versions KnownVersions(const Fleet& fleet, Catalog catalog);
Versions OnlineVersions(const Fleet& fleet, Catalog catalog);

// The newest version that `wanted` covers, as "12.6" covers "12.6.85". Empty if there is none.
std::string NewestMatch(const std::string& wanted, const Versions& versions);

// "12.4.131, 12.6.85", or "none".
std::string ListVersions(const Versions& versions);

}  // namespace warpwatch
