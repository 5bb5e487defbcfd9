// Describes kernels for replay, from their PTX and that of the functions that they call.
#pragma once

#include <map>
#include <vector>

#include "lib/codegen/ptx_traits.h"
#include "warpwatch/v1/replay.pb.h"

namespace warpwatch {

// The PTX of one cubin: a single module, or all those that were linked into it.
class LinkedPtx {
 public:
  // The modules must outlive this object.
  explicit LinkedPtx(std::vector<const PtxModule*> modules);

  // The globals to which Describe's results refer.
  const std::vector<v1::ModuleGlobal>& globals() const { return globals_; }

  // Fills in what the PTX says of the kernel that `kernel` names. Returns false if it has no such
  // kernel.
  bool Describe(v1::CatalogKernel& kernel);

 private:
  struct Definition {
    const PtxModule* module = nullptr;
    const PtxFunction* function = nullptr;
  };

  // A definition in `preferred` hides those in other modules.
  Definition Find(std::string_view name, const PtxModule* preferred) const;
  void AddSymbols(PtxWords symbols, v1::CatalogKernel& kernel) const;

  std::vector<const PtxModule*> modules_;
  std::map<std::string_view, const PtxVariable*> variables_;
  std::vector<v1::ModuleGlobal> globals_;
  std::map<std::string_view, std::uint32_t> global_positions_;
  std::map<const PtxFunction*, PtxTraits> traits_;
};

}  // namespace warpwatch
