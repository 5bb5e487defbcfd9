#include "lib/suite/bytecode.h"

#include <algorithm>

namespace warpwatch {

bool LacksBytecode(const Strings& folders) {
  for (const fs::path folder : folders) {
    for (const char* name : {"cupy", "jax", "numba", "torch", "triton"}) {
      const bool is_compiled = std::ranges::any_of(
          ListFolder(folder / name / "__pycache__"),
          [](const fs::path& file) { return file.filename().string().starts_with("__init__."); });
      if (!is_compiled && IsFile(folder / name / "__init__.py")) return true;
    }
  }
  return false;
}

}  // namespace warpwatch
