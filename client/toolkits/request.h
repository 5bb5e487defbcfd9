#pragma once

#include <set>
#include <string>

#include "lib/files/files.h"
#include "lib/toolkit/libraries.h"

namespace warpwatch {

// A toolkit to install in the folder `root`. If it is already there, only the parts that it lacks
// are added.
struct ToolkitRequest {
  // A release such as "12.6", or an exact nvcc version such as "12.6.85".
  std::string version;
  fs::path root;
  std::set<const CudaLibrary*> libraries;
};

}  // namespace warpwatch
