#include "server/jobs/builds.h"

#include <fmt/ranges.h>

#include "lib/suite/no_build.h"
#include "lib/toolkit/libraries.h"
#include "server/jobs/catalog.h"

namespace warpwatch {
namespace {

// See BuildSpec.recipe.
constexpr std::uint32_t kRecipe = 5;
constexpr char kNetworkFeature[] = "network";

// One worker's installation of a toolkit.
struct Installation {
  const v1::Worker* worker;
  const v1::Toolkit* toolkit;

  const v1::Platform& platform() const { return worker->inventory().platform(); }

  bool HasFeature(std::string_view feature) const {
    return std::ranges::count(worker->inventory().features(), feature) > 0;
  }

  // The newest recipe that both this server and the worker know.
  std::uint32_t Recipe() const {
    std::uint32_t recipe = kRecipe;
    while (recipe > 1 && !HasFeature(RecipeFeature(recipe))) --recipe;
    return recipe;
  }

  // The same worker's toolkit of that version, or null. An empty version means this toolkit.
  const v1::Toolkit* Sibling(const std::string& version) const {
    if (version.empty()) return toolkit;
    const auto& toolkits = worker->inventory().toolkits();
    const auto found = std::ranges::find(toolkits, version, &v1::Toolkit::version);
    return found == toolkits.end() ? nullptr : &*found;
  }
};

// One way to do a variant's build.
struct Toolchain {
  Installation installation;
  std::string host_compiler;

  // A prepare step goes to a worker that lets it use the network, if there is one.
  bool SuitsPrepareStep(const v1::Build& build) const {
    return !build.prepare().empty() && installation.HasFeature(kNetworkFeature);
  }
  // Equal for toolchains that differ in nothing but the toolkit.
  std::string HostKey() const {
    return host_compiler + installation.platform().SerializeAsString();
  }
};

const v1::Library* FindLibrary(const v1::Toolkit& toolkit, const std::string& name) {
  const auto found = std::ranges::find(toolkit.libraries(), name, &v1::Library::name);
  return found == toolkit.libraries().end() ? nullptr : &*found;
}

// The names of the host compilers that the toolkit accepts and the variant allows, best first.
Strings UsableCompilers(const v1::Toolkit& toolkit, const v1::Variant& variant) {
  Strings names;
  for (const v1::HostCompiler& compiler : toolkit.host_compilers()) {
    if (variant.host_compiler().empty() ||
        VersionCovers(variant.host_compiler(), GccVersion(compiler.name())))
      names.push_back(compiler.name());
  }
  return names;
}

std::string WhyNoCompiler(const Installation& installation, const v1::Variant& variant) {
  const v1::Toolkit& toolkit = *installation.toolkit;
  if (toolkit.host_compilers().empty()) {
    return fmt::format(
        "toolkit {0} accepts none of the host compilers on worker {1}; `warpwatch toolkit add {0}` "
        "adds one",
        toolkit.version(), installation.worker->name());
  }
  Versions accepted;
  for (const v1::HostCompiler& compiler : toolkit.host_compilers())
    accepted.insert(GccVersion(compiler.name()));
  return fmt::format("toolkit {} accepts no GCC {} on worker {}; it accepts {}", toolkit.version(),
                     variant.host_compiler(), installation.worker->name(), ListVersions(accepted));
}

// Empty if the installation can do the build.
std::string WhyUnsupported(const Installation& installation, const v1::Variant& variant,
                           const v1::BuildSpec& spec, const std::string& cpu) {
  const v1::Toolkit& toolkit = *installation.toolkit;
  for (const std::string& other : {spec.ptxas_toolkit(), spec.library_toolkit()}) {
    if (installation.Sibling(other) == nullptr)
      return fmt::format("no worker has both toolkit {} and {}", toolkit.version(), other);
  }
  for (const v1::Toolkit* compiler : {&toolkit, installation.Sibling(spec.ptxas_toolkit())}) {
    if (!UsesToolkit(spec) || std::ranges::count(compiler->archs(), spec.arch()) > 0) continue;
    return fmt::format("toolkit {} cannot build for {}; it has {}", compiler->version(),
                       spec.arch(), fmt::join(compiler->archs(), ", "));
  }
  if (UsableCompilers(toolkit, variant).empty()) return WhyNoCompiler(installation, variant);
  const v1::Toolkit& library_toolkit = *installation.Sibling(spec.library_toolkit());
  for (const std::string& library : spec.build().libraries()) {
    if (FindLibrary(library_toolkit, library) == nullptr)
      return MissingLibraryMessage(library_toolkit.version(), library);
  }
  if (!cpu.empty() && cpu != installation.platform().cpu()) {
    return fmt::format("toolkit {} is on no worker with the GPU's kind of CPU, {}",
                       toolkit.version(), cpu);
  }
  return "";
}

// The part of the specification that does not depend on the worker.
v1::BuildSpec SpecOfVariant(const v1::Build& build, const v1::Variant& variant,
                            const std::string& arch) {
  const v1::Revision& revision = variant.revision();
  const auto revised = std::ranges::find(revision.builds(), build.name(), &v1::Build::name);
  v1::BuildSpec spec;
  spec.set_snapshot(revision.snapshot());
  *spec.mutable_build() = revised == revision.builds().end() ? build : *revised;
  spec.set_toolkit(variant.toolkit());
  *spec.mutable_flags() = variant.flags();
  spec.set_arch(arch);
  spec.set_recipe(kRecipe);
  if (variant.ptxas_toolkit() != variant.toolkit()) spec.set_ptxas_toolkit(variant.ptxas_toolkit());
  if (variant.library_toolkit() != variant.toolkit())
    spec.set_library_toolkit(variant.library_toolkit());
  spec.set_pins_host_compiler(!variant.host_compiler().empty() &&
                              !variant.host_compiler_for_nvcc_only());
  spec.set_ptx_only(variant.ptx_only());
  spec.set_keeps_own_compilers(variant.keeps_own_compilers() && IsNoBuild(spec.build()));
  *spec.mutable_listed_kernels() = variant.listed_kernels();
  *spec.mutable_settings() = variant.settings();
  if (variant.has_reassembly()) *spec.mutable_reassembly() = variant.reassembly();
  return spec;
}

// The toolchains that can build the variant. If there is none, `planned` is left with the reason.
std::vector<Toolchain> FindToolchains(const v1::Variant& variant, const std::string& cpu,
                                      const Fleet& fleet, v1::PlannedBuild& planned) {
  planned.set_unsupported_reason(fmt::format("toolkit {} is on no worker", variant.toolkit()));
  std::vector<Toolchain> toolchains;
  for (const v1::Worker& worker : fleet) {
    for (const v1::Toolkit& toolkit : worker.inventory().toolkits()) {
      if (toolkit.version() != variant.toolkit() || worker.inventory().build_slots() == 0) continue;
      const Installation installation{&worker, &toolkit};
      planned.set_unsupported_reason(WhyUnsupported(installation, variant, planned.spec(), cpu));
      if (!planned.unsupported_reason().empty()) continue;
      for (const std::string& compiler : UsableCompilers(toolkit, variant))
        toolchains.push_back({installation, compiler});
    }
  }
  return toolchains;
}

void UseToolchain(const Toolchain& toolchain, std::uint32_t recipe, v1::PlannedBuild& planned) {
  const Installation& installation = toolchain.installation;
  v1::BuildSpec& spec = *planned.mutable_spec();
  spec.set_recipe(recipe);
  spec.set_ptxas_version(installation.Sibling(spec.ptxas_toolkit())->ptxas_version());
  spec.set_host_compiler(toolchain.host_compiler);
  *spec.mutable_platform() = installation.platform();
  const v1::Toolkit& library_toolkit = *installation.Sibling(spec.library_toolkit());
  for (const std::string& name : spec.build().libraries())
    *spec.add_libraries() = *FindLibrary(library_toolkit, name);
  for (const std::string& name : spec.build().optional_libraries()) {
    if (const v1::Library* library = FindLibrary(library_toolkit, name))
      *spec.add_libraries() = *library;
  }
  for (const std::string& need : BuildNeeds(spec)) planned.add_needs(need);
  if (toolchain.SuitsPrepareStep(spec.build())) planned.add_needs(FeatureNeed(kNetworkFeature));
  planned.clear_unsupported_reason();
}

}  // namespace

std::vector<v1::PlannedBuild> SpecifyBuilds(const v1::Build& build,
                                            const std::vector<v1::Variant>& variants,
                                            const std::string& arch, const std::string& cpu,
                                            const Fleet& fleet) {
  std::vector<v1::PlannedBuild> builds(variants.size());
  std::vector<std::vector<Toolchain>> toolchains(variants.size());
  std::map<std::string, std::set<std::size_t>> variants_by_host;
  for (std::size_t i = 0; i < variants.size(); ++i) {
    builds[i].set_variant(i);
    *builds[i].mutable_spec() = SpecOfVariant(build, variants[i], arch);
    toolchains[i] = FindToolchains(variants[i], cpu, fleet, builds[i]);
    for (const Toolchain& toolchain : toolchains[i])
      variants_by_host[toolchain.HostKey()].insert(i);
  }
  const auto glibc = [](const Toolchain& toolchain) -> const std::string& {
    return toolchain.installation.platform().glibc();
  };
  std::map<std::size_t, Toolchain> chosen;
  // Recipes give different figures for the same code, so all variants get the same one.
  std::uint32_t recipe = kRecipe;
  for (std::size_t i = 0; i < variants.size(); ++i) {
    if (toolchains[i].empty()) continue;
    const bool pinned = builds[i].spec().pins_host_compiler();
    const auto preference = [&](const Toolchain& toolchain) {
      const Installation& installation = toolchain.installation;
      const bool can_take_it = !pinned || installation.HasFeature(kHostCompilerFeature);
      return std::tuple(can_take_it, installation.worker->online(),
                        toolchain.SuitsPrepareStep(build), installation.Recipe(),
                        variants_by_host[toolchain.HostKey()].size());
    };
    // A tie goes to the oldest glibc, whose programs run on the most machines.
    std::ranges::stable_sort(toolchains[i], OlderVersion(), glibc);
    chosen[i] = std::ranges::max(toolchains[i], {}, preference);
    recipe = std::min(recipe, chosen[i].installation.Recipe());
  }
  for (const auto& [i, toolchain] : chosen) UseToolchain(toolchain, recipe, builds[i]);
  return builds;
}

bool HasOutdatedRecipe(const v1::BuildSpec& spec) { return spec.recipe() < kRecipe; }

}  // namespace warpwatch
