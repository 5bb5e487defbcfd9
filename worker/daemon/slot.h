// A slot performs one task at a time. It takes either builds, or the runs of one GPU.
#pragma once

#include "worker/daemon/server_session.h"
#include "worker/task/host_load.h"

namespace warpwatch {

struct Slot {
  const WorkerSettings& settings;
  const Connection& farm;
  ServerSession& session;
  Availability& availability;
  Gpus& gpus;
  HostLoad& load;
  // The parent of the tasks' folders.
  fs::path folder;
  // Empty for a build slot.
  std::optional<v1::Gpu> gpu;
};

// Claims, performs and reports tasks until the worker shuts down. If a stop is requested, the
// current task is released to the queue.
void RunSlot(const Slot& slot, const std::stop_token& stop);

}  // namespace warpwatch
