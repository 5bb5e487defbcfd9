#pragma once

#include <set>
#include <string>

#include "lib/files/files.h"
#include "lib/toolkit/libraries.h"

namespace warpwatch {

// A toolkit to install, or to complete if `root` already has it.
struct ToolkitRequest {
  // A release such as "12.6", or an exact nvcc version such as "12.6.85".
  std::string version;
  fs::path root;
  std::set<const CudaLibrary*> libraries;
};

}  // namespace warpwatch
