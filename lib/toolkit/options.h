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

  // The option's value, split at commas.
  Strings Values() const;

  bool NamesIncludeFolders() const;
  bool NamesIncludedFiles() const;
  bool NamesLibraryFolders() const;
  bool ChoosesArch() const;
  bool ChoosesHostCompiler() const;
  bool KeepsFiles() const;
};

std::vector<NvccOption> GroupNvccOptions(const Strings& arguments);

// Rejects a path that nvcc cannot compile. nvcc passes the path through a shell, and the file's
// name to tools that split their arguments at commas.
absl::Status CheckSourcePath(const std::string& path);

// Splits a variant's flags as a shell would, and rejects those that the farm sets itself. An error
// has no subject ("cannot hold -arch; …"): the caller puts the option's or key's name in front.
absl::StatusOr<Strings> ParseVariantFlags(const std::string& line);

}  // namespace warpwatch
