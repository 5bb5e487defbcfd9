// Finds the GPU code in objects, archives, libraries and programs, of any operating system.
#pragma once

#include <functional>
#include <string_view>

#include "lib/status/status.h"

namespace warpwatch {

enum class ImageKind { kPtx = 1, kCubin = 2 };

// Whether the bytes start like a cubin, a fat binary, or a host file that can contain either.
bool IsBinaryFile(std::string_view bytes);

// Calls `visit` with each PTX or cubin image, decompressed. A plain cubin is its own only image.
// Returns an error if an image is damaged.
absl::Status VisitImages(std::string_view bytes,
                         const std::function<absl::Status(ImageKind, std::string_view)>& visit);

}  // namespace warpwatch
