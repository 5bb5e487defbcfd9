#include "lib/toolkit/probe.h"

#include <gnu/libc-version.h>
#include <re2/re2.h>
#include <sys/utsname.h>

#include <algorithm>
#include <set>

#include "lib/blobs/digest.h"
#include "lib/files/locations.h"
#include "lib/text/version.h"
#include "lib/toolkit/libraries.h"
#include "lib/variants/axes.h"

namespace warpwatch {
namespace {

absl::StatusOr<std::string> RunTool(Strings arguments, const fs::path& folder = {}) {
  return OutputOf({.arguments = std::move(arguments),
                   .folder = folder,
                   .environment = CleanEnvironment(),
                   .time_limit = absl::Minutes(2)});
}

std::vector<v1::HostCompiler> CompilersIn(const std::vector<fs::path>& folders) {
  // Matches "g++", "g++-12" and conda's "x86_64-conda-linux-gnu-g++".
  static const LazyRE2 kProgram = {R"((\w+-conda-linux-gnu-)?g\+\+(-\d+)?)"};
  std::vector<v1::HostCompiler> compilers;
  std::set<fs::path> seen;
  for (const fs::path& folder : folders) {
    for (const fs::path& path : ListFolder(folder)) {
      if (!RE2::FullMatch(path.filename().string(), *kProgram)) continue;
      if (!seen.insert(RealPath(path)).second) continue;
      // The output starts like "g++ (Debian 12.2.0-14) 12.2.0".
      std::string package;
      std::string version;
      if (RE2::PartialMatch(RunTool({path, "--version"}).value_or(""), R"(^\S+ (\(.*\)) ([\d.]+))",
                            &package, &version)) {
        v1::HostCompiler& compiler = compilers.emplace_back();
        compiler.set_name(ValidText(fmt::format("gcc {} {}", version, package)));
        compiler.set_path(fs::absolute(path));
      }
    }
  }
  std::ranges::stable_sort(compilers, std::greater(), [](const v1::HostCompiler& compiler) {
    const bool is_default = compiler.path().ends_with("/g++");
    return std::pair(is_default, VersionNumbers(GccVersion(compiler.name())));
  });
  return compilers;
}

// A GCC or glibc that is too new for the toolkit fails in the front end, so compiling to PTX is
// enough.
bool AcceptsCompiler(const v1::Toolkit& toolkit, const v1::HostCompiler& compiler,
                     const fs::path& home) {
  const fs::path marker =
      home / "cache/accepted" /
      Digest(fmt::format("{} {} {}", toolkit.version(), compiler.name(), gnu_get_libc_version()));
  if (IsFile(marker)) return true;
  const auto scratch = ScratchFolder::In(home / "cache");
  if (!scratch.ok() || !WriteFile(scratch->path() / "probe.cu", "#include <cmath>\n").ok())
    return false;
  const Strings compile = {toolkit.root() + "/bin/nvcc", "-ccbin", compiler.path(), "-ptx",
                           "probe.cu"};
  if (!RunTool(compile, scratch->path()).ok()) return false;
  WriteFile(marker, "").IgnoreError();
  return true;
}

void FindLibraries(v1::Toolkit& toolkit) {
  const fs::path root = toolkit.root();
  std::vector<fs::path> folders;
  // Other targets are for cross-compiling. On ARM, sbsa is for servers, and aarch64 for Jetson.
  for (const std::string& cpu : ThisPlatform().cpu() == "aarch64" ? Strings{"sbsa", "aarch64"}
                                                                  : Strings{ThisPlatform().cpu()}) {
    const fs::path target = root / "targets" / (cpu + "-linux");
    if (folders.empty() && IsFolder(target)) folders.push_back(target / "lib");
  }
  if (folders.empty())
    folders = {root / "lib64", root / "lib" / (ThisPlatform().cpu() + "-linux-gnu")};
  folders.push_back(root / "extras/CUPTI/lib64");
  std::erase_if(folders, std::not_fn(IsFolder));
  for (const fs::path& folder : folders) {
    toolkit.add_library_folders(folder);
    if (IsFile(folder / "libcupti.so")) toolkit.set_cupti_path(RealPath(folder / "libcupti.so"));
  }
  for (const CudaLibrary& known : CudaLibraries()) {
    const std::string file = "lib" + known.link_names.front() + ".so";
    // The driver's libraries are linked through stubs. For any other library, a stub is not enough.
    const bool is_driver_library = known.name == "cuda" || known.name == "nvidia-ml";
    const fs::path relative = is_driver_library ? "stubs/" + file : file;
    const auto folder =
        std::ranges::find_if(folders, [&](const fs::path& in) { return IsFile(in / relative); });
    if (folder == folders.end()) continue;
    v1::Library& library = *toolkit.add_libraries();
    library.set_name(known.name);
    RE2::PartialMatch(RealPath(*folder / relative).string(), R"(\.so\.([\d.]+)$)",
                      library.mutable_version());
  }
}

}  // namespace

Environment CleanEnvironment() {
  return {{"PATH", EnvironmentVariable("PATH", "/usr/bin:/bin")}, {"LC_ALL", "C.UTF-8"}};
}

v1::Platform ThisPlatform() {
  utsname system{};
  uname(&system);
  v1::Platform platform;
  platform.set_cpu(system.machine);
  platform.set_glibc(ShortVersion(gnu_get_libc_version()));
  RE2::PartialMatch(ValidText(ReadFile("/etc/os-release").value_or("")),
                    R"re(PRETTY_NAME="(.*)")re", platform.mutable_os());
  return platform;
}

std::vector<v1::HostCompiler> FindHostCompilers(const fs::path& home) {
  std::vector<v1::HostCompiler> compilers = CompilersIn(SearchPath());
  for (const fs::path& installed : ListFolder(CompilersFolder(home))) {
    std::ranges::move(CompilersIn({installed / "bin"}), std::back_inserter(compilers));
  }
  // A wrapper such as ccache's makes the same compiler appear twice.
  std::set<std::string> names;
  std::erase_if(compilers, [&](const auto& found) { return !names.insert(found.name()).second; });
  return compilers;
}

absl::StatusOr<fs::path> ProgramFolderBehind(const fs::path& nvcc) {
  const fs::path folder = RealPath(nvcc).parent_path();
  if (IsFile(folder / "nvcc.profile")) return folder;
  // A dry run prints nvcc's variables, of which _HERE_ is the folder of the real nvcc.
  const auto plan = RunTool({nvcc, "--dryrun", "-E", "-x", "cu", "/dev/null"});
  std::string here;
  if (!RE2::PartialMatch(plan.value_or(""), R"((?m)^#\$ _HERE_=(.+)$)", &here)) {
    return Failure(
        "{} does not say which toolkit it calls{}; name the toolkit's folder in WARPWATCH_TOOLKITS",
        nvcc.string(), plan.ok() ? "" : " (" + LastLines(Message(plan.status()), 1) + ")");
  }
  // Debian's package keeps the real nvcc apart, and the other programs beside its wrapper.
  const fs::path real = RealPath(fs::path(here) / "nvcc").parent_path();
  return IsProgram(real / "ptxas") ? real : folder;
}

absl::StatusOr<v1::Toolkit> ProbeToolkit(const fs::path& nvcc,
                                         const std::vector<v1::HostCompiler>& compilers,
                                         const fs::path& home) {
  // nvcc looks for its tools beside the path that it is called by, so a link to nvcc does not work.
  const fs::path bin = RealPath(nvcc).parent_path();
  v1::Toolkit toolkit;
  toolkit.set_root(bin.parent_path());
  ASSIGN_OR_RETURN(*toolkit.mutable_version(), VersionOfTool(bin / "nvcc"));
  ASSIGN_OR_RETURN(*toolkit.mutable_ptxas_version(), VersionOfTool(bin / "ptxas"));
  ASSIGN_OR_RETURN(const std::string archs, RunTool({bin / "nvcc", "--list-gpu-code"}));
  for (const std::string& arch : Split(archs, "\n")) toolkit.add_archs(arch);
  // nvcc's list lacks arch-specific and family-specific targets, such as "sm_90a" and "sm_100f".
  const std::string help = RunTool({bin / "ptxas", "--help"}).value_or("");
  std::set<std::string> specific_archs;
  static const LazyRE2 kSpecificArch = {R"('(sm_\d+[af])')"};
  re2::StringPiece rest(help);
  for (std::string arch; RE2::FindAndConsume(&rest, *kSpecificArch, &arch);)
    specific_archs.insert(arch);
  toolkit.mutable_archs()->Add(specific_archs.begin(), specific_archs.end());
  FindLibraries(toolkit);
  for (const v1::HostCompiler& compiler : compilers) {
    if (AcceptsCompiler(toolkit, compiler, home)) *toolkit.add_host_compilers() = compiler;
  }
  return toolkit;
}

absl::StatusOr<std::string> VersionOfTool(const fs::path& program) {
  ASSIGN_OR_RETURN(const std::string output, RunTool({program, "--version"}));
  std::string version;
  if (RE2::PartialMatch(output, R"(, V(\d+\.\d+\.\d+))", &version)) return version;
  return Failure("{} --version names no CUDA release", program.string());
}

std::vector<fs::path> ToolkitProgramFolders(const fs::path& home) {
  std::vector<fs::path> folders;
  for (const std::string& root : Split(EnvironmentVariable("WARPWATCH_TOOLKITS"), ":"))
    folders.push_back(fs::path(root) / "bin");
  for (const fs::path& root : ListFolder(ToolkitsFolder(home))) {
    if (!IsFile(UnfinishedMarker(root))) folders.push_back(root / "bin");
  }
  std::ranges::copy(SearchPath(), std::back_inserter(folders));
  for (const fs::path& root : ListFolder("/usr/local")) {
    if (root.filename().string().starts_with("cuda")) folders.push_back(root / "bin");
  }
  return folders;
}

}  // namespace warpwatch
