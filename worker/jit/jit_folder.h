// Lays out a run's folder so that a program's JIT compilers are the variant's, and have caches of
// their own. Besides what worker/build/shim.h describes, the folder then holds:
//
//   cache/          the compilers' caches
//   compiled/       what NVRTC and nvJitLink compiled, as worker/auditor/variables.h describes
//   jit-libraries/  links to the variant's NVRTC and nvJitLink
//   modules/        the code that any variant has loaded, which the tracer saves
//
// Only one variant's files are in place at a time, so that all variants see the same paths.
#pragma once

#include <optional>
#include <set>

#include "worker/build/toolchain.h"

namespace warpwatch {

class JitFolder {
 public:
  explicit JitFolder(const TaskContext& context) : context_(context) {}

  // Call it before each process of a variant that has `jit`. The variant must outlive this object.
  absl::Status Enter(const v1::RunVariant& variant);

  // The remaining methods concern the variant that was entered last.
  void AddVariables(Environment& environment) const;
  std::map<std::string, fs::path> Mounts() const;

  // Null if the variant keeps its environment's compilers, or this worker lacks its toolkits.
  const Toolkits* toolkits() const { return toolkits_ ? &*toolkits_ : nullptr; }
  // It does nothing without toolkits.
  absl::Status AssembleReferees(const std::string& script);

  bool HasCachedFiles() const;
  // The files in which autotuners have cached their choices, relative to cache/.
  std::vector<fs::path> TuningResults() const;

  // From now on, the program keeps its own copy of "nvrtc" or "nvJitLink". Returns false if it was
  // not given the variant's anyway.
  bool Withhold(const std::string& library);

 private:
  absl::Status SwapInFiles(std::uint32_t variant);
  absl::Status SetUpCompilers();
  absl::Status LinkLibraries() const;
  std::vector<fs::path> CachedFiles() const;

  const TaskContext& context_;
  const v1::RunVariant* variant_ = nullptr;
  std::optional<Toolkits> toolkits_;
  std::optional<Toolchain> toolchain_;
  // Each is a variant's index and a library.
  std::set<std::pair<std::uint32_t, std::string>> withheld_;
};

// Gives the file the same modification time for every process, so that a cache does not take it for
// a new one.
void FixModificationTime(const fs::path& file);

}  // namespace warpwatch
