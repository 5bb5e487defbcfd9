#include "worker/jit/specialisations.h"

#include "lib/codegen/kernel_name.h"

namespace warpwatch {
namespace {

// Best first.
enum class Likeness { kSameAsBefore, kSameInOtherVariant, kUnusedName, kNone };

Likeness LikenessOf(const v1::CompiledKernel& kernel, std::uint32_t variant,
                    const std::map<std::uint32_t, v1::CompiledKernel>& namesakes) {
  if (const auto own = namesakes.find(variant); own != namesakes.end()) {
    const bool is_same = own->second.code_digest() == kernel.code_digest() &&
                         own->second.ptx_digest() == kernel.ptx_digest();
    return is_same ? Likeness::kSameAsBefore : Likeness::kNone;
  }
  for (const auto& [other_variant, other] : namesakes) {
    const bool same_ptx = !kernel.ptx_digest().empty() && kernel.ptx_digest() == other.ptx_digest();
    if (same_ptx || kernel.code_digest() == other.code_digest())
      return Likeness::kSameInOtherVariant;
  }
  return Likeness::kUnusedName;
}

}  // namespace

Strings Specialisations::Name(std::uint32_t variant,
                              const std::vector<v1::CompiledKernel>& kernels) {
  Strings names(kernels.size());
  std::set<std::string> taken;
  for (const Likeness wanted : {Likeness::kSameAsBefore, Likeness::kSameInOtherVariant,
                                Likeness::kUnusedName, Likeness::kNone}) {
    for (std::size_t i = 0; i < kernels.size(); ++i) {
      const std::string& symbol = kernels[i].mangled_name();
      std::vector<Namesakes>& numbered = named_[symbol];
      if (wanted == Likeness::kNone && names[i].empty()) numbered.emplace_back();
      for (std::size_t n = 0; n < numbered.size() && names[i].empty(); ++n) {
        const std::string name = SpecialisationName(symbol, n + 1);
        const bool fits =
            numbered[n].empty() ||
            (wanted != Likeness::kNone && LikenessOf(kernels[i], variant, numbered[n]) == wanted);
        if (!fits || !taken.insert(name).second) continue;
        numbered[n].emplace(variant, kernels[i]);
        names[i] = name;
      }
    }
  }
  return names;
}

}  // namespace warpwatch
