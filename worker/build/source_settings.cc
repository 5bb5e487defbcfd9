#include "worker/build/source_settings.h"

#include <re2/re2.h>

#include "lib/blobs/digest.h"
#include "lib/patch/setting.h"
#include "lib/patch/source_patch.h"

namespace warpwatch {
namespace {

bool MayHoldKernels(const std::string& path, const v1::BuildSpec& spec) {
  static const LazyRE2 kSourceName = {R"(\.(cu|cuh|[ch](c|h|pp|xx)?|in[cl]|[it]pp|tcc)$)"};
  return RE2::PartialMatch(path, *kSourceName) ||
         std::ranges::any_of(spec.settings(), [&](const v1::KernelSetting& setting) {
           return setting.place().starts_with(path + ":");
         });
}

}  // namespace

absl::Status ApplySettings(const v1::BuildSpec& spec, const v1::Tree& snapshot,
                           const fs::path& source, v1::BuildResult& result) {
  SourceFiles files;
  for (const v1::TreeFile& file : snapshot.files()) {
    const fs::path path = source / file.path();
    // The prepare step may have removed the file, or have put a link in its way.
    if (!MayHoldKernels(file.path(), spec) || !IsFile(path) || RealPath(path) != path) continue;
    ASSIGN_OR_RETURN(std::string text, ReadFile(path));
    if (text.find(kNoPinsMacro) != std::string::npos) result.set_has_pins(true);
    const auto is_mentioned = [&](const v1::KernelSetting& setting) {
      return text.find(IdentifierOf(setting.kernel())) != std::string::npos;
    };
    // A patch is of no use against a file that the prepare step has changed.
    if (std::ranges::any_of(spec.settings(), is_mentioned) && Digest(text) == file.digest())
      files[file.path()] = std::move(text);
  }
  if (spec.settings().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(SourcePatch patch, PatchSource(spec, files));
  for (const auto& [path, text] : patch.files) RETURN_IF_ERROR(WriteFile(source / path, text));
  result.mutable_unpatched()->insert(patch.unpatched.begin(), patch.unpatched.end());
  result.set_patch(std::move(patch.diff));
  return absl::OkStatus();
}

}  // namespace warpwatch
