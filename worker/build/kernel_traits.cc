#include "worker/build/kernel_traits.h"

#include <re2/re2.h>

#include <set>

#include "lib/compare/obstacles.h"
#include "lib/text/text.h"

namespace warpwatch {
namespace {

// Strings and tables that the compiler made. They never change, and their names mean nothing in
// another build.
const LazyRE2 kCompilerData = {R"(\$str|__unnamed_\d|__cudart_|__const_?\$|__const\.|_ZT[VIS])"};

// Use of the heap outranks the others, since it concerns the whole program.
void SetObstacle(Obstacle obstacle, v1::CatalogKernel& kernel) {
  if (kernel.obstacle() == InfoOf(Obstacle::kDeviceHeap).name) return;
  kernel.set_obstacle(std::string(InfoOf(obstacle).name));
}

// The driver or NVIDIA's device runtime supplies a function that no PTX of the build defines.
void AddExternalCall(std::string_view name, v1::CatalogKernel& kernel) {
  if (name == "vprintf" || name == "__assertfail" || name.starts_with("cudaCG")) return;
  if (name == "malloc" || name == "free" || name == "__nv_aligned_device_malloc") {
    SetObstacle(Obstacle::kDeviceHeap, kernel);
  } else if (name.starts_with("cuda") || name.starts_with("__cuda")) {
    SetObstacle(Obstacle::kChildLaunches, kernel);
  } else if (kernel.obstacle().empty()) {
    SetObstacle(Obstacle::kNoPtx, kernel);
  }
}

void AddTraits(const PtxTraits& traits, v1::CatalogKernel& kernel) {
  if (traits.floating_point) kernel.set_floating_point(true);
  if (traits.free_rounding) kernel.set_free_rounding(true);
  if (traits.depends_on_timing) kernel.set_depends_on_timing(true);
  if (traits.reads_unset_registers) kernel.set_reads_unset_registers(true);
  if (traits.uses_local_memory) kernel.set_uses_local_memory(true);
  if (traits.may_race_within_warp) kernel.set_may_race_within_warp(true);
  // The pointer would lead into the program's own module, whatever build was launched.
  if (traits.calls_through_pointer) SetObstacle(Obstacle::kFunctionPointers, kernel);
  if (traits.writes_surface) SetObstacle(Obstacle::kSurfaces, kernel);
}

void AddParameters(const PtxFunction& function, v1::CatalogKernel& kernel) {
  std::uint64_t offset = 0;
  for (const PtxParameter& parameter : function.parameters) {
    offset = (offset + parameter.alignment - 1) / parameter.alignment * parameter.alignment;
    kernel.add_parameter_offsets(offset);
    kernel.add_parameter_bytes(parameter.bytes);
    offset += parameter.bytes;
  }
}

}  // namespace

LinkedPtx::LinkedPtx(std::vector<const PtxModule*> modules) : modules_(std::move(modules)) {
  for (const PtxModule* module : modules_) {
    for (const auto& [name, variable] : module->variables) {
      if (!variables_.emplace(name, &variable).second || RE2::PartialMatch(name, *kCompilerData))
        continue;
      global_positions_[name] = globals_.size();
      v1::ModuleGlobal& global = globals_.emplace_back();
      global.set_mangled_name(ValidText(name));
      global.set_bytes(variable.bytes);
      global.set_constant(variable.space == PtxVariable::Space::kConstant);
      global.set_managed(variable.space == PtxVariable::Space::kManaged);
    }
  }
}

LinkedPtx::Definition LinkedPtx::Find(std::string_view name, const PtxModule* preferred) const {
  Definition found;
  for (const PtxModule* module : modules_) {
    const auto function = module->functions.find(name);
    if (function != module->functions.end() && (found.module == nullptr || module == preferred))
      found = {module, &function->second};
  }
  return found;
}

void LinkedPtx::AddSymbols(PtxWords symbols, v1::CatalogKernel& kernel) const {
  std::set<std::string_view> seen;
  while (!symbols.empty()) {
    const std::string_view name = symbols.back();
    symbols.pop_back();
    const auto found = variables_.find(name);
    if (found == variables_.end() || !seen.insert(name).second) continue;
    const PtxVariable& variable = *found->second;
    if (variable.space == PtxVariable::Space::kTextureReference)
      SetObstacle(Obstacle::kSurfaces, kernel);
    if (global_positions_.contains(name)) kernel.add_globals(global_positions_.at(name));
    symbols.insert(symbols.end(), variable.refers_to.begin(), variable.refers_to.end());
  }
  std::ranges::sort(*kernel.mutable_globals());
}

bool LinkedPtx::Describe(v1::CatalogKernel& kernel) {
  const Definition entry = Find(kernel.mangled_name(), nullptr);
  if (entry.function == nullptr) return false;
  AddParameters(*entry.function, kernel);
  PtxWords symbols;
  std::set<const PtxFunction*> seen;
  for (std::vector pending = {entry}; !pending.empty();) {
    const auto [module, function] = pending.back();
    pending.pop_back();
    if (!seen.insert(function).second) continue;
    if (!traits_.contains(function)) traits_[function] = TraitsOf(*function);
    const PtxTraits& traits = traits_.at(function);
    AddTraits(traits, kernel);
    symbols.insert(symbols.end(), traits.symbols.begin(), traits.symbols.end());
    for (const std::string_view name : traits.callees) {
      if (const Definition callee = Find(name, module); callee.function != nullptr) {
        pending.push_back(callee);
      } else {
        AddExternalCall(name, kernel);
      }
    }
  }
  AddSymbols(std::move(symbols), kernel);
  return true;
}

}  // namespace warpwatch
