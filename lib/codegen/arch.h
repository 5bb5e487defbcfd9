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
  std::string Name() const { return fmt::format("sm_{}{}{}", major, minor, suffix); }
};

// The targets whose machine code is binary compatible with a GPU. The GPU can also run PTX for
// older targets, but the driver compiles that, so a timing would say nothing about the toolkit's
// ptxas.
Strings CompatibleArchs(std::string_view gpu_arch);

// A linked kernel's static shared memory, as ptxas reports it. From sm_90 on, the linked size
// includes 1 KiB that the system reserves, which this subtracts.
std::uint32_t WithoutReservedSharedBytes(std::uint32_t linked_bytes, std::string_view arch);

}  // namespace warpwatch
