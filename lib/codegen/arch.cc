#include "lib/codegen/arch.h"

#include <re2/re2.h>

namespace warpwatch {

std::optional<Arch> Arch::Parse(std::string_view text) {
  static const LazyRE2 kArch = {R"((?:sm_?)?([1-9]\d?)\.?(\d)([af]?))"};
  Arch arch;
  if (!RE2::FullMatch(Lower(Trim(text)), *kArch, &arch.major, &arch.minor, &arch.suffix)) {
    return std::nullopt;
  }
  return arch;
}

Strings CompatibleArchs(std::string_view gpu_arch) {
  const std::optional<Arch> gpu = Arch::Parse(gpu_arch);
  if (!gpu) return {};
  Strings archs = {Arch{gpu->major, gpu->minor, "a"}.Name()};
  for (int minor = 0; minor <= gpu->minor; ++minor) {
    archs.push_back(Arch{gpu->major, minor, ""}.Name());
    archs.push_back(Arch{gpu->major, minor, "f"}.Name());
  }
  return archs;
}

bool InSameFamily(const Arch& a, const Arch& b) {
  // sm_101, which CUDA 13 renamed to sm_110, is a family of its own.
  const auto is_sm_101 = [](const Arch& arch) { return arch.major == 10 && arch.minor == 1; };
  return a.major == b.major && is_sm_101(a) == is_sm_101(b);
}

std::uint32_t WithoutReservedSharedBytes(std::uint32_t linked_bytes, std::string_view arch) {
  constexpr std::uint32_t kReserved = 1024;
  const bool has_reserve =
      linked_bytes >= kReserved && Arch::Parse(arch).value_or(Arch()).major >= 9;
  return has_reserve ? linked_bytes - kReserved : linked_bytes;
}

}  // namespace warpwatch
