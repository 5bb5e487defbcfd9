// Matches the kernels of a comparison's two sides, and gives each pair one name.
#pragma once

#include <array>
#include <set>
#include <string>

#include "lib/compare/compare.h"
#include "lib/compare/kernel_index.h"
#include "lib/compare/signatures.h"

namespace warpwatch {

// A kernel whose signature changed has the candidate's name on both sides. A `side` is kBaseSide or
// kCandidateSide. The evidence and the benchmark must outlive this object.
class KernelMatch {
 public:
  KernelMatch(const Evidence& base, const Evidence& candidate, const v1::Benchmark& benchmark);

  // Every kernel that a side compiled, launched or tried to launch.
  const std::set<std::string>& names() const { return names_; }

  // Null if that side did not compile the kernel.
  const v1::CompiledKernel* Find(int side, const std::string& name) const;

  // The name of a kernel in that side's trace.
  std::string NameOf(int side, const std::string& mangled) const;

  // The name that the kernel has in the base. It is `name` unless the signature changed.
  std::string BaseNameOf(const std::string& name) const;

  // Applies the benchmark's kernels.include and kernels.exclude, which may match either name.
  bool IsIncluded(const std::string& name) const;

  // The side's launches of the included kernels. The result refers to this object.
  TimedVariant Timed(int side) const;

 private:
  KernelMatch(const Evidence& base, const Evidence& candidate, const v1::Benchmark& benchmark,
              const std::set<std::string>& ambiguous);

  void MatchChangedSignatures();

  const std::array<const Evidence*, 2> sides_;
  const v1::Benchmark& benchmark_;
  const KernelIndex base_;
  const KernelIndex candidate_;
  std::set<std::string> names_;
  Renames renames_;
  // The inverse of `renames_`.
  std::map<std::string, std::string> base_names_;
};

}  // namespace warpwatch
