// Names of GPU architectures: "sm_90", "sm_90a" (architecture-specific) and "sm_100f"
// (family-specific).
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "lib/text/text.h"

namespace warpwatch {

struct Arch {
  int major = 0;
  int minor = 0;
  std::string suffix;

  // Also accepts "90", "9.0" and "sm90".
  static std::optional<Arch> Parse(std::string_view text);
  std::string Name() const { return Name("sm"); }
  // With the prefix "compute", this gives "compute_90a".
  std::string Name(std::string_view prefix) const {
    return fmt::format("{}_{}{}{}", prefix, major, minor, suffix);
  }

  bool operator==(const Arch&) const = default;
};

// The targets whose machine code is binary compatible with a GPU. The GPU can also run PTX for
// older targets, but the driver compiles that, so a timing would say nothing about the toolkit's
// ptxas.
Strings CompatibleArchs(std::string_view gpu_arch);

// Whether two archs share family-specific features, as sm_100 and sm_103 do.
bool InSameFamily(const Arch& a, const Arch& b);

// A linked kernel's static shared memory, as ptxas reports it. From sm_90 on, the size in a linked
// cubin, which cuobjdump prints, includes 1 KiB that the system reserves. This subtracts it.
std::uint32_t WithoutReservedSharedBytes(std::uint32_t linked_bytes, std::string_view arch);

}  // namespace warpwatch
