#include "worker/build/prepare.h"

#include <utime.h>

#include "lib/blobs/digest.h"
#include "lib/process/process.h"
#include "lib/toolkit/parts.h"
#include "worker/task/retry.h"

namespace warpwatch {
namespace {

// Preserves symbolic links and modification times.
absl::Status CopyFolder(const fs::path& from, const fs::path& to) {
  return OutputOf({{"cp", "-a", "--reflink=auto", "--no-target-directory", from, to}}).status();
}

// Everything that a step can depend on without looking at the toolkit. That includes the arch,
// which is in its environment.
Strings SharedKey(const v1::BuildSpec& spec, const v1::Tree& inputs) {
  const v1::Build& build = spec.build();
  Strings key(build.environment().begin(), build.environment().end());
  key.insert(key.end(), {build.prepare(), Digest(inputs.SerializeAsString()), spec.arch()});
  // The step may configure or compile host code, which then belongs to that compiler.
  if (spec.pins_host_compiler()) key.push_back(spec.host_compiler());
  return key;
}

// Extends SharedKey's result by everything that a step can learn from the toolkit.
Strings ToolchainKey(const v1::BuildSpec& spec, const v1::Inventory& inventory, Strings key) {
  key.insert(key.end(), {spec.toolkit(), spec.ptxas_toolkit(), spec.library_toolkit(),
                         spec.host_compiler(), spec.ptx_only() ? "ptx" : "machine code"});
  // A step that looked for a library must run again once the library has been added.
  for (const v1::Toolkit& toolkit : inventory.toolkits()) {
    if (toolkit.version() == spec.toolkit())
      std::ranges::copy(PartsOf(toolkit), std::back_inserter(key));
  }
  key.insert(key.end(), spec.flags().begin(), spec.flags().end());
  return key;
}

}  // namespace

absl::Status Prepare(const v1::BuildSpec& spec, const v1::Tree& snapshot, const TaskContext& place,
                     const std::function<absl::StatusOr<PrepareReuse>()>& run) {
  const v1::Build& build = spec.build();
  v1::Tree inputs;
  for (const v1::TreeFile& file : snapshot.files()) {
    if (build.prepare_inputs().empty() || IsWithin(file.path(), build.prepare_inputs()))
      *inputs.add_files() = file;
  }
  const auto folder_of = [&](const Strings& key) {
    return place.cache / "prepared" / Digest(ShellJoin(key));
  };
  const Strings shared_key = SharedKey(spec, inputs);
  const fs::path shared = folder_of(shared_key);
  const fs::path own = folder_of(ToolchainKey(spec, place.inventory, shared_key));
  const fs::path source = place.folder / "source";
  const std::stop_token stop = place.attempt.stop_token();
  place.attempt.SetProgress("preparing");
  ASSIGN_OR_RETURN(const Descriptor lock, RetryWhileUnavailable(stop, [&] {
                     return LockFile(shared.string() + ".lock", /*wait=*/false);
                   }));
  for (const fs::path& cached : {own, shared}) {
    // Touching the folder both tests that it exists and marks it as recently used.
    if (utime(cached.c_str(), nullptr) != 0) continue;
    place.attempt.Log("Reusing the cached result of the prepare step.\n");
    return CopyFolder(cached, source);
  }
  RETURN_IF_ERROR(MakeFolder(source));
  RETURN_IF_ERROR(place.blobs.Unpack(inputs, "", source, stop));
  ASSIGN_OR_RETURN(const PrepareReuse reuse, run());
  if (reuse == PrepareReuse::kNone) return absl::OkStatus();
  const fs::path& cached = reuse == PrepareReuse::kAllVariants ? shared : own;
  ASSIGN_OR_RETURN(const ScratchFolder partial, ScratchFolder::In(cached.parent_path()));
  RETURN_IF_ERROR(CopyFolder(source, partial.path()));
  if (rename(partial.path().c_str(), cached.c_str()) != 0) return FileError("make", cached);
  return absl::OkStatus();
}

}  // namespace warpwatch
