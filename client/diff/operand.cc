#include "client/diff/operand.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include "client/console/console.h"
#include "client/diff/binary_collector.h"
#include "client/diff/package.h"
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
  if (side.files.empty())
    return BadInput("{} is a folder with no .json file and no GPU machine code", folder.string());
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

void SayReading(const std::string& name, std::size_t bytes) {
  constexpr std::size_t kSlowBytes = 20 << 20;
  const std::string text = fmt::format("Reading {} ({})", ValidText(name),
                                       FormatBytes(static_cast<std::int64_t>(bytes)));
  if (bytes >= kSlowBytes && !HasLiveLine()) TellText(text);
  SetLiveLine(text);
}

// `none` is the error if no binary has machine code.
absl::StatusOr<Operand> OperandOfBinaries(
    const std::string& path, const std::function<absl::Status(const BinaryVisitor&)>& visit_all,
    const absl::Status& none) {
  BinaryCollector collector;
  const absl::Status visited = visit_all([&](const std::string& name, std::string bytes) {
    SayReading(fs::path(name).filename(), bytes.size());
    return collector.Add(name, std::move(bytes));
  });
  if (!visited.ok()) return BadInput("{}: {}", path, Message(visited));
  std::optional<Operand> operand = collector.Finish(ValidText(path));
  if (!operand) return none;
  return *std::move(operand);
}

absl::StatusOr<Operand> OperandOfFolder(const std::string& path) {
  Operand operand;
  const absl::Status has_results = AddFolder(path, operand.results.emplace(ValidText(path)));
  if (has_results.ok()) return operand;
  // A result file that is damaged, among others that are not, is an error.
  if (!operand.results->files.empty()) return has_results;
  return OperandOfBinaries(path, std::bind_front(VisitBinariesInFolder, path), has_results);
}

absl::StatusOr<Operand> OperandOfPackage(const std::string& path, std::string_view bytes) {
  SetLiveLine("Unpacking " + ValidText(path));
  return OperandOfBinaries(
      path, std::bind_front(VisitBinariesInPackage, bytes),
      BadInput(
          "{} is an archive with no GPU machine code; unpack it first if it has logs or results",
          path));
}

// sm_90 also selects sm_90a. A log that names no arch may be for any.
bool Selects(const std::string& wanted, const std::string& arch) {
  return arch.empty() || arch == wanted || arch.substr(0, arch.find_first_of("af")) == wanted;
}

}  // namespace

absl::StatusOr<Operand> Operand::Load(const std::string& path) {
  if (IsFolder(path)) return OperandOfFolder(path);
  ASSIGN_OR_RETURN(std::string bytes, ReadInput(path));
  if (IsPackage(bytes)) return OperandOfPackage(path, bytes);
  SayReading(path, bytes.size());
  Operand operand;
  if (StartsLikeJson(bytes)) return OperandOfResults(path, bytes);
  FileFacts facts;
  auto builds = ReadCompiledFile(bytes, facts);
  if (!builds.ok() && !IsBinaryFile(bytes) && ContainsResults(bytes))
    return OperandOfResults(path, bytes);
  if (!builds.ok()) return BadInput("{} has no kernels: {}", path, Message(builds.status()));
  operand.compiled = {ValidText(path), *std::move(builds), std::move(facts)};
  if (IsBinaryFile(bytes)) operand.binaries.push_back(std::move(bytes));
  return operand;
}

bool Operand::HasArch(const std::string& arch) const {
  return compiled && std::ranges::any_of(compiled->builds, [&](const auto& build) {
           return Selects(arch, build.first);
         });
}

absl::Status Operand::KeepArchs(const Strings& archs) {
  if (archs.empty()) return absl::OkStatus();
  if (!compiled)
    return BadInput("--arch is for logs and binaries, and {} has times", results->label);
  Strings present;
  for (const auto& [arch, build] : compiled->builds) present.push_back(arch);
  std::erase_if(compiled->builds, [&](const auto& build) {
    return std::ranges::none_of(
        archs, [&](const std::string& arch) { return Selects(arch, build.first); });
  });
  if (!compiled->builds.empty()) return absl::OkStatus();
  return BadInput("{} has no machine code for {}; it has {}", compiled->label,
                  fmt::join(archs, " or "), fmt::join(present, ", "));
}

absl::Status Operand::ReadListings(const std::set<std::string>& names, const std::string& arch,
                                   std::map<std::string, v1::KernelListing>& listings) const {
  const Disassembler disassembler(Home());
  ASSIGN_OR_RETURN(const ScratchFolder scratch, ScratchFolder::In(fs::temp_directory_path()));
  // Drop the suffix of an arch such as sm_90a or sm_100f.
  const std::string base_arch = arch.substr(0, arch.find_first_of("af"));
  const auto wanted = [&](const auto& entry) { return names.contains(ReadableName(entry.first)); };
  absl::Status disassembly_status;
  const auto add_image = [&](ImageKind kind, std::string_view image) {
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
  };
  for (const std::string& bytes : binaries) RETURN_IF_ERROR(VisitImages(bytes, add_image));
  return disassembly_status;
}

}  // namespace warpwatch
