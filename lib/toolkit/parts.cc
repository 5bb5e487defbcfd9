#include "lib/toolkit/parts.h"

#include <re2/re2.h>

#include <algorithm>
#include <iterator>
#include <vector>

#include "lib/files/files.h"

namespace warpwatch {
namespace {

constexpr const char* kStandardHeaders[] = {"cuda_profiler_api.h", "nvtx3/nvToolsExt.h"};

}  // namespace

std::set<std::string> StandardParts() {
  std::set<std::string> parts = {"cuda", "nvidia-ml"};
  parts.insert(std::begin(kStandardHeaders), std::end(kStandardHeaders));
  return parts;
}

std::set<std::string> PartsOf(const v1::Toolkit& toolkit) {
  std::set<std::string> parts;
  for (const v1::Library& library : toolkit.libraries()) parts.insert(library.name());
  for (const char* header : kStandardHeaders) {
    if (HasHeader(toolkit, header)) parts.insert(header);
  }
  return parts;
}

Strings MissingParts(const std::set<std::string>& parts, const v1::Toolkit& toolkit) {
  Strings missing;
  std::ranges::set_difference(parts, PartsOf(toolkit), std::back_inserter(missing));
  return missing;
}

bool HasMoreParts(const v1::Toolkit& copy, const v1::Toolkit& original) {
  return MissingParts(PartsOf(original), copy).empty() &&
         !MissingParts(PartsOf(copy), original).empty();
}

bool HasHeader(const v1::Toolkit& toolkit, const std::string& header) {
  const fs::path root = toolkit.root();
  std::vector<fs::path> folders = ListFolder(root / "targets");
  folders.insert(folders.end(), {root, root / "extras/CUPTI"});
  return std::ranges::any_of(
      folders, [&](const fs::path& folder) { return IsFile(folder / "include" / header); });
}

std::string FindMissingHeader(const std::string& output) {
  static const LazyRE2 kMissing = {
      R"(error: ((?:cuda_profiler_api|cudaProfiler|nvToolsExt\w*|nvtx3/[\w/]+|cupti\w*|nvperf_\w+|)"
      R"(nvPTXCompiler)\.h(?:pp)?): No such file)"};
  std::string header;
  RE2::PartialMatch(output, *kMissing, &header);
  return header;
}

}  // namespace warpwatch
