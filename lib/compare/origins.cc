#include "lib/compare/origins.h"

#include <set>

namespace warpwatch {

bool AreOtherSpecialisations(const v1::CompiledKernel* first, const v1::CompiledKernel* second) {
  // The variant's own front ends write other PTX for the same source.
  const auto has_given_ptx = [](const v1::CompiledKernel* kernel) {
    return kernel != nullptr && !kernel->ptx_digest().empty() &&
           (IsAssembledAtRunTime(kernel->origin()) ||
            kernel->origin() == v1::CODE_ORIGIN_ELSEWHERE);
  };
  return has_given_ptx(first) && has_given_ptx(second) &&
         first->ptx_digest() != second->ptx_digest();
}

std::string WhyNothingWasSupplied(const v1::VariantRun& run) {
  const std::string reason =
      "none of the kernels that it launched came from the variant's compilers";
  return run.compiler_hindrance().empty() ? reason : reason + "; " + run.compiler_hindrance();
}

void AddLoadedKernels(const v1::VariantRun& run, v1::BuildResult& build) {
  if (build.is_no_build()) {
    *build.mutable_kernels() = run.loaded_kernels();
    return;
  }
  std::set<std::string> known;
  for (const v1::CompiledKernel& kernel : build.kernels()) known.insert(kernel.mangled_name());
  // The rest are the build's own, or are from libraries that the build may have chosen.
  for (const v1::CompiledKernel& kernel : run.loaded_kernels()) {
    if (kernel.origin() != v1::CODE_ORIGIN_ELSEWHERE && !known.contains(kernel.mangled_name()))
      *build.add_kernels() = kernel;
  }
}

}  // namespace warpwatch
