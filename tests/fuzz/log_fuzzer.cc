// Fuzzes the compiler log reader and the comparison that `warpwatch diff` makes of two logs.

#include "lib/compare/compiled_files.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string_view log(data, size);
  const auto whole = warpwatch::ReadCompiledFile(log);
  const auto half = warpwatch::ReadCompiledFile(log.substr(size / 2));
  if (whole.ok() && half.ok())
    warpwatch::CompareCompiledFiles({"old", *half}, {"new", *whole}).IgnoreError();
  return 0;
}
