// What a kernel's CodeOrigin says of the ways in which a variant can change it.
#pragma once

#include "lib/variants/axes.h"

namespace warpwatch {

// Without these in XLA_FLAGS, XLA compiles with the libraries that it brings, and not with ptxas.
inline constexpr char kXlaPtxasFlags[] =
    "--xla_gpu_enable_libnvptxcompiler=false --xla_gpu_enable_libnvjitlink=false";

// Whether the variant's ptxas assembled it at run time, from PTX that another compiler wrote.
inline bool IsAssembledAtRunTime(v1::CodeOrigin origin) {
  return origin == v1::CODE_ORIGIN_TRITON || origin == v1::CODE_ORIGIN_XLA ||
         origin == v1::CODE_ORIGIN_PTXAS;
}

inline bool IsFromCompilerLibrary(v1::CodeOrigin origin) {
  return origin == v1::CODE_ORIGIN_NVRTC || origin == v1::CODE_ORIGIN_NVJITLINK;
}

// Whether a change along an axis that decides the compilers can change a kernel of that origin.
inline bool Reaches(AxisId axis, v1::CodeOrigin origin) {
  if (origin == v1::CODE_ORIGIN_ELSEWHERE) return false;
  if (axis == AxisId::kToolkit) return true;
  if (axis == AxisId::kLibraries) return IsFromCompilerLibrary(origin);
  if (IsFromCompilerLibrary(origin)) return false;
  return axis != AxisId::kHostCompiler || !IsAssembledAtRunTime(origin);
}

// Whether a JIT compiler gave ptxas other PTX for each. Either may be null.
bool AreOtherSpecialisations(const v1::CompiledKernel* first, const v1::CompiledKernel* second);

// For a variant whose compilers supplied none of the kernels that it launched.
std::string WhyNothingWasSupplied(const v1::VariantRun& run);

// Adds the kernels that a run loaded to those of its build. With no build, they replace any that
// were assembled in advance.
void AddLoadedKernels(const v1::VariantRun& run, v1::BuildResult& build);

}  // namespace warpwatch
