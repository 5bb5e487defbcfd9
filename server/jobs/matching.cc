#include "server/jobs/matching.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <set>

#include "lib/codegen/arch.h"
#include "lib/suite/no_build.h"
#include "lib/text/version.h"

namespace warpwatch {
namespace {

std::string ToolkitNeed(const std::string& version) { return "toolkit " + version; }
std::string GlibcNeed(const std::string& version) {
  return fmt::format("glibc {} or later", version);
}
std::string ArchNeed(const std::string& arch) { return "a GPU that runs " + arch; }

std::string LabelNeed(const std::string& key, const std::string& value) {
  return fmt::format("label {}={}", key, value);
}

std::string PlatformNeed(const v1::Platform& platform) {
  return fmt::format("{} on {} with glibc {}", platform.os(), platform.cpu(), platform.glibc());
}

// A part is a toolkit's ptxas, or one of its libraries or host compilers. `version` may be empty.
std::string PartNeed(const std::string& toolkit, const std::string& part,
                     const std::string& version) {
  return fmt::format("{}{}{} for toolkit {}", part, version.empty() ? "" : " ", version, toolkit);
}

Strings Missing(const Strings& offers, Strings needs) {
  std::erase_if(needs, [&](const std::string& need) { return std::ranges::count(offers, need); });
  return needs;
}

struct SlotOffer {
  std::string description;
  Strings offers;
  std::string why_unavailable;
};

std::vector<SlotOffer> BuildSlots(const v1::Worker& worker) {
  if (worker.inventory().build_slots() == 0) return {};
  return {
      {worker.name(), BuildOffers(worker.inventory()), WhyUnavailable(worker, /*gpu_uuid=*/"")}};
}

std::vector<SlotOffer> RunSlots(const v1::Worker& worker) {
  const v1::Inventory& inventory = worker.inventory();
  std::vector<SlotOffer> slots;
  for (const v1::Gpu& gpu : inventory.gpus()) {
    slots.push_back({fmt::format("{} ({}, driver {}, glibc {})", worker.name(), gpu.model(),
                                 inventory.driver().version(), inventory.platform().glibc()),
                     RunOffers(inventory, gpu), WhyUnavailable(worker, gpu.uuid())});
  }
  return slots;
}

}  // namespace

std::string RecipeFeature(std::uint32_t recipe) { return fmt::format("build-{}", recipe); }

Strings BuildOffers(const v1::Inventory& inventory) {
  Strings offers = {PlatformNeed(inventory.platform())};
  for (const std::string& feature : inventory.features()) offers.push_back(FeatureNeed(feature));
  for (const v1::Toolkit& toolkit : inventory.toolkits()) {
    offers.push_back(ToolkitNeed(toolkit.version()));
    offers.push_back(PartNeed(toolkit.version(), "ptxas", toolkit.ptxas_version()));
    for (const v1::HostCompiler& compiler : toolkit.host_compilers()) {
      offers.push_back(PartNeed(toolkit.version(), compiler.name(), /*version=*/""));
    }
    for (const v1::Library& library : toolkit.libraries()) {
      offers.push_back(PartNeed(toolkit.version(), library.name(), library.version()));
    }
  }
  return offers;
}

Strings BuildNeeds(const v1::BuildSpec& spec) {
  Strings needs = {ToolkitNeed(spec.toolkit()), PlatformNeed(spec.platform()),
                   FeatureNeed(RecipeFeature(spec.recipe())),
                   PartNeed(spec.ptxas_toolkit().empty() ? spec.toolkit() : spec.ptxas_toolkit(),
                            "ptxas", spec.ptxas_version()),
                   PartNeed(spec.toolkit(), spec.host_compiler(), /*version=*/"")};
  if (!spec.settings().empty() && spec.recipe() < kRecipeWithSettings)
    needs.push_back(FeatureNeed(RecipeFeature(kRecipeWithSettings)));
  if (IsNoBuild(spec.build()) && spec.recipe() < kRecipeWithNoBuild)
    needs.push_back(FeatureNeed(RecipeFeature(kRecipeWithNoBuild)));
  if (spec.pins_host_compiler()) needs.push_back(FeatureNeed(kHostCompilerFeature));
  if (spec.keeps_own_archs()) needs.push_back(FeatureNeed(kOwnArchsFeature));
  const std::string& library_toolkit =
      spec.library_toolkit().empty() ? spec.toolkit() : spec.library_toolkit();
  if (library_toolkit != spec.toolkit()) needs.push_back(ToolkitNeed(library_toolkit));
  for (const v1::Library& library : spec.libraries())
    needs.push_back(PartNeed(library_toolkit, library.name(), library.version()));
  return needs;
}

Strings CompilerNeeds(const v1::BuildSpec& spec) {
  Strings needs;
  for (const std::string& version :
       {spec.toolkit(), spec.ptxas_toolkit(), spec.library_toolkit()}) {
    if (!version.empty()) needs.push_back(ToolkitNeed(version));
  }
  if (spec.pins_host_compiler())
    needs.push_back(PartNeed(spec.toolkit(), spec.host_compiler(), /*version=*/""));
  return needs;
}

bool IsOfferedEnvironment(const std::string& name, const v1::JobRequest& request) {
  return !name.starts_with('/') && !request.environment_files().contains(name);
}

std::string EnvironmentNeed(const std::string& name) { return "environment " + name; }

Strings DriversOf(const v1::Inventory& inventory) {
  Strings versions = {inventory.driver().version()};
  for (const v1::Driver& driver : inventory.other_drivers()) versions.push_back(driver.version());
  return versions;
}

Strings RunOffers(const v1::Inventory& inventory, const v1::Gpu& gpu) {
  // Every CUDA major version and glibc minor version up to the worker's own is a separate offer.
  // This limit keeps the list short if a worker reports an absurdly high version.
  constexpr int kMaxVersion = 200;
  Strings offers = GpuNeeds(gpu.model(), /*arch=*/"");
  offers.push_back(ModelNeed(gpu.model()));
  // A job that must run on one particular GPU gives its UUID in place of a model.
  offers.push_back(ModelNeed(gpu.uuid()));
  offers.push_back(CpuNeed(inventory.platform().cpu()));
  for (const std::string& arch : CompatibleArchs(gpu.arch())) offers.push_back(ArchNeed(arch));
  for (const std::string& feature : inventory.features()) offers.push_back(FeatureNeed(feature));
  for (const auto& [key, value] : inventory.labels()) offers.push_back(LabelNeed(key, value));
  for (const auto& [name, root] : inventory.environments()) offers.push_back(EnvironmentNeed(name));
  for (const v1::Toolkit& toolkit : inventory.toolkits()) {
    if (!toolkit.host_compilers().empty()) offers.push_back(ToolkitNeed(toolkit.version()));
    for (const v1::HostCompiler& compiler : toolkit.host_compilers())
      offers.push_back(PartNeed(toolkit.version(), compiler.name(), /*version=*/""));
  }
  // Driver 580.65.06 satisfies a need for "580", "580.65" or "580.65.06".
  for (const std::string& driver : DriversOf(inventory)) {
    std::string prefix;
    for (const std::string& part : Split(driver, ".")) {
      prefix += (prefix.empty() ? "" : ".") + part;
      offers.push_back(DriverVersionNeed(prefix));
    }
  }
  const int cuda = std::min(MajorVersion(inventory.driver().cuda_version()), kMaxVersion);
  for (int major = 1; major <= cuda; ++major) offers.push_back(DriverNeed(major));
  const std::vector<int> glibc = VersionNumbers(inventory.platform().glibc());
  for (int minor = 0; glibc.size() > 1 && minor <= std::min(glibc[1], kMaxVersion); ++minor) {
    offers.push_back(GlibcNeed(fmt::format("{}.{}", glibc[0], minor)));
  }
  return offers;
}

Strings SelectorNeeds(const v1::JobRequest& request) {
  Strings needs;
  for (const auto& [key, value] : request.labels()) needs.push_back(LabelNeed(key, value));
  std::ranges::sort(needs);

  if (!request.gpu_uuid().empty()) needs.push_back(ModelNeed(request.gpu_uuid()));
  // The worker must understand version 1 of the run specification.
  needs.push_back(FeatureNeed("run-1"));
  return needs;
}

Strings GpuNeeds(const std::string& words_of_model, const std::string& arch) {
  Strings needs;
  // Whole words, so that "A10" is not an A100.
  for (const std::string& word : Split(Lower(words_of_model), " -_")) {
    needs.push_back(fmt::format("a GPU with \"{}\" in its name", word));
  }
  if (!arch.empty()) needs.push_back(ArchNeed(arch));
  return needs;
}

std::string DriverVersionNeed(const std::string& version) { return "driver " + version; }
std::string FeatureNeed(const std::string& feature) { return "support for " + feature; }
std::string ModelNeed(const std::string& model) { return "GPU " + model; }
std::string CpuNeed(const std::string& cpu) { return "CPU " + cpu; }
std::string DriverNeed(int cuda_major) { return fmt::format("a driver for CUDA {}", cuda_major); }

Strings ProgramNeeds(const v1::BuildResult& build) {
  return build.needed_glibc().empty() ? Strings() : Strings{GlibcNeed(build.needed_glibc())};
}

bool Satisfies(const Strings& offers, const Strings& needs) {
  return Missing(offers, needs).empty();
}

std::string WhyUnavailable(const v1::Worker& worker, const std::string& gpu_uuid) {
  if (!worker.online()) return "is offline";
  if (worker.standing().draining()) return "is drained";
  for (const v1::IdleGpu& idle : worker.standing().idle_gpus()) {
    if (idle.uuid() == gpu_uuid && idle.out_of_service()) return "its GPU is out of service";
  }
  return "";
}

bool IsProgramNeed(const std::string& need) { return need.starts_with("glibc "); }

std::string WhyStuck(const Fleet& fleet, bool is_run, const Strings& needs) {
  // The unmet needs, and the description, of the online slot that has the fewest unmet needs.
  std::optional<Strings> lacking;
  std::string nearest;
  std::string unavailable;
  for (const v1::Worker& worker : fleet) {
    for (const SlotOffer& slot : is_run ? RunSlots(worker) : BuildSlots(worker)) {
      const Strings missing = Missing(slot.offers, needs);
      if (missing.empty()) {
        if (slot.why_unavailable.empty()) return "";
        unavailable =
            fmt::format("worker {} could take it, but {}", worker.name(), slot.why_unavailable);
      } else if (worker.online() && (!lacking || missing.size() < lacking->size())) {
        lacking = missing;
        nearest = slot.description;
      }
    }
  }
  if (!unavailable.empty()) return unavailable;
  if (lacking) {
    // A build's first need is its toolkit. A worker that lacks it lacks all of its parts too.
    if (!is_run && lacking->front() == needs.front()) lacking->resize(1);
    return fmt::format("no online worker has all it needs; the nearest, {}, lacks {}", nearest,
                       fmt::join(*lacking, " and "));
  }
  if (!is_run) return "no worker that builds is online";
  // Features and the CPU type are left out, because they do not tell the user which GPU to add.
  Strings wanted = needs;
  std::erase_if(wanted, [](const std::string& need) {
    return need.starts_with(FeatureNeed("")) || need.starts_with(CpuNeed(""));
  });
  return fmt::format("no online worker has a GPU; it needs {}", fmt::join(wanted, ", "));
}

}  // namespace warpwatch
