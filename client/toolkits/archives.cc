#include "client/toolkits/archives.h"

#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>
#include <re2/re2.h>

#include <fmt/ranges.h>
#include <set>
#include "client/console/console.h"
#include "client/toolkits/unpack.h"
#include "lib/blobs/digest.h"
#include "lib/text/version.h"
#include "lib/toolkit/probe.h"

namespace warpwatch {
namespace {

using Json = google::protobuf::Value;

// The release's manifest is saved in the toolkit, so that libraries added later come from the same
// release.
constexpr char kReleaseFile[] = "redistrib.json";

const Json& JsonField(const Json& object, std::string_view key) {
  const auto& members = object.struct_value().fields();
  const auto member = members.find(std::string(key));
  return member == members.end() ? Json::default_instance() : member->second;
}

absl::StatusOr<Json> ParseRelease(const std::string& text, const std::string& name) {
  Json release;
  const auto status = google::protobuf::util::JsonStringToMessage(text, &release);
  if (status.ok()) return release;
  return Failure("{} is not JSON: {}", name, status.ToString());
}

// Returns the manifest of the newest release that matches `version`. A three-part version may be
// either nvcc's version or the release's.
absl::StatusOr<std::string> FindRelease(const Mirror& mirror, const std::string& version) {
  ASSIGN_OR_RETURN(const std::string index, mirror.Index());
  std::set<std::string, OlderVersion> releases;
  re2::StringPiece rest(index);
  static const LazyRE2 kRelease = {R"(redistrib_(\d+\.\d+\.\d+)\.json)"};
  std::string listed;
  while (RE2::FindAndConsume(&rest, *kRelease, &listed)) releases.insert(listed);
  for (auto label = releases.rbegin(); label != releases.rend(); ++label) {
    if (!VersionCovers(ShortVersion(version), *label)) continue;
    const std::string name = fmt::format("redistrib_{}.json", *label);
    ASSIGN_OR_RETURN(const std::string text, mirror.Fetch(name));
    ASSIGN_OR_RETURN(const Json release, ParseRelease(text, name));
    const std::string& nvcc = JsonField(JsonField(release, "cuda_nvcc"), "version").string_value();
    if (VersionCovers(version, nvcc) || version == *label) return text;
  }
  if (releases.empty()) return BadInput("{} lists no redistrib_X.Y.Z.json", mirror.location());
  return BadInput("{} has no toolkit {}; its releases are {}", mirror.location(), version,
                  fmt::join(releases, ", "));
}

absl::Status InstallArchive(const Mirror& mirror, const Json& archive, const fs::path& root) {
  const std::string& path = JsonField(archive, "relative_path").string_value();
  const fs::path name = fs::path(path).filename();
  const fs::path installed_mark = root / "installed" / name;
  if (IsFile(installed_mark)) return absl::OkStatus();
  Tell("Fetching {} ({:.0f} MB)…", name.string(),
       ParseNumber(JsonField(archive, "size").string_value()).value_or(0) / 1e6);
  ASSIGN_OR_RETURN(const ScratchFolder scratch, ScratchFolder::In(root));
  const fs::path copy = scratch.path() / name;
  RETURN_IF_ERROR(
      WriteChunks(copy, [&](const ByteSink& sink) { return mirror.Fetch(path, sink); }));
  ASSIGN_OR_RETURN(const std::string digest, DigestOfFile(copy));
  if (const std::string& listed = JsonField(archive, "sha256").string_value();
      digest != Lower(listed)) {
    return Failure("{} from {} is damaged: its SHA-256 is {}, but its release lists {}",
                   name.string(), mirror.location(), digest, listed);
  }
  RETURN_IF_ERROR(UnpackArchive(copy, root));
  return WriteFile(installed_mark, digest);
}

}  // namespace

absl::Status InstallFromArchives(const Mirror& mirror, const ToolkitRequest& request) {
  const fs::path saved_manifest = request.root / kReleaseFile;
  ASSIGN_OR_RETURN(const std::string text, IsFile(saved_manifest)
                                               ? ReadFile(saved_manifest)
                                               : FindRelease(mirror, request.version));
  ASSIGN_OR_RETURN(const Json release, ParseRelease(text, saved_manifest));
  // Releases split the compiler into different components, so only nvcc and the runtime are
  // required.
  Strings components = {"cuda_nvcc",      "cuda_cudart",     "cuda_cccl",         "cccl",
                        "cuda_crt",       "libnvvm",         "cuda_culibos",      "cuda_cupti",
                        "cuda_cuobjdump", "cuda_nvdisasm",   "cuda_profiler_api", "cuda_nvtx",
                        "cuda_nvml_dev",  "libnvptxcompiler"};
  for (const CudaLibrary* library : request.libraries) {
    components.insert(components.end(), library->archives.begin(), library->archives.end());
  }
  // "sbsa" is NVIDIA's name for Arm servers.
  const std::string platform = ThisPlatform().cpu() == "x86_64" ? "linux-x86_64" : "linux-sbsa";
  for (const std::string& component : components) {
    const Json& archive = JsonField(JsonField(release, component), platform);
    if (archive.has_struct_value()) {
      RETURN_IF_ERROR(InstallArchive(mirror, archive, request.root));
    } else if (component == "cuda_nvcc" || component == "cuda_cudart") {
      return BadInput("the release of {} at {} has no {} for {}", request.version,
                      mirror.location(), component, platform);
    }
  }
  // The archives put libraries in lib, but nvcc looks for them in lib64.
  if (!IsFolder(request.root / "lib64")) RETURN_IF_ERROR(MakeLink("lib", request.root / "lib64"));
  return WriteFile(saved_manifest, text);
}

}  // namespace warpwatch
