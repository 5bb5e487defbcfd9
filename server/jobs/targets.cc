#include "server/jobs/targets.h"

#include <fmt/ranges.h>

#include <algorithm>

#include <map>
#include <optional>
#include <set>
#include "lib/codegen/arch.h"
#include "lib/text/version.h"

namespace warpwatch {
namespace {

constexpr char kDefaultArch[] = "sm_90";

// The fleet's GPUs of one model.
struct Model {
  // `target` and `offers` describe the best of those GPUs: an online one, with the newest driver.
  Target target;
  Strings offers;
  int online_gpus = 0;
  int gpus = 0;
  std::vector<Strings> driver_sets;
  std::set<Strings> all_offers;
  // The request's drivers that a worker with this model has.
  std::set<std::string> drivers;
};

// Keeps the sets distinct, with those of online workers first.
void AddDriverSet(const Strings& drivers, bool online, std::vector<Strings>& sets) {
  if (online) std::erase(sets, drivers);
  if (std::ranges::count(sets, drivers) == 0)
    sets.insert(online ? sets.begin() : sets.end(), drivers);
}

// The models on workers that the request's labels and driver allow, commonest first.
std::vector<Model> ModelsOf(const v1::JobRequest& request, const Fleet& fleet) {
  std::map<std::string, Model> by_name;
  const Strings selector = SelectorNeeds(request);
  for (const v1::Worker& worker : fleet) {
    const v1::Inventory& inventory = worker.inventory();
    for (const v1::Gpu& gpu : inventory.gpus()) {
      Strings offers = RunOffers(inventory, gpu);
      const auto has = [&](const std::string& driver) {
        return Satisfies(offers, {DriverVersionNeed(driver)});
      };
      if (!Satisfies(offers, selector) ||
          (!request.drivers().empty() && std::ranges::none_of(request.drivers(), has)))
        continue;
      Model& model = by_name[gpu.model()];
      std::ranges::copy_if(request.drivers(), std::inserter(model.drivers, model.drivers.end()),
                           has);
      model.all_offers.insert(offers);
      AddDriverSet(DriversOf(inventory), worker.online(), model.driver_sets);
      const int cuda = MajorVersion(inventory.driver().cuda_version());
      if (std::pair(worker.online(), cuda) >
          std::pair(model.online_gpus > 0, model.target.newest_cuda_major)) {
        model.target = {.arch = gpu.arch(),
                        .timed = true,
                        .gpu = gpu.model(),
                        .needs = {ModelNeed(gpu.model())},
                        .cpu = inventory.platform().cpu(),
                        .newest_cuda_major = cuda};
        model.offers = std::move(offers);
      }
      ++model.gpus;
      if (worker.online()) ++model.online_gpus;
    }
  }
  std::vector<Model> models;
  for (auto& [name, model] : by_name) {
    model.target.driver_sets = model.driver_sets;
    model.target.offers = model.all_offers;
    if (model.target.timed) models.push_back(std::move(model));
  }
  std::ranges::stable_sort(models, std::greater(), [](const Model& model) {
    return std::tuple(model.drivers.size(), model.online_gpus, model.gpus);
  });
  return models;
}

// The models that have all of `words` in their name and can run `arch`. Either may be empty.
std::vector<Target> MatchingTargets(const std::vector<Model>& models, const std::string& words,
                                    const std::string& arch) {
  // A model's exact name selects only that model: "NVIDIA H100" is not "NVIDIA H100 PCIe".
  const bool exact =
      std::ranges::any_of(models, [&](const Model& model) { return model.target.gpu == words; });
  std::vector<Target> targets;
  for (const Model& model : models) {
    if (!Satisfies(model.offers, GpuNeeds(words, arch)) || (exact && model.target.gpu != words))
      continue;
    targets.push_back(model.target);
    if (!arch.empty()) targets.back().arch = arch;
  }
  return targets;
}

// A GPU that the fleet lacks today: the run waits for it.
Target TargetForAbsentGpu(const std::string& words, const std::string& arch) {
  return {.arch = arch, .timed = true, .gpu = words, .needs = GpuNeeds(words, arch)};
}

absl::StatusOr<Strings> ArchsOf(const v1::JobRequest& request) {
  Strings archs;
  for (const std::string& text : request.archs()) {
    const std::optional<Arch> arch = Arch::Parse(text);
    if (Lower(text) == "own") return BadInput("--arch own is for submit, and stands alone");
    if (!arch) return BadInput("\"{}\" is not an arch; write it like sm_90", text);
    archs.push_back(arch->Name());
  }
  return archs.empty() ? Strings{""} : archs;
}

class TargetChooser {
 public:
  TargetChooser(const v1::JobRequest& request, const Fleet& fleet, Strings& notes)
      : request_(request), models_(ModelsOf(request, fleet)), notes_(notes) {}

  // `arch` is empty if the request names none.
  std::vector<Target> ForArch(const std::string& arch) {
    if (!request_.gpus().empty()) return ForNamedGpus(arch);
    std::vector<Target> fitting = MatchingTargets(models_, /*words=*/"", arch);
    if (fitting.size() > 1 && !request_.no_run()) {
      notes_.push_back(
          fmt::format("Running on {}; --gpu chooses another model, or all.", fitting.front().gpu));
    }
    if (!fitting.empty()) return {fitting.front()};
    const bool selective = !request_.labels().empty() || !request_.drivers().empty();
    if (request_.no_run() || selective || !request_.compile_only_without_gpu()) {
      return {TargetForAbsentGpu(/*words=*/"", OrDefault(arch))};
    }
    notes_.push_back(
        models_.empty()
            ? "No GPU was found, so this compares compile-only: nothing is timed."
            : fmt::format("No GPU here runs {}, so it is compared compile-only.", arch));
    return {Target{OrDefault(arch)}};
  }

 private:
  std::vector<Target> ForNamedGpus(const std::string& arch) {
    std::vector<Target> targets;
    for (const std::string& name : request_.gpus()) {
      const std::string words = Lower(name) == "all" ? "" : name;
      std::ranges::move(MatchingTargets(models_, words, arch), std::back_inserter(targets));
      if (MatchingTargets(models_, words, /*arch=*/"").empty())
        targets.push_back(TargetForAbsentGpu(words, OrDefault(arch)));
    }
    if (!targets.empty()) return targets;
    if (!request_.no_run()) {
      notes_.push_back(
          fmt::format("None of the chosen GPUs runs {}, so it is compared compile-only.", arch));
    }
    return {Target{arch}};
  }

  std::string OrDefault(const std::string& arch) {
    if (!arch.empty()) return arch;
    notes_.push_back(fmt::format("Building for {}; --arch chooses another.", kDefaultArch));
    return kDefaultArch;
  }

  const v1::JobRequest& request_;
  std::vector<Model> models_;
  Strings& notes_;
};

}  // namespace

absl::StatusOr<std::vector<Target>> ChooseTargets(const v1::JobRequest& request, const Fleet& fleet,
                                                  Strings& notes) {
  ASSIGN_OR_RETURN(const Strings archs, ArchsOf(request));
  TargetChooser chooser(request, fleet, notes);
  std::vector<Target> targets;
  for (const std::string& arch : archs) {
    for (Target target : chooser.ForArch(arch)) {
      if (request.no_run() && arch.empty() && !target.cpu.empty()) {
        notes.push_back(fmt::format("Building for {}, the arch of {}.", target.arch, target.gpu));
      }
      if (request.no_run()) target = Target{target.arch};
      const auto same = [&](const Target& other) {
        return other.arch == target.arch && other.gpu == target.gpu;
      };
      if (std::ranges::none_of(targets, same)) targets.push_back(target);
    }
  }
  for (const std::string& name : request.gpus()) {
    const auto serves = [&](const Target& target) {
      return Satisfies(GpuNeeds(target.gpu, /*arch=*/""), GpuNeeds(name, /*arch=*/""));
    };
    if (!request.no_run() && Lower(name) != "all" && std::ranges::none_of(targets, serves)) {
      return BadInput("the {} runs none of {}; leave out --arch to build for its own", name,
                      fmt::join(archs, ", "));
    }
  }
  return targets;
}

}  // namespace warpwatch
