// nvcc's command line, as far as warpwatch must understand it.
#pragma once

#include <string>
#include <vector>

#include "lib/text/text.h"

namespace warpwatch {

// One command-line argument, together with the next argument if that is its value.
struct NvccOption {
  // The argument up to any '='. For "-Ipath" and "-Lpath", just "-I" and "-L".
  std::string name;
  Strings words;

  // The option as it was written, with its value.
  std::string Text() const;
  std::string Value() const;
  // The option's value, split at commas.
  Strings Values() const;

  // Whether the option has one of these names, which are usually its short and its long name.
  bool Is(std::initializer_list<std::string_view> names) const;

  bool IsSourceFile() const;
  bool NamesOptionsFiles() const;
  bool NamesIncludeFolders() const;
  bool NamesIncludedFiles() const;
  bool NamesLibraryFolders() const;
  bool ChoosesArch() const;
  bool ChoosesHostCompiler() const;
  bool KeepsFiles() const;
  // Whether it changes how ptxas assembles a given PTX file, in an optimised build.
  bool ReachesPtxas() const;
  // Whether it leaves a kernel's final machine code to the device linker.
  bool DefersCodeGeneration() const;
};

using NvccOptions = std::vector<NvccOption>;

NvccOptions GroupNvccOptions(const Strings& arguments);

// The last of the options that has one of the names, which is the one that nvcc obeys, or null.
const NvccOption* FindOption(const NvccOptions& options,
                             std::initializer_list<std::string_view> names);

// ".cubin", ".fatbin", ".ptx" or ".optixir" if the options make nvcc write only device code of that
// kind. Otherwise empty.
std::string DeviceOutputExtension(const NvccOptions& options);

// Rejects a path that nvcc cannot compile. nvcc passes the path through a shell, and the file's
// name to tools that split their arguments at commas.
absl::Status CheckSourcePath(const std::string& path);

// Splits a variant's flags as a shell would, and rejects those that the farm sets itself. An error
// has no subject ("cannot hold -arch; …"): the caller puts the option's or key's name in front.
absl::StatusOr<Strings> ParseVariantFlags(const std::string& line);

}  // namespace warpwatch
