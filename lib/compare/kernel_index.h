// Gives kernels the names by which they are matched between two builds.
#pragma once

#include <map>
#include <set>
#include <string>

#include "warpwatch/v1/task.pb.h"

namespace warpwatch {

// One build's kernels, by name.
//
// Different kernels with the same name, such as static kernels in two files, are named
// "name [file]". If one file gives several, as when it is compiled twice with different macros, the
// one that uses the most resources has that name, and the next is "name [file #2]". Copies of one
// kernel, such as a template used in two files, share one entry.
class KernelIndex {
 public:
  // `ambiguous` must come from AmbiguousNames of both builds, so that they name kernels alike.
  KernelIndex(const v1::BuildResult& build, const std::set<std::string>& ambiguous);

  // The names that more than one distinct kernel of the build has.
  static std::set<std::string> AmbiguousNames(const v1::BuildResult& build);

  // CUB and Thrust move their kernels and change their template arguments between versions. If both
  // builds have the same number of unmatched kernels with one unqualified name, this build's
  // kernels take the base's names.
  KernelIndex NamedLike(const KernelIndex& base) &&;

  const std::map<std::string, const v1::CompiledKernel*>& kernels() const { return kernels_; }

  // Null if the build has no kernel of that name.
  const v1::CompiledKernel* Find(const std::string& name) const;

  // The name for a traced kernel. If its mangled name is in several files, a trace cannot tell
  // which copy ran, so the name has no "[file]".
  std::string NameOf(const std::string& mangled) const;

 private:
  std::map<std::string, const v1::CompiledKernel*> kernels_;
  std::map<std::string, std::set<std::string>> names_of_mangled_;
};

// Whether a figure that is known for both kernels differs, which proves that their code differs.
bool FiguresDiffer(const v1::Resources& a, const v1::Resources& b);

}  // namespace warpwatch
