// Narrows the architectures that an nvcc call names to the one that a job builds for.
#pragma once

#include <string>

#include "lib/codegen/arch.h"
#include "lib/toolkit/options.h"

namespace warpwatch {

struct ArchRequest {
  Arch arch;
  // The archs that the toolkit can build for, such as "sm_90" and "sm_90a".
  Strings supported;
  bool ptx_only = false;
  // Whether a call that names only other archs is left as it is.
  bool keeps_own = false;
};

struct ArchChoice {
  // What nvcc gets in place of all -arch, -code and -gencode options.
  Strings arguments;
  // Those of the call's own options that asked for code which is now not built.
  Strings replaced;
  // The archs for which the call asks for machine code.
  Strings own;
  bool is_for_other_archs = false;
};

// If the call asks for code for the requested arch, the code that such a GPU would load is built as
// the call asks, and all other code is dropped. If the call asks for nothing else, its options stay
// as they were written. A call that does not cover the arch is built for it anyway, unless the
// request keeps its own.
ArchChoice ChooseArchOptions(const NvccOptions& options, const ArchRequest& request);

// The names in an option's text, such as "compute_70", of archs that are not among `supported`.
// Each arch is named once.
Strings UnsupportedArchsIn(const std::string& text, const Strings& supported);

}  // namespace warpwatch
