#include "worker/build/provenance.h"

#include <elf.h>
#include <re2/re2.h>

#include <algorithm>

#include "lib/codegen/elf.h"
#include "lib/text/version.h"

namespace warpwatch {
namespace {

// This text shows that the static CUDA runtime is linked in. The runtime has no version string, so
// it is identified by its code.
constexpr std::string_view kRuntimeText =
    "CUDA driver version is insufficient for CUDA runtime version";

std::string FindOtherCompiler(std::string_view bytes, const v1::Toolkit& toolkit) {
  static const LazyRE2 kStamp = {R"(warpwatch nvcc ([\d.]+) (shim|direct)\x00)", RE2::Latin1};
  re2::StringPiece rest(bytes.data(), bytes.size());
  for (std::string version, route; RE2::FindAndConsume(&rest, *kStamp, &version, &route);) {
    if (version == toolkit.version() && route == "shim") continue;
    return fmt::format(
        "was compiled by an nvcc {} that the build calls by its own path; have it use $CUDACXX, or "
        "the nvcc on PATH",
        version);
  }
  return "";
}

// Whether `linked` is a copy of `code`. The linker fills in addresses, which are zero in `code`, so
// zeros are not compared, and up to a tenth of the bytes may differ.
bool IsLinkedCopy(std::string_view linked, std::string_view code) {
  std::size_t differing = 0;
  for (std::size_t i = 0; i < code.size(); ++i) {
    if (code[i] != 0 && code[i] != linked[i]) ++differing;
  }
  return differing < code.size() / 10;
}

// Whether `bytes` contains a linked copy of `code`. Candidates are found by searching for anchors:
// short pieces of `code` that hold no address.
bool HoldsCode(std::string_view bytes, std::string_view code) {
  constexpr std::size_t kAnchorBytes = 24;
  constexpr std::size_t kMaxAnchors = 64;
  std::size_t anchors_tried = 0;
  for (std::size_t offset = 0; offset + kAnchorBytes < code.size() && anchors_tried < kMaxAnchors;
       offset += kAnchorBytes) {
    const std::string_view anchor = code.substr(offset, kAnchorBytes);
    // Two zero bytes in a row may be an address that the linker fills in.
    if (anchor.find(std::string_view("\0\0", 2)) != std::string_view::npos) continue;
    ++anchors_tried;
    const std::size_t found = bytes.find(anchor, offset);
    if (found == std::string_view::npos) continue;
    const std::string_view linked = bytes.substr(found - offset);
    if (linked.size() >= code.size() && IsLinkedCopy(linked, code)) return true;
  }
  return false;
}

absl::StatusOr<bool> HasOtherStaticRuntime(std::string_view bytes, const v1::Toolkit& toolkit) {
  if (bytes.find(kRuntimeText) == std::string_view::npos) return false;
  for (const fs::path folder : toolkit.library_folders()) {
    if (!IsFile(folder / "libcudart_static.a")) continue;
    ASSIGN_OR_RETURN(const std::string archive, ReadFile(folder / "libcudart_static.a"));
    // The archive has one member, which starts at the first ELF header.
    const std::size_t start = std::min(archive.find(ELFMAG), archive.size());
    ASSIGN_OR_RETURN(const Elf object, Elf::Parse(std::string_view(archive).substr(start)));
    const auto code = std::ranges::find(object.sections(), ".text", &ElfSection::name);
    return code != object.sections().end() && !HoldsCode(bytes, code->bytes);
  }
  // This toolkit has no static runtime, so the one in `bytes` is another toolkit's.
  return true;
}

}  // namespace

absl::StatusOr<std::string> FindEscape(std::string_view bytes, const v1::Toolkit& toolkit,
                                       bool shim_compiled) {
  if (std::string other = FindOtherCompiler(bytes, toolkit); !other.empty()) return other;
  const auto elf = Elf::Parse(bytes);
  if (!elf.ok()) return "";
  if (!shim_compiled && std::ranges::count(elf->sections(), ".nv_fatbin", &ElfSection::name) > 0) {
    return "has GPU code, though the build never called $CUDACXX or the nvcc on PATH";
  }
  for (const std::string& library : elf->NeededLibraries()) {
    if (library.starts_with("libcudart.so.") &&
        library != fmt::format("libcudart.so.{}", MajorVersion(toolkit.version()))) {
      return fmt::format("is linked to {}; have the build look in $CUDA_HOME/lib64", library);
    }
  }
  ASSIGN_OR_RETURN(const bool other_runtime, HasOtherStaticRuntime(bytes, toolkit));
  if (other_runtime)
    return "holds another toolkit's CUDA runtime; have the build look in $CUDA_HOME/lib64";
  return "";
}

}  // namespace warpwatch
