// The libraries that come with a CUDA toolkit, with their headers and the packages that hold them.
#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lib/text/text.h"

namespace warpwatch {

struct CudaLibrary {
  std::string name;
  // A regular expression for the library's headers. A program that includes one needs the library.
  std::string headers;
  Strings conda_packages;
  // NVIDIA's redistributable archives for the library and its dependencies.
  Strings archives;
  // The names of its files as they are written after -l. Most libraries have one, which is `name`.
  Strings link_names = {name};
  // The first release that has it, if an older supported release lacks it.
  std::string since;
};

std::span<const CudaLibrary> CudaLibraries();

// Accepts "cufft", "cuFFT" or "libcufft". For an unknown name, the error suggests the closest.
absl::StatusOr<const CudaLibrary*> FindCudaLibrary(std::string_view name);

// The -l options that link the library of this name.
Strings LinkOptions(const std::string& name);

// The libraries whose headers this source text includes, ignoring preprocessor conditions.
std::set<std::string> LibrariesIncludedBy(const std::string& source);

// The library that a failed compiler's or linker's output shows to be missing; null if none is.
const CudaLibrary* FindMissingLibrary(const std::string& output);

// The message that a toolkit lacks a library, with the command that adds it if one does.
std::string MissingLibraryMessage(const std::string& toolkit, const std::string& library);

}  // namespace warpwatch
