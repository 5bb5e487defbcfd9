#include "client/toolkits/conda.h"

#include <re2/re2.h>
#include <algorithm>
#include "client/console/console.h"
#include "lib/files/locations.h"
#include "lib/process/process.h"
#include "lib/text/version.h"
#include "lib/toolkit/probe.h"

namespace warpwatch {
namespace {

// conda-meta has a NAME-VERSION-BUILD.json for each package.
bool IsInstalled(const fs::path& root, const std::string& package) {
  return std::ranges::any_of(ListFolder(root / "conda-meta"), [&](const fs::path& record) {
    const std::string name = record.filename();
    return name.starts_with(package + "-") && std::isdigit(name[package.size() + 1]) != 0;
  });
}

absl::Status InstallPackages(const fs::path& conda, const fs::path& root, const Strings& packages) {
  Command command{{conda, IsFolder(root / "conda-meta") ? "install" : "create", "--yes", "--quiet",
                   "--prefix", root, "--override-channels", "--channel", "conda-forge"}};
  command.arguments.insert(command.arguments.end(), packages.begin(), packages.end());
  return OutputOf(command).status();
}

Strings Concatenate(Strings first, const Strings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

std::optional<fs::path> FindConda() {
  for (const char* name : {"micromamba", "mamba", "conda"}) {
    if (auto program = FindProgram(name)) return program;
  }
  // conda and mamba are often shell functions, whose programs are not on PATH.
  for (const char* name : {"MAMBA_EXE", "CONDA_EXE"}) {
    if (IsProgram(EnvironmentVariable(name))) return EnvironmentVariable(name);
  }
  return std::nullopt;
}

absl::Status InstallWithConda(const fs::path& conda, const ToolkitRequest& request) {
  const Strings core = {"cuda-version=" + ShortVersion(request.version),
                        "cuda-nvcc-impl=" + request.version, "cuda-cudart-dev",
                        "cuda-cudart-static"};
  Strings extras = {"cuda-cupti-dev",    "cuda-driver-dev", "cuda-cuobjdump", "cuda-nvdisasm",
                    "cuda-profiler-api", "cuda-nvtx-dev",   "cuda-nvml-dev"};
  for (const CudaLibrary* library : request.libraries) {
    extras = Concatenate(extras, library->conda_packages);
  }
  std::erase_if(extras, [&](const std::string& extra) { return IsInstalled(request.root, extra); });
  // The other packages follow cuda-version, but libnvjitlink would be the newest of its major
  // version unless it is pinned.
  const auto needs_nvjitlink = [](const std::string& extra) {
    return RE2::PartialMatch(extra, "^lib(nvjitlink|cusparse|cusolver)");
  };
  if (std::ranges::any_of(extras, needs_nvjitlink))
    extras.push_back("libnvjitlink=" + ShortVersion(request.version));
  const bool is_new = !IsFolder(request.root / "conda-meta");
  if (!is_new && extras.empty()) return absl::OkStatus();
  Tell("Installing {} from conda-forge with {}…", request.version, conda.filename().string());
  if (InstallPackages(conda, request.root, Concatenate(core, extras)).ok()) return absl::OkStatus();

  // Some package is unavailable, so install the core alone and then each extra separately.
  if (is_new) {
    RemoveAll(request.root);
    if (const absl::Status status = InstallPackages(conda, request.root, core); !status.ok()) {
      return Failure("cannot install toolkit {} from conda-forge: {}", request.version,
                     Message(status));
    }
  }
  for (const std::string& extra : extras) {
    if (!InstallPackages(conda, request.root, Concatenate(core, {extra})).ok()) {
      Tell("{} could not be installed for {}, and is left out.", extra, request.version);
    }
  }
  return absl::OkStatus();
}

absl::Status InstallHostCompiler(const fs::path& conda, const std::string& gcc,
                                 const fs::path& home) {
  // conda's name for x86-64 is "linux-64".
  const std::string platform = ThisPlatform().cpu() == "x86_64" ? "64" : ThisPlatform().cpu();
  return InstallPackages(conda, CompilersFolder(home) / ("gcc-" + gcc),
                         {fmt::format("gxx_impl_linux-{}={}", platform, gcc),
                          fmt::format("sysroot_linux-{}=2.17", platform)});
}

absl::Status InstallCompatibilityDriver(const fs::path& conda, const std::string& version,
                                        const fs::path& root) {
  Tell("Installing the driver for {} from conda-forge with {}…", version,
       conda.filename().string());
  // Driver versions have three digits, and CUDA versions have two.
  const bool is_cuda_version = MajorVersion(version) < 100;
  const std::string package = is_cuda_version ? "cuda-compat" : "cuda-compat-impl";
  const absl::Status status = InstallPackages(conda, root, {package + "=" + version});
  if (status.ok()) return absl::OkStatus();
  return Failure("cannot install a driver for {} from conda-forge: {}", version, Message(status));
}

}  // namespace warpwatch
