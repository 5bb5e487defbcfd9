#include "worker/build/toolkit_libraries.h"

#include <re2/re2.h>

#include "lib/codegen/elf.h"

namespace warpwatch {
namespace {

// A toolkit's libraries are recognised by name, since they may share a folder with the system's
// libraries and the driver's.
const LazyRE2 kToolkitLibrary = {
    "lib(cublas|cudart|cufft|cufile|curand|cusolver|cusparse|npp|nvJitLink|nvToolsExt|nvfatbin|"
    "nvjpeg|nvrtc).*"};

// Whether --libraries-from applies to the library. The CUDA runtime must match the nvcc that
// compiled the code, so it always comes from the variant's own toolkit.
bool ComesFromLibraryToolkit(const std::string& name) {
  return RE2::FullMatch(name, *kToolkitLibrary) && !name.starts_with("libcudart");
}

absl::StatusOr<Strings> NeededBy(const fs::path& library) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(library));
  ASSIGN_OR_RETURN(const Elf elf, Elf::Parse(bytes));
  Strings needed = elf.NeededLibraries();
  // NVRTC loads libnvrtc-builtins with dlopen, so its ELF header does not list that library.
  for (const fs::path& beside : ListFolder(library.parent_path())) {
    if (library.filename().string().starts_with("libnvrtc.") &&
        RE2::FullMatch(beside.filename().string(), R"(libnvrtc-builtins\.so\.\d+\.\d+)")) {
      needed.push_back(beside.filename());
    }
  }
  return needed;
}

}  // namespace

std::optional<Toolkits> FindToolkitsOf(const v1::BuildSpec& spec, const v1::Inventory& inventory) {
  const auto& toolkits = inventory.toolkits();
  const auto find = [&](const std::string& version) {
    return std::ranges::find(toolkits, version.empty() ? spec.toolkit() : version,
                             &v1::Toolkit::version);
  };
  const auto own = find(spec.toolkit());
  const auto ptxas = find(spec.ptxas_toolkit());
  const auto libraries = find(spec.library_toolkit());
  if (own == toolkits.end() || ptxas == toolkits.end() || libraries == toolkits.end())
    return std::nullopt;
  return Toolkits{*own, *ptxas, *libraries};
}

absl::Status AddToolkitLibraries(const Strings& needed, const Toolkits& toolkits,
                                 FileMap& artifact) {
  for (const std::string& name : needed) {
    if (!RE2::FullMatch(name, *kToolkitLibrary)) continue;
    const v1::Toolkit& toolkit = ComesFromLibraryToolkit(name) ? toolkits.libraries : toolkits.own;
    for (const fs::path folder : toolkit.library_folders()) {
      if (!IsFile(folder / name)) continue;
      const bool is_new = artifact.emplace("lib/" + name, folder / name).second;
      if (!is_new) continue;
      ASSIGN_OR_RETURN(const Strings dependencies, NeededBy(folder / name));
      RETURN_IF_ERROR(AddToolkitLibraries(dependencies, toolkits, artifact));
    }
  }
  return absl::OkStatus();
}

absl::Status LinkToolkitLibraries(const v1::Toolkit& toolkit, const fs::path& seen_at,
                                  const fs::path& folder) {
  for (const fs::path place : toolkit.library_folders()) {
    for (const fs::path& file : ListFolder(place)) {
      const std::string name = file.filename();
      if (!ComesFromLibraryToolkit(name)) continue;
      RETURN_IF_ERROR(MakeLink(seen_at / file.lexically_relative(toolkit.root()), folder / name));
    }
  }
  return absl::OkStatus();
}

}  // namespace warpwatch
