// Checks that the binaries that a build made come from the variant's toolkit.
#pragma once

#include <string>
#include <string_view>

#include "lib/files/files.h"
#include "warpwatch/v1/inventory.pb.h"

namespace warpwatch {

// This header makes nvcc write its exact version into each object, in a way that survives linking
// and strip.
inline constexpr char kStampHeader[] = R"(#pragma once
#if defined(__CUDACC__) && !defined(__CUDA_ARCH__)
#define WARPWATCH_TEXT(x) #x
#define WARPWATCH_NUMBER(x) WARPWATCH_TEXT(x)
#ifdef WARPWATCH_SHIM
#define WARPWATCH_ROUTE "shim"
#else
#define WARPWATCH_ROUTE "direct"
#endif
asm(".ident \"warpwatch nvcc " WARPWATCH_NUMBER(__CUDACC_VER_MAJOR__) "." WARPWATCH_NUMBER(__CUDACC_VER_MINOR__)
    "." WARPWATCH_NUMBER(__CUDACC_VER_BUILD__) " " WARPWATCH_ROUTE "\"");
#endif
)";

// A build escapes its toolkit if it uses another nvcc or CUDA runtime. This says how a program,
// library or object shows that, as in "is linked to libcudart.so.13; …", or returns "" if it does
// not. `shim_compiled` says whether the shim compiled anything in the build.
absl::StatusOr<std::string> FindEscape(std::string_view bytes, const v1::Toolkit& toolkit,
                                       bool shim_compiled);

}  // namespace warpwatch
