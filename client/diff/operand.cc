#include "client/diff/operand.h"

#include <re2/re2.h>

#include "lib/blobs/tree.h"
#include "lib/codegen/cubin.h"
#include "lib/codegen/fatbin.h"
#include "lib/codegen/kernel_name.h"
#include "lib/files/locations.h"
#include "lib/text/text.h"
#include "lib/toolkit/disassembler.h"

namespace warpwatch {
namespace {

// A file that cannot be read is reported as the user's error.
absl::StatusOr<std::string> ReadInput(const fs::path& path) {
  auto bytes = ReadFile(path);
  if (!bytes.ok()) return BadInput("{}", Message(bytes.status()));
  return bytes;
}

absl::Status AddResults(const fs::path& path, std::string_view bytes, ResultFiles& side) {
  auto results = ParseResultsByGpu(bytes);
  if (!results.ok()) return BadInput("{}: {}", path.string(), Message(results.status()));
  std::ranges::move(*results, std::back_inserter(side.files));
  return absl::OkStatus();
}

absl::StatusOr<Operand> OperandOfResults(const std::string& path, std::string_view bytes) {
  Operand operand;
  RETURN_IF_ERROR(AddResults(path, bytes, operand.results.emplace(ValidText(path))));
  return operand;
}

absl::Status AddFolder(const fs::path& folder, ResultFiles& side) {
  ASSIGN_OR_RETURN(const FileMap files, FilesBelow(folder));
  for (const auto& [name, file] : files) {
    // macOS adds "._" metadata files to archives.
    if (!Lower(name).ends_with(".json") || file.filename().string().starts_with("._")) continue;
    ASSIGN_OR_RETURN(const std::string bytes, ReadInput(file));
    RETURN_IF_ERROR(AddResults(file, bytes, side));
  }
  if (side.files.empty()) return BadInput("{} is a folder with no .json file", folder.string());
  return absl::OkStatus();
}

// Returns the file name to show beside a line of code, or nothing for toolkit and system headers.
// A binary does not say which other sources are the project's own, so they are all shown.
std::string NameOfSource(const std::string& path) {
  if (RE2::PartialMatch(path, "^/usr/(local/cuda|include)|/targets/[^/]+/include/")) return "";
  return fs::path(path).filename();
}

// Looks for an opening brace after an optional byte order mark and white space.
bool StartsLikeJson(std::string_view bytes) {
  constexpr std::size_t kSniffedBytes = 200;
  return RE2::PartialMatch(ValidText(bytes.substr(0, kSniffedBytes)), R"(^\x{FEFF}?\s*\{)");
}

}  // namespace

absl::StatusOr<Operand> Operand::Load(const std::string& path) {
  Operand operand;
  if (IsFolder(path)) {
    RETURN_IF_ERROR(AddFolder(path, operand.results.emplace(ValidText(path))));
    return operand;
  }
  ASSIGN_OR_RETURN(std::string bytes, ReadInput(path));
  if (StartsLikeJson(bytes)) return OperandOfResults(path, bytes);
  FileFacts facts;
  auto builds = ReadCompiledFile(bytes, facts);
  if (!builds.ok() && !IsBinaryFile(bytes) && ContainsResults(bytes))
    return OperandOfResults(path, bytes);
  if (!builds.ok()) return BadInput("{} has no kernels: {}", path, Message(builds.status()));
  operand.compiled = {ValidText(path), *std::move(builds), std::move(facts)};
  if (IsBinaryFile(bytes)) operand.bytes = std::move(bytes);
  return operand;
}

absl::Status Operand::ReadListings(const std::set<std::string>& names, const std::string& arch,
                                   std::map<std::string, v1::KernelListing>& listings) const {
  const Disassembler disassembler(Home());
  ASSIGN_OR_RETURN(const ScratchFolder scratch, ScratchFolder::In(fs::temp_directory_path()));
  // Drop the suffix of an arch such as sm_90a or sm_100f.
  const std::string base_arch = arch.substr(0, arch.find_first_of("af"));
  const auto wanted = [&](const auto& entry) { return names.contains(ReadableName(entry.first)); };
  absl::Status disassembly_status;
  RETURN_IF_ERROR(VisitImages(bytes, [&](ImageKind kind, std::string_view image) {
    if (kind == ImageKind::kPtx) {
      const bool targets_arch = image.find(".target " + base_arch) != std::string_view::npos;
      for (const auto& entry : ReadPtx(image, NameOfSource)) {
        if (!wanted(entry)) continue;
        v1::KernelListing& listing = listings[ReadableName(entry.first)];
        if (targets_arch || listing.ptx().empty()) *listing.mutable_ptx() = entry.second;
      }
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const auto kernels, ReadCubin(image));
    if (std::ranges::none_of(kernels, wanted) ||
        !kernels.begin()->second.arch().starts_with(base_arch))
      return absl::OkStatus();
    RETURN_IF_ERROR(WriteFile(scratch.path() / "cubin", image));
    const auto sass = disassembler.Read(scratch.path() / "cubin", NameOfSource);
    disassembly_status.Update(sass.status());
    for (const auto& entry : sass.value_or(Listings())) {
      if (wanted(entry)) *listings[ReadableName(entry.first)].mutable_sass() = entry.second;
    }
    return absl::OkStatus();
  }));
  return disassembly_status;
}

}  // namespace warpwatch
