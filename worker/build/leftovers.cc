#include "worker/build/leftovers.h"

#include <re2/re2.h>
#include <sys/stat.h>
#include <utime.h>

#include <algorithm>

#include "lib/blobs/tree.h"
#include "worker/build/outputs.h"

namespace warpwatch {
namespace {

// The modification time, in 2001, that marks a binary as left over from an earlier build.
constexpr time_t kOutdatedTime = 1'000'000'000;
// PTX can be the source of another binary, so it is dated a little later.
constexpr time_t kOutdatedPtxTime = kOutdatedTime + 1;

bool HoldsSources(const std::string& output, const v1::Tree& snapshot) {
  static const LazyRE2 kSource = {
      R"(\.(cu|cuh|ptx|c|cc|cpp|cxx|h|hh|hpp|inl|py|sh)$|(^|/)([Mm]akefile|CMakeLists\.txt)$)"};
  const auto has = [&](const char* name) {
    return std::ranges::count(snapshot.files(), output + "/" + name, &v1::TreeFile::path) > 0;
  };
  // The sources in a separate build folder of CMake or Meson are generated.
  const bool is_configured = has("CMakeCache.txt") || has("meson-private/coredata.dat");
  if (is_configured && !has("CMakeLists.txt")) return false;
  const Strings roots = {output};
  return std::ranges::any_of(snapshot.files(), [&](const v1::TreeFile& file) {
    return IsWithin(file.path(), roots) && RE2::PartialMatch(file.path(), *kSource);
  });
}

}  // namespace

Strings LeftOverOutputs(const v1::Build& build, const v1::Tree& snapshot) {
  Strings left_over;
  for (const std::string& output : build.outputs()) {
    if (!HoldsSources(output, snapshot)) left_over.push_back(output);
  }
  return left_over;
}

absl::Status OutdateIfBinary(const fs::path& path) {
  if (!IsBinary(path)) return absl::OkStatus();
  const time_t time = path.extension() == ".ptx" ? kOutdatedPtxTime : kOutdatedTime;
  const utimbuf times{time, time};
  if (utime(path.c_str(), &times) != 0) return FileError("change", path);
  return absl::OkStatus();
}

bool IsOutdated(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 &&
         (status.st_mtime == kOutdatedTime || status.st_mtime == kOutdatedPtxTime);
}

}  // namespace warpwatch
