#include "worker/build/prepare.h"

#include <utime.h>

#include "lib/blobs/digest.h"
#include "lib/process/process.h"
#include "worker/task/retry.h"

namespace warpwatch {
namespace {

// Preserves symbolic links and modification times.
absl::Status CopyFolder(const fs::path& from, const fs::path& to) {
  return OutputOf({{"cp", "-a", "--reflink=auto", "--no-target-directory", from, to}}).status();
}

}  // namespace

absl::Status Prepare(const v1::BuildSpec& spec, const v1::Tree& snapshot, const TaskContext& place,
                     const std::function<absl::StatusOr<bool>()>& run) {
  const v1::Build& build = spec.build();
  v1::Tree inputs;
  for (const v1::TreeFile& file : snapshot.files()) {
    if (build.prepare_inputs().empty() || IsWithin(file.path(), build.prepare_inputs()))
      *inputs.add_files() = file;
  }
  Strings key(build.environment().begin(), build.environment().end());
  key.insert(key.end(), {build.prepare(), Digest(inputs.SerializeAsString())});
  // The step may configure or compile host code, which then belongs to that compiler.
  if (spec.pins_host_compiler()) key.push_back(spec.host_compiler());
  const fs::path cached = place.cache / "prepared" / Digest(ShellJoin(key));
  const fs::path source = place.folder / "source";
  const std::stop_token stop = place.attempt.stop_token();
  place.attempt.SetProgress("preparing");
  ASSIGN_OR_RETURN(const Descriptor lock, RetryWhileUnavailable(stop, [&] {
                     return LockFile(cached.string() + ".lock", /*wait=*/false);
                   }));
  // Touching the folder both tests that it exists and marks it as recently used.
  if (utime(cached.c_str(), nullptr) == 0) {
    place.attempt.Log("Reusing the cached result of the prepare step.\n");
    return CopyFolder(cached, source);
  }
  RETURN_IF_ERROR(MakeFolder(source));
  RETURN_IF_ERROR(place.blobs.Unpack(inputs, "", source, stop));
  ASSIGN_OR_RETURN(const bool may_cache, run());
  if (!may_cache) return absl::OkStatus();
  ASSIGN_OR_RETURN(const ScratchFolder partial, ScratchFolder::In(cached.parent_path()));
  RETURN_IF_ERROR(CopyFolder(source, partial.path()));
  if (rename(partial.path().c_str(), cached.c_str()) != 0) return FileError("make", cached);
  return absl::OkStatus();
}

}  // namespace warpwatch
