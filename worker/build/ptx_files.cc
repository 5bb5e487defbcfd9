#include "worker/build/ptx_files.h"

#include <re2/re2.h>

#include <utility>
#include <vector>

#include "lib/blobs/digest.h"

namespace warpwatch {
namespace {

// Captures the name in a line such as ".visible .entry NAME(".
const LazyRE2 kPtxEntry = {R"((?m)^[ \t]*(?:\.\w+\s+)*\.entry\s+([\w$]+))", RE2::Latin1};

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

absl::StatusOr<std::set<std::string>> KernelsInPtx(const RecordedCalls& calls) {
  std::set<std::string> names;
  for (const RecordedCall& call : calls) {
    for (const fs::path& file : call.DeviceCodeFiles()) {
      if (file.extension() != ".ptx") continue;
      ASSIGN_OR_RETURN(const std::string ptx, ReadFile(file));
      re2::StringPiece rest(ptx);
      for (std::string name; RE2::FindAndConsume(&rest, *kPtxEntry, &name);) names.insert(name);
    }
  }
  return names;
}

}  // namespace warpwatch
