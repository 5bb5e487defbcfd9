// Fuzzes the binary readers: the input is read as an ELF file, a cubin and a holder of fat
// binaries.

#include "lib/codegen/cubin.h"
#include "lib/codegen/elf.h"
#include "lib/codegen/fatbin.h"
#include "lib/codegen/listing.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace warpwatch;
  if (const auto elf = Elf::Parse({data, size}); elf.ok()) {
    elf->NeededLibraries();
    elf->NeededGlibc();
  }
  VisitImages({data, size}, [](ImageKind kind, std::string_view image) {
    if (kind == ImageKind::kCubin) return ReadCubin(image).status();
    ReadPtx(image, [](const std::string& path) { return path; });
    return absl::OkStatus();
  }).IgnoreError();
  return 0;
}
