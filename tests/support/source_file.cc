#include "tests/support/source_file.h"

namespace warpwatch {

std::string SourceFile(const std::string& relative_path) {
  return WARPWATCH_SOURCE "/" + relative_path;
}

}  // namespace warpwatch
