// One side of `warpwatch diff`.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "lib/compare/compiled_files.h"
#include "lib/compare/result_files.h"
#include "lib/text/text.h"
#include "warpwatch/v1/code.pb.h"

namespace warpwatch {

// A file's kind is detected from its contents, never from its name. Exactly one of `results` and
// `compiled` is set.
struct Operand {
  static absl::StatusOr<Operand> Load(const std::string& path);

  // Whether it may have kernels for that arch.
  bool HasArch(const std::string& arch) const;
  // Drops the kernels for other archs, unless `archs` is empty.
  absl::Status KeepArchs(const Strings& archs);

  // Adds the PTX and SASS of the named kernels for this arch to `listings`, by demangled name. An
  // error says why some code is missing; the rest is still added.
  absl::Status ReadListings(const std::set<std::string>& names, const std::string& arch,
                            std::map<std::string, v1::KernelListing>& listings) const;

  std::optional<ResultFiles> results;
  std::optional<CompiledFile> compiled;
  // The contents of the binaries that have its kernels.
  Strings binaries;
};

}  // namespace warpwatch
