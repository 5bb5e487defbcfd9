#include "lib/report/workers.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

namespace warpwatch {
namespace {

template <class Range>
std::string JoinedOrNone(const Range& items) {
  return std::empty(items) ? "none" : fmt::to_string(fmt::join(items, ", "));
}

}  // namespace

std::string StateWords(const v1::Worker& worker) {
  const std::uint32_t tasks = worker.running_tasks();
  if (!worker.online()) return "offline";
  if (worker.standing().draining()) return tasks == 0 ? "drained" : "draining";
  const auto failed_gpus =
      std::ranges::count_if(worker.standing().idle_gpus(), &v1::IdleGpu::out_of_service);
  if (tasks == 0 && failed_gpus > 0 && failed_gpus == worker.inventory().gpus_size())
    return "out of service";
  return tasks == 0 ? "idle" : Count(tasks, "task");
}

std::string GpusOf(const v1::Inventory& inventory) {
  std::map<std::string, int> counts;
  for (const v1::Gpu& gpu : inventory.gpus()) ++counts[gpu.model()];
  Strings parts;
  for (const auto& [model, count] : counts)
    parts.push_back(count > 1 ? fmt::format("{} × {}", count, model) : model);
  return JoinedOrNone(parts);
}

Strings ProblemsOf(const v1::Worker& worker) {
  Strings problems;
  for (const v1::IdleGpu& idle : worker.standing().idle_gpus()) {
    if (idle.out_of_service())
      problems.push_back(
          fmt::format("{} is out of service: {}; `warpwatch worker resume {}` puts it back",
                      idle.uuid(), idle.reason(), ShellJoin({worker.name()})));
  }
  if (!worker.standing().installation_error().empty())
    problems.push_back("an installation failed: " + worker.standing().installation_error());
  problems.insert(problems.end(), worker.inventory().problems().begin(),
                  worker.inventory().problems().end());
  return problems;
}

Strings FactsOf(const v1::Worker& worker) {
  const v1::Inventory& inventory = worker.inventory();
  Strings versions;
  for (const v1::Toolkit& toolkit : inventory.toolkits()) versions.push_back(toolkit.version());
  Strings facts = {"toolkits: " + JoinedOrNone(versions) +
                   (worker.installing() ? ", and more to install" : "")};
  Strings drivers;
  for (const v1::Driver& driver : inventory.other_drivers()) drivers.push_back(driver.version());
  if (!drivers.empty()) facts.push_back("other drivers: " + JoinedOrNone(drivers));
  std::set<std::string> labels;
  for (const auto& [key, value] : inventory.labels())
    labels.insert(fmt::format("{}={}", key, value));
  if (!labels.empty()) facts.push_back("labels: " + JoinedOrNone(labels));
  if (worker.standing().has_disk()) {
    const v1::DiskUse& disk = worker.standing().disk();
    facts.push_back(
        fmt::format("disk: {} of cache, {} of toolkits, {} free", FormatBytes(disk.cache_bytes()),
                    FormatBytes(disk.installed_bytes()), FormatBytes(disk.free_bytes())));
  }
  for (const v1::IdleGpu& idle : worker.standing().idle_gpus()) {
    if (!idle.out_of_service())
      facts.push_back(fmt::format("{} is {}", idle.uuid(), idle.reason()));
  }
  return facts;
}

}  // namespace warpwatch
