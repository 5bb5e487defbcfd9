#include "worker/run/pairing.h"

#include <re2/re2.h>

#include <algorithm>
#include <variant>

#include "lib/codegen/kernel_name.h"
#include "lib/compare/origins.h"
#include "lib/compare/outputs.h"

namespace warpwatch {
namespace {

// The ElementType of a C++ type as the demangler writes it, or "". A vector type counts as an array
// of its components, unless it may have padding.
std::string ElementTypeOf(std::string type) {
  static const std::map<std::string, std::string> kTypes = {{"__half", "f16"},
                                                            {"__nv_bfloat16", "bf16"},
                                                            {"float", "f32"},
                                                            {"double", "f64"},
                                                            {"char", "i8"},
                                                            {"signed char", "i8"},
                                                            {"unsigned char", "u8"},
                                                            {"uchar", "u8"},
                                                            {"bool", "u8"},
                                                            {"short", "i16"},
                                                            {"unsigned short", "u16"},
                                                            {"ushort", "u16"},
                                                            {"int", "i32"},
                                                            {"unsigned int", "u32"},
                                                            {"uint", "u32"},
                                                            {"long", "i64"},
                                                            {"long long", "i64"},
                                                            {"longlong", "i64"},
                                                            {"unsigned long", "u64"},
                                                            {"ulong", "u64"},
                                                            {"unsigned long long", "u64"},
                                                            {"ulonglong", "u64"}};
  static const LazyRE2 kComplex = {R"(^(?:\w+::)*complex<(\w+)>$)"};
  static const LazyRE2 kVector = {R"(^([a-z]+|__half|__nv_bfloat16)[1-4](?:_\d+a)?$)"};
  RE2::Replace(&type, *kComplex, "\\1");
  RE2::Replace(&type, *kVector, "\\1");
  return kTypes.contains(type) ? kTypes.at(type) : "";
}

std::vector<ParameterPlan> ParametersOf(const v1::CatalogKernel& kernel) {
  // Captures the type pointed to, and its qualifiers. A pointer to an array counts as one to its
  // elements.
  static const LazyRE2 kPointer = {R"((.*?)((?: const| volatile)*)(?:\*| \(\*\) (?:\[\d+\])+))"};
  const Strings types = ParameterTypes(ReadableName(kernel.mangled_name()));
  std::vector<ParameterPlan> parameters;
  for (int i = 0; i < std::min(kernel.parameter_offsets_size(), kernel.parameter_bytes_size());
       ++i) {
    ParameterPlan& parameter = parameters.emplace_back(
        ParameterPlan{kernel.parameter_offsets(i), kernel.parameter_bytes(i)});
    std::string pointee;
    std::string qualifiers;
    if (std::ssize(types) != kernel.parameter_bytes_size() ||
        !RE2::FullMatch(types[i], *kPointer, &pointee, &qualifiers))
      continue;
    parameter.is_pointer = true;
    parameter.points_to_const = qualifiers.find("const") != std::string::npos;
    parameter.element_type = ElementTypeOf(pointee);
  }
  return parameters;
}

// Triton adds parameters of its own at the end.
void AddElementTypes(const v1::CompiledKernel& kernel, std::vector<ParameterPlan>& parameters) {
  if (kernel.element_types_size() > std::ssize(parameters)) return;
  for (int i = 0; i < kernel.element_types_size(); ++i)
    parameters[i].element_type = kernel.element_types(i);
}

struct CatalogEntry {
  const v1::CatalogModule* module = nullptr;
  const v1::CatalogKernel* kernel = nullptr;
};

// The number of launches of each serialized shape.
using ShapeCounts = std::map<std::string, std::uint64_t>;

// One contestant's kernels, by mangled name.
class ContestantIndex {
 public:
  explicit ContestantIndex(const Contestant& contestant) : contestant_(contestant) {
    for (const v1::CatalogModule& module : contestant.catalog.modules()) {
      auto& entries = module.is_spare() ? spares_ : entries_;
      for (const v1::CatalogKernel& kernel : module.kernels())
        entries[kernel.mangled_name()].push_back({&module, &kernel});
    }
    if (!contestant.has_run) {
      for (const auto& [name, copies] : entries_) {
        by_readable_name_[ReadableName(name)].push_back(name);
        launches_[name];
      }
    }
    for (const KernelSample& launched : contestant.trace.samples) {
      const std::string& name = launched.mangled_name;
      if (!launches_.contains(name)) by_readable_name_[ReadableName(name)].push_back(name);
      launches_[name][launched.sample.shape().SerializeAsString()] += launched.sample.count();
      registers_[name] = launched.sample.registers();
    }
  }

  const Contestant& contestant() const { return contestant_; }
  // A contestant that has not run has an empty entry for each kernel in its catalog.
  const std::map<std::string, ShapeCounts>& launches() const { return launches_; }

  // The launched kernels that have this readable name.
  Strings Named(const std::string& readable) const {
    return by_readable_name_.contains(readable) ? by_readable_name_.at(readable) : Strings();
  }

  // Null if the kernel is unknown.
  const v1::CompiledKernel* Compiled(const std::string& name) const {
    const auto& kernels = contestant_.build->kernels();
    const auto found = std::ranges::find(kernels, name, &v1::CompiledKernel::mangled_name);
    return found == kernels.end() ? nullptr : &*found;
  }

  // The contestant's build of the first variant's specialisation, or null.
  const CatalogEntry* Spare(const std::string& name) const {
    return spares_.contains(name) ? &spares_.at(name).front() : nullptr;
  }

  // The code that a launched kernel ran.
  std::variant<CatalogEntry, Obstacle> Find(const std::string& name) const {
    if (DriverCompiledPtx()) return Obstacle::kNoPtx;
    if (!entries_.contains(name)) {
      const v1::BuildResult& build = *contestant_.build;
      if (build.kernels().empty() && !build.is_no_build()) return Obstacle::kNoPtx;
      const v1::CompiledKernel* compiled = Compiled(name);
      const bool is_own = compiled != nullptr && compiled->origin() != v1::CODE_ORIGIN_ELSEWHERE;
      return is_own ? Obstacle::kNoPtx : Obstacle::kLibrary;
    }
    const std::vector<CatalogEntry>& copies = entries_.at(name);
    const v1::CatalogKernel& kernel = *copies[0].kernel;
    for (const CatalogEntry& copy : copies) {
      if (copy.kernel->code_digest() != kernel.code_digest()) return Obstacle::kSharedName;
    }
    if (!kernel.obstacle().empty()) return ObstacleNamed(kernel.obstacle());
    if (!contestant_.has_run) return copies[0];
    // CUPTI rounds the number of registers up, to at least 16. Any other number is other code's.
    const std::uint32_t traced = registers_.at(name);
    if (traced < kernel.registers() || traced > std::max(kernel.registers() + 7, 16U))
      return Obstacle::kLibrary;
    return copies[0];
  }

 private:
  bool DriverCompiledPtx() const {
    return std::ranges::any_of(contestant_.trace.variables, [](const std::string& variable) {
      return RE2::FullMatch(variable, "CUDA_FORCE_(PTX_)?JIT=[^0].*");
    });
  }

  const Contestant& contestant_;
  std::map<std::string, std::vector<CatalogEntry>> entries_;
  std::map<std::string, std::vector<CatalogEntry>> spares_;
  std::map<std::string, ShapeCounts> launches_;
  std::map<std::string, Strings> by_readable_name_;
  std::map<std::string, std::uint32_t> registers_;
};

// The global of `module` that corresponds to another build's, or null unless exactly one does.
const v1::ModuleGlobal* CounterpartOf(const v1::ModuleGlobal& global,
                                      const v1::CatalogModule& module) {
  std::vector<const v1::ModuleGlobal*> found;
  for (const v1::ModuleGlobal& own : module.globals()) {
    if (own.bytes() != global.bytes() || own.constant() != global.constant()) continue;
    if (own.mangled_name() == global.mangled_name()) return &own;
    if (ReadableName(own.mangled_name()) == ReadableName(global.mangled_name()))
      found.push_back(&own);
  }
  return found.size() == 1 ? found[0] : nullptr;
}

// Collects the builds of one kernel.
class KernelPairing {
 public:
  KernelPairing(const ContestantIndex& host, const CatalogEntry& entry)
      : host_(host), entry_(entry) {
    paired_.plan.name = entry.kernel->mangled_name();
    paired_.plan.parameters = ParametersOf(*entry.kernel);
    if (const v1::CompiledKernel* compiled = host.Compiled(paired_.plan.name))
      AddElementTypes(*compiled, paired_.plan.parameters);
    paired_.plan.skip_idle_repeats = true;
    AddBuild(host.contestant(), entry);
  }

  void Add(const ContestantIndex& other) {
    if (const std::optional<Obstacle> obstacle = TryToAdd(other))
      paired_.obstacles[other.contestant().variant->index()] = *obstacle;
  }

  PairedKernel Finish() && {
    std::vector<BuildPlan>& builds = paired_.plan.builds;
    if (builds.size() < 2) builds.clear();
    // It takes the referees of two sides to accuse either.
    const auto refereed = std::ranges::count_if(
        builds, [](const BuildPlan& build) { return !build.referee.empty(); });
    const bool has_referees = refereed >= 2 && !builds[0].referee.empty();
    for (BuildPlan& build : builds) {
      build.globals.resize(paired_.plan.globals.size());
      if (!has_referees) build.referee.clear();
    }
    return std::move(paired_);
  }

 private:
  std::optional<Obstacle> TryToAdd(const ContestantIndex& other) {
    const Contestant& contestant = other.contestant();
    if (contestant.driver != host_.contestant().driver) return Obstacle::kOtherDriver;
    if (contestant.variant->source_key() != host_.contestant().variant->source_key())
      return Obstacle::kOtherSource;
    std::string name = paired_.plan.name;
    if (!other.launches().contains(name)) {
      const std::string readable = ReadableName(name);
      const Strings namesakes = other.Named(readable);
      // A toolkit's own kernels change their template arguments between versions.
      if (namesakes.empty() && !contestant.has_run) return Obstacle::kNoPtx;
      if (namesakes.empty())
        return IsToolkitKernel(readable) ? Obstacle::kOtherSource : Obstacle::kOtherLaunches;
      if (namesakes.size() > 1 || host_.Named(readable).size() > 1) return Obstacle::kSharedName;
      name = namesakes[0];
    }
    const auto found = other.Find(name);
    if (std::holds_alternative<Obstacle>(found)) return std::get<Obstacle>(found);
    if (AreOtherSpecialisations(host_.Compiled(paired_.plan.name), other.Compiled(name))) {
      const CatalogEntry* spare = other.Spare(name);
      if (spare != nullptr && host_.contestant().variant->index() == 0)
        AddBuild(contestant, *spare);
      return Obstacle::kOtherSpecialisation;
    }
    const ShapeCounts& host_launches = host_.launches().at(paired_.plan.name);
    const ShapeCounts& own_launches = other.launches().at(name);
    for (const auto& [shape, count] : own_launches) {
      if (!host_launches.contains(shape)) return Obstacle::kOtherLaunches;
    }
    if (!AddBuild(contestant, std::get<CatalogEntry>(found))) return Obstacle::kOtherLayout;
    if (contestant.has_run && own_launches != host_launches) return Obstacle::kOtherLaunches;
    return std::nullopt;
  }

  // Returns false if its parameters or globals are not the host's.
  bool AddBuild(const Contestant& contestant, const CatalogEntry& entry) {
    const v1::CatalogKernel& kernel = *entry.kernel;
    if (!std::ranges::equal(kernel.parameter_offsets(), entry_.kernel->parameter_offsets()) ||
        !std::ranges::equal(kernel.parameter_bytes(), entry_.kernel->parameter_bytes()))
      return false;
    BuildPlan build{contestant.variant->index(), SymbolOf(kernel.mangled_name()),
                    entry.module->cubin()};
    for (const std::uint32_t position : kernel.globals()) {
      if (std::cmp_greater_equal(position, entry.module->globals_size())) return false;
      const v1::ModuleGlobal& own = entry.module->globals(static_cast<int>(position));
      const v1::ModuleGlobal* hosts = CounterpartOf(own, *entry_.module);
      if (hosts == nullptr) return false;
      AddGlobal(*hosts, own.mangled_name(), build);
    }
    if (CanBeRefereed(kernel) &&
        contestant.variant->flags_key() == host_.contestant().variant->flags_key())
      build.referee = entry.module->referee();
    paired_.plan.builds.push_back(std::move(build));
    if (kernel.depends_on_timing()) {
      paired_.plan.may_wait = true;
      paired_.plan.skip_idle_repeats = false;
    }
    paired_.floating_point |= kernel.floating_point();
    paired_.uses_local_memory |= kernel.uses_local_memory();
    paired_.code_differs |= kernel.code_digest() != entry_.kernel->code_digest();
    return true;
  }

  void AddGlobal(const v1::ModuleGlobal& hosts, const std::string& own_name, BuildPlan& build) {
    std::vector<GlobalPlan>& globals = paired_.plan.globals;
    const std::size_t position =
        std::ranges::find(globals, hosts.mangled_name(), &GlobalPlan::name) - globals.begin();
    if (position == globals.size()) globals.push_back({hosts.mangled_name(), hosts.constant()});
    build.globals.resize(globals.size());
    build.globals[position] = own_name;
    if (hosts.managed()) paired_.plan.skip_idle_repeats = false;
  }

  const ContestantIndex& host_;
  const CatalogEntry entry_;
  PairedKernel paired_;
};

}  // namespace

std::map<std::string, PairedKernel> PairKernels(const Contestant& host,
                                                std::span<const Contestant* const> others) {
  const ContestantIndex host_index(host);
  std::vector<ContestantIndex> indexes;
  indexes.reserve(others.size());
  for (const Contestant* other : others) indexes.emplace_back(*other);
  std::map<std::string, PairedKernel> kernels;
  bool uses_heap = false;
  for (const auto& [name, launches] : host_index.launches()) {
    const auto found = host_index.Find(name);
    if (const auto* obstacle = std::get_if<Obstacle>(&found)) {
      kernels[name].obstacles[host.variant->index()] = *obstacle;
      uses_heap |= *obstacle == Obstacle::kDeviceHeap;
      continue;
    }
    KernelPairing pairing(host_index, std::get<CatalogEntry>(found));
    for (const ContestantIndex& other : indexes) pairing.Add(other);
    kernels[name] = std::move(pairing).Finish();
  }
  // The heap cannot be saved, and any kernel may write to what another has allocated there.
  for (auto& [name, kernel] : kernels) {
    if (uses_heap) kernel = {.obstacles = {{host.variant->index(), Obstacle::kDeviceHeap}}};
  }
  return kernels;
}

}  // namespace warpwatch
