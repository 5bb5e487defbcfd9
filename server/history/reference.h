// A new lane has no past, so it is compared with another lane of the same night.
#pragma once

#include <string>
#include <vector>

#include "warpwatch/v1/history.pb.h"

namespace warpwatch {

// The entry of the base toolkit that is otherwise the same as `entry`. Failing that, the one that
// has the next older driver or host compiler. Null if there is neither.
const v1::Entry* ReferenceFor(const v1::Entry& entry, const std::vector<v1::Entry>& tonight,
                              const std::string& base_toolkit);

}  // namespace warpwatch
