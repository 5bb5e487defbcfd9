// Finds the code that a traced kernel ran, and the compilation that it came from. This is the proof
// that a variant took effect: only what the process loaded counts, and not what was set for it.
#pragma once

#include "worker/build/loaded_modules.h"
#include "worker/jit/compilations.h"
#include "worker/run/trace.h"

namespace warpwatch {

// A traced name without its tag.
std::string WithoutTag(const std::string& traced_name);

// Reads each file at most once, for all variants of a run.
class KernelFinder {
 public:
  explicit KernelFinder(const fs::path& task_folder)
      : folder_(task_folder / "modules"), triton_cache_(task_folder / "cache/triton") {}

  // The result has that one kernel, under its symbol. If its code was not saved, or several modules
  // have a kernel that may be the one, it has no cubin. Its origin is then unspecified, unless all
  // the kernel's specialisations have the same one.
  LoadedModule Find(const std::string& traced_name, const Trace& trace,
                    const std::vector<Compilation>& compilations);

  // The compilation of another variant's kernel, if there is one with its PTX. The result's kernel
  // has the same name.
  std::optional<LoadedModule> FindSpare(const v1::CompiledKernel& other,
                                        const std::vector<Compilation>& compilations);

  // The files of compilations have the same paths for every variant.
  void ForgetPtx() { ptx_digests_.clear(); }

 private:
  using Kernels = std::map<std::string, v1::CompiledKernel>;

  struct Cubin {
    std::set<std::string> symbols;
    // A library has thousands, so they are read only if one was launched.
    std::optional<Kernels> kernels;
  };

  const v1::CompiledKernel* KernelIn(const std::string& hash, const std::string& symbol);
  std::optional<LoadedModule> FindCode(const std::string& traced_name, const Trace& trace);
  void FindOrigin(const std::vector<Compilation>& compilations, LoadedModule& module);
  LoadedModule WithoutCode(const std::string& traced_name, const Trace& trace,
                           const std::vector<Compilation>& compilations);
  void AddTritonsTypes(v1::CompiledKernel& kernel);
  // Empty if the file has no such kernel.
  std::string PtxDigestOf(const fs::path& file, const std::string& symbol);

  const fs::path folder_;
  const fs::path triton_cache_;
  std::map<std::string, Cubin> cubins_;
  // By file and symbol.
  std::map<fs::path, std::map<std::string, std::string>> ptx_digests_;
};

}  // namespace warpwatch
