// What a bundle is about.
#pragma once

#include <array>
#include <string>

#include "warpwatch/v1/investigation_service.pb.h"

namespace warpwatch {

struct BundleSide {
  // "base" or "candidate".
  std::string name;
  const v1::InquirySide* inputs;
  const v1::Side* outcome;
  // Empty if this side's build does not have the kernel.
  std::string mangled_name;
  // The source's folder in the bundle; empty if the source is left out.
  std::string source;
  // Whether the bundle has the PTX module that holds the kernel.
  bool has_module = false;
};

struct BundleSubject {
  const v1::Inquiry& inquiry;
  v1::Explanation explanation;
  std::array<BundleSide, 2> sides;

  bool has_source() const { return !sides[0].source.empty(); }
};

}  // namespace warpwatch
