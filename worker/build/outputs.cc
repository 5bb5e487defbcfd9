#include "worker/build/outputs.h"

#include <elf.h>
#include <re2/re2.h>
#include <sys/stat.h>
#include <utime.h>

#include <algorithm>
#include <fstream>
#include <set>
#include <utility>

#include "lib/codegen/elf.h"
#include "lib/text/version.h"
#include "worker/build/provenance.h"
#include "worker/build/toolkit_libraries.h"

namespace warpwatch {
namespace {

// The modification time, in 2001, that marks a binary as left over from an earlier build.
constexpr time_t kOutdatedTime = 1'000'000'000;

bool IsProgramOrLibrary(const fs::path& path) {
  Elf64_Ehdr header{};
  std::ifstream(path).read(reinterpret_cast<char*>(&header), sizeof header);
  return std::string_view(reinterpret_cast<char*>(header.e_ident), SELFMAG) == ELFMAG &&
         (header.e_type == ET_EXEC || header.e_type == ET_DYN) && header.e_machine != EM_CUDA;
}

bool IsBinary(const fs::path& path) {
  return RE2::FullMatch(path.extension().string(), R"(\.(o|a|ptx|cubin|fatbin))") ||
         IsProgramOrLibrary(path);
}

bool WasMadeByThisBuild(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && status.st_mtime != kOutdatedTime;
}

// Adds to `outputs` the libraries in `made` that `file` needs, directly or indirectly.
absl::Status AddNeededLibraries(const fs::path& file, const FileMap& made, FileMap& outputs) {
  if (!IsProgramOrLibrary(file)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file));
  const auto elf = Elf::Parse(bytes);
  for (const std::string& needed : elf.ok() ? elf->NeededLibraries() : Strings()) {
    for (const auto& [name, library] : made) {
      if (library.filename() == fs::path(needed).filename() &&
          outputs.emplace(name, library).second) {
        RETURN_IF_ERROR(AddNeededLibraries(library, made, outputs));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status OutdateIfBinary(const fs::path& path) {
  if (!IsBinary(path)) return absl::OkStatus();
  const utimbuf times{kOutdatedTime, kOutdatedTime};
  if (utime(path.c_str(), &times) != 0) return FileError("change", path);
  return absl::OkStatus();
}

absl::StatusOr<FileMap> FindOutputs(const v1::Build& build, const fs::path& source) {
  FileMap made;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(source, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename() == "CMakeFiles") entry.disable_recursion_pending();
    const std::string name = entry->path().lexically_relative(source);
    if (IsFile(*entry) && WasMadeByThisBuild(*entry) && IsProgramOrLibrary(*entry))
      made[name] = *entry;
  }
  if (build.outputs().empty()) return made;
  ASSIGN_OR_RETURN(FileMap outputs,
                   FilesAt(source, {build.outputs().begin(), build.outputs().end()}));
  for (const std::string& output : build.outputs()) {
    if (outputs.contains(output) || HasFolder(outputs, output)) continue;
    Strings names;
    for (const auto& file : made) names.push_back(file.first);
    return BadInput("the command succeeded, but did not make {}{}", output,
                    names.empty() ? "" : "; did you mean " + Nearest(output, names) + "?");
  }
  const FileMap declared = outputs;
  for (const auto& [name, file] : declared)
    RETURN_IF_ERROR(AddNeededLibraries(file, made, outputs));
  return outputs;
}

absl::StatusOr<std::string> AddOutputs(const FileMap& outputs, const Toolkits& toolkits,
                                       bool drop_other_kernels, v1::BuildResult& result,
                                       FileMap& artifact) {
  const v1::Toolkit& toolkit = toolkits.own;
  std::set<std::string> kernels_in_outputs;
  for (const auto& [name, file] : outputs) {
    artifact["files/" + name] = file;
    if (!IsBinary(file)) continue;
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file));
    ASSIGN_OR_RETURN(const std::string escape, FindEscape(bytes, toolkit, !result.calls().empty()));
    if (!escape.empty())
      return fmt::format("its build escaped toolkit {}: {} {}", toolkit.version(), name, escape);
    // Host code registers each kernel by its mangled name, so the name is in the file as a C
    // string.
    for (const v1::CompiledKernel& kernel : result.kernels()) {
      const std::string& mangled = kernel.mangled_name();
      if (drop_other_kernels && !kernels_in_outputs.contains(mangled) &&
          memmem(bytes.data(), bytes.size(), mangled.c_str(), mangled.size() + 1) != nullptr) {
        kernels_in_outputs.insert(mangled);
      }
    }
    const auto elf = Elf::Parse(bytes);
    if (!elf.ok()) continue;
    result.set_needed_glibc(std::max(result.needed_glibc(), elf->NeededGlibc(), OlderVersion()));
    RETURN_IF_ERROR(AddToolkitLibraries(elf->NeededLibraries(), toolkits, artifact));
  }
  // A program that names no kernel may load its kernels from files, so all are kept.
  if (kernels_in_outputs.empty()) return "";
  for (v1::CompiledKernel& kernel : std::exchange(*result.mutable_kernels(), {})) {
    if (kernels_in_outputs.contains(kernel.mangled_name()))
      *result.add_kernels() = std::move(kernel);
  }
  return "";
}

}  // namespace warpwatch
