#include "worker/build/prepare.h"

#include <utime.h>

#include "lib/blobs/digest.h"
#include "lib/process/process.h"
#include "worker/task/retry.h"

namespace warpwatch {
namespace {

// With links and times as they are.
absl::Status CopyFolder(const fs::path& from, const fs::path& to) {
  return OutputOf({{"cp", "-a", "--reflink=auto", "--no-target-directory", from, to}}).status();
}

}  // namespace

absl::Status Prepare(const v1::Build& build, const v1::Tree& snapshot, const TaskContext& place,
                     const std::function<absl::StatusOr<bool>()>& run) {
  v1::Tree inputs;
  for (const v1::TreeFile& file : snapshot.files()) {
    if (build.prepare_inputs().empty() || IsWithin(file.path(), build.prepare_inputs()))
      *inputs.add_files() = file;
  }
  Strings key(build.environment().begin(), build.environment().end());
  key.insert(key.end(), {build.prepare(), Digest(inputs.SerializeAsString())});
  const fs::path kept = place.cache / "prepared" / Digest(ShellJoin(key));
  const fs::path source = place.folder / "source";
  const std::stop_token stop = place.attempt.stop_token();
  place.attempt.SetProgress("preparing");
  ASSIGN_OR_RETURN(const Descriptor lock, RetryWhileUnavailable(stop, [&] {
                     return LockFile(kept.string() + ".lock", false);
                   }));
  if (utime(kept.c_str(), nullptr) == 0) {
    place.attempt.Log("What the prepare step left before is used again.\n");
    return CopyFolder(kept, source);
  }
  RETURN_IF_ERROR(MakeFolder(source));
  RETURN_IF_ERROR(place.blobs.Unpack(inputs, "", source, stop));
  ASSIGN_OR_RETURN(const bool may_keep, run());
  if (!may_keep) return absl::OkStatus();
  ASSIGN_OR_RETURN(const ScratchFolder partial, ScratchFolder::In(kept.parent_path()));
  RETURN_IF_ERROR(CopyFolder(source, partial.path()));
  return rename(partial.path().c_str(), kept.c_str()) == 0 ? absl::OkStatus()
                                                           : FileError("make", kept);
}

}  // namespace warpwatch
