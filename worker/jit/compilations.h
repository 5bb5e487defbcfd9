// Reads what the variant's compilers have compiled in a run, from the folder that jit_folder.h
// describes.
#pragma once

#include <map>

#include "worker/build/calls.h"

namespace warpwatch {

// One successful call of a compiler.
struct Compilation {
  v1::CodeOrigin origin = v1::CODE_ORIGIN_ELSEWHERE;
  // As in LoadedModule.
  v1::CompilerCall call;
  std::vector<fs::path> ptx;
  // Whether its machine code has yet to be linked.
  bool is_relocatable = false;
  // The kernels that it compiled to machine code, by mangled name.
  std::map<std::string, v1::CompiledKernel> kernels;
};

absl::StatusOr<std::vector<Compilation>> ReadCompilations(const fs::path& task_folder,
                                                          const v1::BuildSpec& spec);

// The CPU time of all calls so far. It has no value if there was none.
std::optional<double> CompileSecondsIn(const fs::path& task_folder);

}  // namespace warpwatch
