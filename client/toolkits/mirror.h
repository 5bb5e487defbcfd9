// A source of NVIDIA's redistributable archives: NVIDIA's site, a mirror of it, or a folder.
#pragma once

#include <string>

#include "lib/files/files.h"

namespace warpwatch {

inline constexpr char kNvidiaArchives[] =
    "https://developer.download.nvidia.com/compute/cuda/redist";

class Mirror {
 public:
  // `location` is a URL or a folder.
  explicit Mirror(std::string location) : location_(std::move(location)) {}

  const std::string& location() const { return location_; }

  // Returns text, such as an HTML listing, that contains the names of the top-level files.
  absl::StatusOr<std::string> Index() const;

  // `path` is relative to the mirror. A folder may instead hold the file directly at its top level.
  absl::Status Fetch(const std::string& path, const ByteSink& sink) const;
  absl::StatusOr<std::string> Fetch(const std::string& path) const;

 private:
  bool IsUrl() const { return location_.find("://") != std::string::npos; }

  std::string location_;
};

}  // namespace warpwatch
