// The resources that the worker gives to a build or a run.
#pragma once

#include "warpwatch/v1/inventory.pb.h"
#include "worker/task/attempt.h"
#include "worker/task/blob_cache.h"
#include "worker/task/host_load.h"
#include "worker/task/sandbox.h"

namespace warpwatch {

struct TaskContext {
  const Connection& farm;
  const BlobCache& blobs;
  const v1::Inventory& inventory;
  HostLoad& load;
  Attempt& attempt;
  // The worker's cache folder, which outlives tasks.
  fs::path cache;
  // The task's own folder. It starts empty and is removed when the task ends.
  fs::path folder;
  // A folder beside `folder`, for files that the task's commands can read but not change.
  fs::path inputs;
  const Sandbox& sandbox;
};

}  // namespace warpwatch
