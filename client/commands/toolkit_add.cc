#include <algorithm>
#include <set>
#include "client/commands/command.h"
#include "client/console/console.h"
#include "client/console/fleet.h"
#include "client/local/local_farm.h"
#include "client/toolkits/fleet.h"
#include "client/toolkits/install.h"
#include "lib/files/locations.h"
#include "lib/suite/local_suite.h"
#include "lib/text/version.h"
#include "lib/toolkit/releases.h"

namespace warpwatch {
namespace {

using Libraries = std::set<const CudaLibrary*>;

absl::StatusOr<Libraries> LibrariesNamed(const Strings& names) {
  Libraries libraries;
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(const CudaLibrary* library, FindCudaLibrary(Trim(name)));
    libraries.insert(library);
  }
  return libraries;
}

absl::StatusOr<Libraries> LibrariesNeededBy(const fs::path& suite) {
  ASSIGN_OR_RETURN(const LocalSuite local, LoadSuite(suite, {}));
  Strings names;
  for (const v1::Build& build : local.suite.builds()) {
    names.insert(names.end(), build.libraries().begin(), build.libraries().end());
    names.insert(names.end(), build.optional_libraries().begin(), build.optional_libraries().end());
  }
  const auto compiles_as_it_runs = [](const v1::Benchmark& benchmark) {
    return benchmark.build().empty() || benchmark.jit();
  };
  if (std::ranges::any_of(local.suite.benchmarks(), compiles_as_it_runs))
    names.insert(names.end(), {"nvrtc", "nvJitLink"});
  return LibrariesNamed(names);
}

absl::Status CheckUsable(const v1::Toolkit& toolkit, const Libraries& required) {
  if (toolkit.host_compilers().empty()) {
    return Failure(
        "toolkit {} is installed, but supports none of the g++ versions on PATH; install an older "
        "version, such as g++-{}, or run this again with micromamba on PATH",
        toolkit.version(), FallbackGcc(toolkit.version()));
  }
  for (const CudaLibrary* library : required) {
    if (std::ranges::count(toolkit.libraries(), library->name, &v1::Library::name) == 0) {
      return Failure("toolkit {} is installed, but without {}", toolkit.version(), library->name);
    }
  }
  return absl::OkStatus();
}

class ToolkitAdd {
 public:
  void Declare(Options& options) {
    options.Add("VERSION", "", versions_, /*separator=*/',',
                "A release such as 12.6, or an exact nvcc version such as 12.6.85");
    options.Add("--library", "NAMES", libraries_, /*separator=*/',',
                "Also install these libraries, such as cublas");
    options.Add("--for", "PATH", suite_,
                "Install the libraries that this suite needs (default: the corpus)");
    options.Add("--from", "PLACE", source_,
                "Use NVIDIA's archives, not conda-forge: \"nvidia\", a URL or a folder");
    options.Add("--fleet", fleet_, "Install on every worker of the farm");
    options.SetExamples(
        "  warpwatch toolkit add 12.4 12.6\n"
        "  warpwatch toolkit add 13.0 --library cublas,cusparse\n"
        "  warpwatch toolkit add 12.6 --for solver/ --from /mnt/cuda-redist");
  }

  absl::StatusOr<int> Run(const Invocation& invocation) const {
    for (const std::string& version : versions_) {
      if (const std::size_t numbers = VersionNumbers(version).size(); numbers < 2 || numbers > 3) {
        return BadInput("\"{}\" is not a toolkit version such as 12.6 or 12.6.85", version);
      }
    }
    ASSIGN_OR_RETURN(const Libraries required, LibrariesNamed(libraries_));
    ASSIGN_OR_RETURN(Libraries wanted, LibrariesNeededBy(suite_));
    wanted.insert(required.begin(), required.end());
    if (fleet_) {
      if (!source_.empty())
        return BadInput(
            "--fleet cannot be combined with --from or WARPWATCH_ARCHIVES; set WARPWATCH_ARCHIVES "
            "on each worker instead");
      ASSIGN_OR_RETURN(const Connection farm, invocation.Connect());
      ASSIGN_OR_RETURN(const v1::ToolkitList installed, InstallOnFleet(farm, versions_, wanted));
      invocation.Print(installed, RenderToolkits(installed));
      return 0;
    }
    if (!invocation.local()) {
      Tell("This command installs on this machine only; --fleet installs on the workers of {}.",
           invocation.server);
    }
    SayOnInterrupt("Interrupted; running the command again finishes the installation.");

    v1::ToolkitList list;
    absl::Status failure;
    for (const std::string& version : versions_) {
      const auto toolkit = InstallToolkit(version, wanted, source_, Home());
      if (toolkit.ok()) {
        v1::ToolkitOffer& offer = *list.add_toolkits();
        offer.set_version(toolkit->version());
        *offer.mutable_toolkit() = *toolkit;
      }
      const absl::Status status = toolkit.ok() ? CheckUsable(*toolkit, required) : toolkit.status();
      // The first failure is returned at the end, and later ones are printed here.
      if (!status.ok() && !failure.ok()) Tell("warpwatch: {}", Message(status));
      failure.Update(status);
    }
    RETURN_IF_ERROR(LocalFarm(Home()).Rescan());
    if (!list.toolkits().empty()) invocation.Print(list, RenderToolkits(list));
    RETURN_IF_ERROR(failure);
    return 0;
  }

 private:
  Strings versions_, libraries_;
  bool fleet_ = false;
  std::string suite_ = CorpusFolder();
  std::string source_ = EnvironmentVariable("WARPWATCH_ARCHIVES");
};

}  // namespace

CliCommand ToolkitAddCommand(Options& parent) {
  return MakeCommand<ToolkitAdd>(parent.AddCommand("add", "Install toolkits on this machine"));
}

}  // namespace warpwatch
