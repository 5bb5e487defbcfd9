#include "worker/build/ptx_files.h"

#include <re2/re2.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "lib/blobs/digest.h"

namespace warpwatch {
namespace {

// Captures the name in a line such as ".visible .entry NAME(".
const LazyRE2 kPtxEntry = {R"((?m)^[ \t]*(?:\.\w+\s+)*\.entry\s+([\w$]+))", RE2::Latin1};
// Captures the name in "__cudaRegisterEntry(handle, (function), NAME, (-1));".
const LazyRE2 kRegistration = {R"(__cudaRegisterEntry\([^;]*, ([\w$]+), \(?-?\d+\)?\);)",
                               RE2::Latin1};

}  // namespace

absl::StatusOr<Strings> FindUnassembledPtx(const RecordedCalls& calls, const FileMap& outputs) {
  // Each candidate has its path relative to the snapshot, and its path on the worker.
  std::vector<std::pair<std::string, fs::path>> candidates;
  std::vector<fs::path> assembled;
  for (const RecordedCall& call : calls) {
    for (const fs::path& file : ListFolder(call.folder)) {
      if (file.extension() != ".ptx") continue;
      if (call.device_extension == ".ptx") {
        candidates.emplace_back("../calls" / call.folder.filename() / file.filename(), file);
      } else {
        assembled.push_back(file);
      }
    }
  }
  for (const auto& [name, file] : outputs) {
    if (name.ends_with(".ptx")) candidates.emplace_back("./" + name, file);
  }
  if (candidates.empty()) return Strings();

  std::set<std::string> digests;
  for (const fs::path& file : assembled) {
    ASSIGN_OR_RETURN(std::string digest, DigestOfFile(file));
    digests.insert(std::move(digest));
  }
  Strings paths;
  for (const auto& [path, file] : candidates) {
    ASSIGN_OR_RETURN(const std::string ptx, ReadFile(file));
    if (RE2::PartialMatch(ptx, *kPtxEntry) && digests.insert(Digest(ptx)).second)
      paths.push_back(path);
  }
  return paths;
}

absl::StatusOr<std::set<std::string>> KernelsInPtxOrIr(const RecordedCalls& calls) {
  std::set<std::string> names;
  const auto add_names = [&](const fs::path& file, const RE2& pattern) {
    ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
    re2::StringPiece rest(text);
    for (std::string name; RE2::FindAndConsume(&rest, pattern, &name);) names.insert(name);
    return absl::OkStatus();
  };
  for (const RecordedCall& call : calls) {
    for (const fs::path& file : call.DeviceCodeFiles()) {
      if (file.extension() == ".ptx") RETURN_IF_ERROR(add_names(file, *kPtxEntry));
    }
    // LTO IR has no public format, so its kernels are read from the host code that registers them.
    const std::vector<fs::path> files = ListFolder(call.folder);
    if (std::ranges::none_of(files,
                             [](const fs::path& file) { return file.extension() == ".ltoir"; }))
      continue;
    for (const fs::path& file : files) {
      if (file.string().ends_with(".stub.c")) RETURN_IF_ERROR(add_names(file, *kRegistration));
    }
  }
  return names;
}

}  // namespace warpwatch
