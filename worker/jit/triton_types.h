// Reads the types of a Triton kernel's arrays, which neither its name nor its PTX shows.
#pragma once

#include "lib/text/text.h"

namespace warpwatch {

// As in CompiledKernel.element_types, from the text of the kernel's Triton IR. The result is empty
// if some parameter may become several in PTX, as a tensor descriptor does.
Strings TritonElementTypes(const std::string& ttir);

}  // namespace warpwatch
