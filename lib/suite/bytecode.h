// Python starts several times more slowly without bytecode, and cannot save any in an environment
// during a job.
#pragma once

#include "lib/files/files.h"
#include "lib/text/text.h"

namespace warpwatch {

// If a benchmark sets it, to any value, the worker gives each variant a cache for bytecode. Python
// then ignores the bytecode that an environment has, so it is set only if that is missing.
inline constexpr char kBytecodeVariable[] = "PYTHONPYCACHEPREFIX";

// Whether these folders of packages hold a GPU framework that has no bytecode.
bool LacksBytecode(const Strings& folders);

}  // namespace warpwatch
