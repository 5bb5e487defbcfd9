// The optional parts of a toolkit on this machine: its libraries, and the headers that belong to
// none of them.
#pragma once

#include <set>
#include <string>

#include "lib/text/text.h"
#include "warpwatch/v1/inventory.pb.h"

namespace warpwatch {

// The parts besides CUPTI that `toolkit add` always installs, named as PartsOf names them.
std::set<std::string> StandardParts();

// The names of the toolkit's libraries, and of those standard parts that are headers.
std::set<std::string> PartsOf(const v1::Toolkit& toolkit);

// Those of `parts` that the toolkit lacks.
Strings MissingParts(const std::set<std::string>& parts, const v1::Toolkit& toolkit);

// Whether `copy` has every part that `original` has, and more.
bool HasMoreParts(const v1::Toolkit& copy, const v1::Toolkit& original);

bool HasHeader(const v1::Toolkit& toolkit, const std::string& header);

// The header of the profiler API, NVTX, CUPTI or the PTX compiler that a failed compiler's output
// shows to be missing. Empty if there is none.
std::string FindMissingHeader(const std::string& output);

}  // namespace warpwatch
