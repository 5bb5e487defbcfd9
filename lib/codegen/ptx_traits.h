// What a function's own PTX instructions allow its results to depend on.
#pragma once

#include "lib/codegen/ptx_module.h"

namespace warpwatch {

// CatalogKernel, in replay.proto, describes the first five.
struct PtxTraits {
  bool floating_point = false;
  bool free_rounding = false;
  bool depends_on_timing = false;
  bool reads_unset_registers = false;
  bool uses_local_memory = false;
  bool may_race_within_warp = false;
  bool calls_through_pointer = false;
  bool writes_surface = false;
  // The functions that it calls by name.
  PtxWords callees;
  // Every other symbol that it names, among them globals.
  PtxWords symbols;
};

PtxTraits TraitsOf(const PtxFunction& function);

}  // namespace warpwatch
