// Fuzzes the compiler log reader and the comparison that `warpwatch diff` makes of two logs.

#include "lib/compare/compiled_files.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string_view log(data, size);
  warpwatch::FileFacts whole_facts;
  warpwatch::FileFacts half_facts;
  const auto whole = warpwatch::ReadCompiledFile(log, whole_facts);
  const auto half = warpwatch::ReadCompiledFile(log.substr(size / 2), half_facts);
  if (whole.ok() && half.ok())
    warpwatch::CompareCompiledFiles({"old", *half, half_facts}, {"new", *whole, whole_facts})
        .IgnoreError();
  return 0;
}
