// Collects the kernels of all the binaries in a package or a folder.
#pragma once

#include <optional>

#include "client/diff/operand.h"

namespace warpwatch {

class BinaryCollector {
 public:
  // A binary with no GPU code is no error.
  absl::Status Add(const std::string& name, std::string bytes);

  // No value if no binary had machine code. A kernel of an object or a static library counts only
  // if nothing linked has it, since a build folder has the same kernels in both.
  std::optional<Operand> Finish(const std::string& label);

 private:
  // By the binaries' names, without what changes between releases.
  std::map<std::string, KernelsByArch> linked_, unlinked_;
  FileFacts facts_;
  Strings binaries_;
};

}  // namespace warpwatch
