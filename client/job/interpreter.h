#pragma once

#include "lib/suite/local_suite.h"

namespace warpwatch {

// Asks the `python` on the user's PATH, or else the `python3`, what it needs to run as it does for
// the user.
absl::StatusOr<Interpreter> FindInterpreter();

}  // namespace warpwatch
