// Stores the files that a task leaves behind.
#pragma once

#include "lib/rpc/upload.h"
#include "worker/task/retry.h"
#include "worker/task/task_context.h"

namespace warpwatch {

// Returns the digest of their Tree.
inline absl::StatusOr<std::string> StoreArtifact(const FileMap& files, const TaskContext& context) {
  const std::stop_token stop = context.attempt.stop_token();
  ASSIGN_OR_RETURN(const v1::Tree tree, DescribeTree(files));
  return RetryWhileUnavailable(stop, [&] { return UploadTree(context.farm, tree, files, stop); });
}

}  // namespace warpwatch
