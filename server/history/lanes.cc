#include "server/history/lanes.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include "lib/schedule/cron.h"
#include "lib/schedule/dates.h"
#include "lib/suite/no_build.h"
#include "lib/variants/values.h"
#include "server/jobs/catalog.h"

namespace warpwatch {
namespace {

constexpr std::uint32_t kDefaultRounds = 6;
constexpr absl::Duration kWorkerMemory = absl::Hours(7 * 24);
constexpr char kAll[] = "all";

// The lanes of a sweep are the product of its values along each axis.
using LaneValues = std::map<AxisId, std::vector<AxisValue>>;

// A sweep of scripts over environments leaves them their own compilers, unless it names others.
bool KeepsOwnCompilers(const v1::JobRequest& request) {
  return !request.environments().empty() && !NamesCompilers(request) &&
         std::ranges::all_of(request.suite().builds(), IsNoBuild);
}

// Expands "all" and "newest:3" into releases such as "12.6". The base comes first.
Strings ToolkitNames(const v1::Sweep& sweep, const Versions& known) {
  Versions releases;
  for (const std::string& version : known) releases.insert(ShortVersion(version));
  Strings selectors(sweep.request().toolkits().begin(), sweep.request().toolkits().end());
  if (selectors.empty()) selectors = {kAll};
  Strings names = {sweep.base()};
  for (const std::string& selector : selectors) {
    Strings selected = {selector};
    std::size_t count = releases.size();
    if (selector == kAll || RE2::FullMatch(selector, R"(newest:(\d+))", &count))
      selected.assign(std::prev(releases.end(), static_cast<int>(std::min(count, releases.size()))),
                      releases.end());
    for (const std::string& name : selected) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
  }
  return names;
}

// Names are resolved against offline workers too, so that "newest" does not fall back to an older
// toolkit while a worker is down.
std::vector<AxisValue> ToolkitValues(const v1::Sweep& sweep, const Fleet& fleet,
                                     Strings& not_covered) {
  const Versions known = KnownVersions(fleet, Catalog::kToolkits);
  const Versions online = OnlineVersions(fleet, Catalog::kToolkits);
  // Every variant has a toolkit, even one that makes no use of it.
  if (KeepsOwnCompilers(sweep.request()) && !online.empty())
    return {{.setting = WithVersion({}, AxisOf(AxisId::kToolkit), *online.rbegin())}};
  std::vector<AxisValue> values;
  for (const std::string& name : ToolkitNames(sweep, known)) {
    const std::string version =
        name == "newest" && !known.empty() ? *known.rbegin() : NewestMatch(name, known);
    if (online.contains(version)) {
      values.push_back(VersionValue(AxisOf(AxisId::kToolkit), name, version));
    } else {
      not_covered.push_back(fmt::format(
          "toolkit {}: {}", name,
          version.empty() ? "no worker has it" : "every worker that has it is offline"));
    }
  }
  return values;
}

// The versions that the request names along an axis, with "all" expanded into major versions.
Versions SelectedNames(const Axis& axis, const v1::JobRequest& request, const Versions& known) {
  Versions names;
  for (const std::string& selector : RequestedVersions(axis, request)) {
    if (selector != kAll) {
      names.insert(selector);
      continue;
    }
    for (const std::string& version : known) names.insert(std::to_string(MajorVersion(version)));
  }
  return names;
}

void DropUnofferedEnvironments(const v1::JobRequest& request, const Fleet& fleet,
                               std::vector<AxisValue>& values, Strings& not_covered) {
  std::erase_if(values, [&](const AxisValue& value) {
    const std::string& name = value.setting.environment();
    const auto offers_it = [&](const v1::Worker& worker) {
      return worker.online() && worker.inventory().environments().contains(name);
    };
    if (!IsOfferedEnvironment(name, request) || std::ranges::any_of(fleet, offers_it)) return false;
    not_covered.push_back(fmt::format("environment {}: no online worker offers it", name));
    return true;
  });
}

// The values along an axis that is the same for every GPU. No value: the sweep names some and has
// none.
std::optional<std::vector<AxisValue>> BuildValues(const Axis& axis, const v1::Sweep& sweep,
                                                  const Fleet& fleet, Strings& not_covered) {
  std::vector<AxisValue> values;
  if (!axis.has_versions()) {
    values = RequestedValues(axis, sweep.request());
    if (axis.id != AxisId::kEnvironment || values.empty()) {
      if (values.size() == 1) values[0].label.clear();
      return values;
    }
    DropUnofferedEnvironments(sweep.request(), fleet, values, not_covered);
    if (values.empty()) return std::nullopt;
    return values;
  }
  if (axis.id == AxisId::kToolkit) {
    values = ToolkitValues(sweep, fleet, not_covered);
  } else if (RequestedVersions(axis, sweep.request()).empty()) {
    return values;
  } else {
    const Versions online = OnlineVersions(fleet, axis.catalog);
    for (const std::string& name :
         SelectedNames(axis, sweep.request(), KnownVersions(fleet, axis.catalog))) {
      if (NewestMatch(name, online).empty()) {
        not_covered.push_back(
            fmt::format("{}{}: no online worker has it", axis.label_prefix, name));
      } else {
        values.push_back(VersionValue(axis, name, name));
      }
    }
  }
  if (values.empty()) return std::nullopt;
  return values;
}

// The drivers of the workers that have one GPU model.
struct ModelDrivers {
  // Those that the machines have installed, as opposed to forward-compatibility packages.
  Versions installed;
  Versions known;
  Versions online;
  Strings offline_workers;

  void Add(const v1::Worker& worker) {
    const Strings drivers = DriversOf(worker.inventory());
    known.insert(drivers.begin(), drivers.end());
    installed.insert(drivers.front());
    if (worker.online()) {
      online.insert(drivers.begin(), drivers.end());
    } else if (std::ranges::count(offline_workers, worker.name()) == 0) {
      offline_workers.push_back(worker.name());
    }
  }
  const std::string& newest_installed() const { return *installed.rbegin(); }
};

// Keyed by the model's name.
std::map<std::string, ModelDrivers> SelectedModels(const v1::JobRequest& request,
                                                   const Fleet& fleet, Strings& not_covered) {
  std::map<std::string, ModelDrivers> models;
  Strings selectors(request.gpus().begin(), request.gpus().end());
  if (selectors.empty()) selectors = {kAll};
  for (const std::string& selector : selectors) {
    const bool any_model = Lower(selector) == kAll;
    bool found = false;
    for (const v1::Worker& worker : fleet) {
      for (const v1::Gpu& gpu : worker.inventory().gpus()) {
        const Strings offers = RunOffers(worker.inventory(), gpu);
        if (!Satisfies(offers, SelectorNeeds(request))) continue;
        if (!any_model && !Satisfies(offers, GpuNeeds(selector, ""))) continue;
        found = true;
        models[gpu.model()].Add(worker);
      }
    }
    if (found) continue;
    not_covered.push_back(
        any_model
            ? "no worker that the sweep may use has a GPU; with --no-run it would only compile"
            : fmt::format("GPU {}: no worker that the sweep may use has one", selector));
  }
  return models;
}

std::vector<AxisValue> DriverValues(const v1::JobRequest& request, const std::string& model,
                                    const ModelDrivers& drivers, Strings& not_covered) {
  const Axis& axis = AxisOf(AxisId::kDriver);
  if (drivers.online.empty() ||
      (request.drivers().empty() && !drivers.online.contains(drivers.newest_installed()))) {
    not_covered.push_back(fmt::format("{}: {} {} offline", model,
                                      fmt::join(drivers.offline_workers, ", "),
                                      drivers.offline_workers.size() == 1 ? "is" : "are"));
    return {};
  }
  if (request.drivers().empty())
    return {{.setting = WithVersion({}, axis, drivers.newest_installed())}};
  std::vector<AxisValue> values;
  for (const std::string& name : SelectedNames(axis, request, drivers.known)) {
    const std::string version = NewestMatch(name, drivers.online);
    if (version.empty()) {
      not_covered.push_back(fmt::format("driver {} on {}: no online worker has both", name, model));
    } else {
      values.push_back(VersionValue(axis, name, version));
    }
  }
  return values;
}

v1::JobRequest NightRequest(const v1::Sweep& sweep, const LaneValues& lanes) {
  v1::JobRequest request = sweep.request();
  std::vector<v1::Variant> variants(1);
  variants[0].mutable_revision()->set_snapshot(request.snapshot());
  variants[0].set_keeps_own_compilers(KeepsOwnCompilers(request));
  for (const auto& [axis, values] : lanes) Multiply(AxisOf(axis), values, variants);
  std::ranges::stable_sort(variants, OlderVersion(), &v1::Variant::driver);
  request.mutable_variants()->Assign(variants.begin(), variants.end());
  request.clear_toolkits();
  request.clear_drivers();
  request.set_background(true);
  request.set_user("sweep " + sweep.name());
  // Series hold the times of whole runs, which also show a slower driver or machine.
  if (request.rounds() == 0) request.set_rounds(kDefaultRounds);
  request.clear_method();
  for (v1::Benchmark& benchmark : *request.mutable_suite()->mutable_benchmarks())
    benchmark.clear_quick();
  request.set_compare_outputs(true);
  return request;
}

absl::Status ValidateSelector(const Axis& axis, const std::string& selector) {
  if (!VersionNumbers(selector).empty() || selector == kAll) return absl::OkStatus();
  if (axis.id != AxisId::kToolkit)
    return BadInput("\"{}\" is not a {} version, or all", selector, axis.name);
  if (RE2::FullMatch(selector, R"(newest(:[1-9]\d?)?)")) return absl::OkStatus();
  return BadInput("\"{}\" is not a toolkit version, all, newest, or such as newest:3", selector);
}

}  // namespace

absl::Status ValidateSweep(const v1::Sweep& sweep) {
  if (sweep.name().size() > 100 || !RE2::FullMatch(sweep.name(), R"(\PC+)"))
    return BadInput("a sweep needs a name of up to 100 characters");
  RETURN_IF_ERROR(Schedule::Parse(sweep.schedule(), sweep.time_zone()));
  // A suite that is fetched each night may turn out to have builds.
  const bool needs_base = sweep.has_git() || !KeepsOwnCompilers(sweep.request());
  if (needs_base && VersionNumbers(sweep.base()).empty())
    return BadInput("a sweep needs a base toolkit, as in --base 12.4");
  for (const Axis& axis : Axes()) {
    if (!axis.can_be_swept() || !axis.has_versions()) continue;
    for (const std::string& selector : RequestedVersions(axis, sweep.request()))
      RETURN_IF_ERROR(ValidateSelector(axis, selector));
  }
  if (sweep.has_budget_seconds() && !(sweep.budget_seconds() >= 0))
    return BadInput("the budget cannot be negative");
  if (!sweep.request().variants().empty() || !sweep.request().revisions().empty())
    return BadInput("a sweep takes selectors, and no variants or revisions");
  return absl::OkStatus();
}

Fleet Remembered(Fleet fleet, absl::Time now) {
  std::erase_if(fleet, [&](const v1::Worker& worker) {
    return !worker.online() && ToTime(worker.seen_time()) < now - kWorkerMemory;
  });
  return fleet;
}

NightPlan PlanNight(const v1::Sweep& sweep, const Fleet& fleet) {
  NightPlan plan;
  LaneValues lanes;
  for (const Axis& axis : Axes()) {
    if (!axis.can_be_swept() || axis.id == AxisId::kDriver) continue;
    const auto values = BuildValues(axis, sweep, fleet, plan.not_covered);
    if (!values) return plan;
    lanes[axis.id] = *values;
  }
  if (sweep.request().no_run()) {
    plan.requests.push_back(NightRequest(sweep, lanes));
    return plan;
  }
  for (const auto& [model, drivers] : SelectedModels(sweep.request(), fleet, plan.not_covered)) {
    lanes[AxisId::kDriver] = DriverValues(sweep.request(), model, drivers, plan.not_covered);
    if (lanes[AxisId::kDriver].empty()) continue;
    v1::JobRequest& request = plan.requests.emplace_back(NightRequest(sweep, lanes));
    request.clear_gpus();
    request.add_gpus(model);
  }
  return plan;
}

}  // namespace warpwatch
