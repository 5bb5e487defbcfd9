#include "worker/build/outputs.h"

#include <elf.h>
#include <re2/re2.h>

#include <algorithm>
#include <fstream>

#include "lib/codegen/elf.h"
#include "lib/text/version.h"
#include "worker/build/leftovers.h"
#include "worker/build/provenance.h"
#include "worker/build/toolkit_libraries.h"

namespace warpwatch {
namespace {

// Whether the file is device code that a program can load at run time.
bool IsModule(const fs::path& path) {
  return RE2::FullMatch(path.extension().string(), R"(\.(ptx|cubin|fatbin))");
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

FileMap FilesMadeIn(const fs::path& source, bool (*is_wanted)(const fs::path&)) {
  FileMap made;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(source, error), end; !error && entry != end;
       entry.increment(error)) {
    // These folders hold the programs with which CMake and Meson test the compilers.
    const fs::path file_name = entry->path().filename();
    if (file_name == "CMakeFiles" || file_name == "meson-private")
      entry.disable_recursion_pending();
    const std::string name = entry->path().lexically_relative(source);
    if (IsFile(*entry) && !IsOutdated(*entry) && is_wanted(*entry)) made[name] = *entry;
  }
  return made;
}

}  // namespace

bool IsProgramOrLibrary(const fs::path& path) {
  Elf64_Ehdr header{};
  std::ifstream(path).read(reinterpret_cast<char*>(&header), sizeof header);
  return std::string_view(reinterpret_cast<char*>(header.e_ident), SELFMAG) == ELFMAG &&
         (header.e_type == ET_EXEC || header.e_type == ET_DYN) && header.e_machine != EM_CUDA;
}

bool IsBinary(const fs::path& path) {
  return path.extension() == ".o" || path.extension() == ".a" || IsModule(path) ||
         IsProgramOrLibrary(path);
}

absl::StatusOr<FileMap> FindOutputs(const v1::Build& build, const fs::path& source) {
  FileMap made = FilesMadeIn(
      source, [](const fs::path& file) { return IsModule(file) || IsProgramOrLibrary(file); });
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

FileMap FindStaticLibraries(const fs::path& source) {
  return FilesMadeIn(source, [](const fs::path& file) { return file.extension() == ".a"; });
}

absl::StatusOr<std::string> AddOutputs(const FileMap& outputs, const Toolkits& toolkits,
                                       bool shim_compiled, v1::BuildResult& result,
                                       FileMap& artifact) {
  const v1::Toolkit& toolkit = toolkits.own;
  for (const auto& [name, file] : outputs) {
    artifact["files/" + name] = file;
    if (!IsBinary(file)) continue;
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file));
    ASSIGN_OR_RETURN(const std::string escape, FindEscape(bytes, toolkit, shim_compiled));
    if (!escape.empty())
      return fmt::format("its build escaped toolkit {}: {} {}", toolkit.version(), name, escape);
    const auto elf = Elf::Parse(bytes);
    if (!elf.ok()) continue;
    result.set_needed_glibc(std::max(result.needed_glibc(), elf->NeededGlibc(), OlderVersion()));
    RETURN_IF_ERROR(AddToolkitLibraries(elf->NeededLibraries(), toolkits, artifact));
  }
  return "";
}

}  // namespace warpwatch
