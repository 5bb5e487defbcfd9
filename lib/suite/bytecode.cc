#include "lib/suite/bytecode.h"

namespace warpwatch {

bool LacksBytecode(const Strings& folders) {
  bool has_framework = false;
  for (const fs::path folder : folders) {
    for (const char* name : {"cupy", "jax", "numba", "torch", "triton"}) {
      if (!ListFolder(folder / name / "__pycache__").empty()) return false;
      if (IsFile(folder / name / "__init__.py")) has_framework = true;
    }
  }
  return has_framework;
}

}  // namespace warpwatch
