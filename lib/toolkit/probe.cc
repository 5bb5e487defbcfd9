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

namespace warpwatch {
namespace {

absl::StatusOr<std::string> Ask(Strings arguments, const fs::path& folder = {}) {
  return OutputOf({.arguments = std::move(arguments),
                   .folder = folder,
                   .environment = CleanEnvironment(),
                   .time_limit = absl::Minutes(2)});
}

std::vector<v1::HostCompiler> CompilersIn(const std::vector<fs::path>& folders) {
  static const LazyRE2 kProgram = {R"((\w+-conda-linux-gnu-)?g\+\+(-\d+)?)"};
  std::vector<v1::HostCompiler> compilers;
  std::set<fs::path> seen;
  for (const fs::path& folder : folders) {
    for (const fs::path& path : ListFolder(folder)) {
      if (!RE2::FullMatch(path.filename().string(), *kProgram)) continue;
      if (!seen.insert(RealPath(path)).second) continue;
      std::string package, version;
      if (RE2::PartialMatch(Ask({path, "--version"}).value_or(""), R"(^\S+ (\(.*\)) ([\d.]+))",
                            &package, &version)) {
        compilers.emplace_back().set_name(ValidText(fmt::format("gcc {} {}", version, package)));
        compilers.back().set_path(fs::absolute(path));
      }
    }
  }
  std::ranges::stable_sort(compilers, std::greater(), [](const v1::HostCompiler& compiler) {
    return std::pair(compiler.path().ends_with("/g++"),
                     VersionNumbers(Split(compiler.name(), " ")[1]));
  });
  return compilers;
}

// The front end is where a GCC or a glibc that is too new fails.
bool Accepts(const v1::Toolkit& toolkit, const v1::HostCompiler& compiler, const fs::path& home) {
  const fs::path memo =
      home / "cache/accepted" /
      Digest(fmt::format("{} {} {}", toolkit.version(), compiler.name(), gnu_get_libc_version()));
  if (IsFile(memo)) return true;
  const auto scratch = ScratchFolder::In(home / "cache");
  const bool accepted =
      scratch.ok() && WriteFile(scratch->path() / "probe.cu", "#include <cmath>\n").ok() &&
      Ask({toolkit.root() + "/bin/nvcc", "-ccbin", compiler.path(), "-ptx", "probe.cu"},
          scratch->path())
          .ok();
  if (accepted) WriteFile(memo, "").IgnoreError();
  return accepted;
}

void FindLibraries(v1::Toolkit& toolkit) {
  const fs::path root = toolkit.root();
  std::vector<fs::path> folders;
  for (const fs::path& target : ListFolder(root / "targets")) folders.push_back(target / "lib");
  if (folders.empty())
    folders = {root / "lib64", root / "lib" / (ThisPlatform().cpu() + "-linux-gnu")};
  folders.push_back(root / "extras/CUPTI/lib64");
  std::erase_if(folders, std::not_fn(IsFolder));
  for (const fs::path& folder : folders) {
    toolkit.add_library_folders(folder);
    if (IsFile(folder / "libcupti.so")) toolkit.set_cupti_path(RealPath(folder / "libcupti.so"));
  }
  for (const CudaLibrary& known : CudaLibraries()) {
    const std::string file = "lib" + known.name + ".so";
    // The driver's libraries are linked through stubs; any other must really be there.
    const fs::path relative =
        known.name == "cuda" || known.name == "nvidia-ml" ? "stubs/" + file : file;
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
  return {{"PATH", Variable("PATH", "/usr/bin:/bin")}, {"LC_ALL", "C.UTF-8"}};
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
  // A wrapper such as ccache's shows the same compiler again.
  std::set<std::string> names;
  std::erase_if(compilers, [&](const auto& found) { return !names.insert(found.name()).second; });
  return compilers;
}

absl::StatusOr<fs::path> ProgramFolderBehind(const fs::path& nvcc) {
  const fs::path folder = RealPath(nvcc).parent_path();
  if (IsFile(folder / "nvcc.profile")) return folder;
  const auto plan = Ask({nvcc, "--dryrun", "-E", "-x", "cu", "/dev/null"});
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
  // nvcc finds its parts beside the path it is called by, so a link to it does not work.
  const fs::path bin = RealPath(nvcc).parent_path();
  v1::Toolkit toolkit;
  toolkit.set_root(bin.parent_path());
  ASSIGN_OR_RETURN(*toolkit.mutable_version(), VersionOfTool(bin / "nvcc"));
  ASSIGN_OR_RETURN(*toolkit.mutable_ptxas_version(), VersionOfTool(bin / "ptxas"));
  ASSIGN_OR_RETURN(const std::string archs, Ask({bin / "nvcc", "--list-gpu-code"}));
  for (const std::string& arch : Split(archs, "\n")) toolkit.add_archs(arch);
  // This list leaves out "sm_90a" and its kin, which ptxas's help has.
  const std::string help = Ask({bin / "ptxas", "--help"}).value_or("");
  std::set<std::string> special;
  static const LazyRE2 kSpecial = {R"('(sm_\d+[af])')"};
  re2::StringPiece rest(help);
  for (std::string arch; RE2::FindAndConsume(&rest, *kSpecial, &arch);) special.insert(arch);
  toolkit.mutable_archs()->Add(special.begin(), special.end());
  FindLibraries(toolkit);
  for (const v1::HostCompiler& compiler : compilers) {
    if (Accepts(toolkit, compiler, home)) *toolkit.add_host_compilers() = compiler;
  }
  return toolkit;
}

absl::StatusOr<std::string> VersionOfTool(const fs::path& program) {
  ASSIGN_OR_RETURN(const std::string output, Ask({program, "--version"}));
  std::string version;
  if (RE2::PartialMatch(output, R"(, V(\d+\.\d+\.\d+))", &version)) return version;
  return Failure("{} --version names no CUDA release", program.string());
}

std::vector<fs::path> ToolkitProgramFolders(const fs::path& home) {
  std::vector<fs::path> folders;
  for (const std::string& root : Split(Variable("WARPWATCH_TOOLKITS"), ":"))
    folders.push_back(fs::path(root) / "bin");
  for (const fs::path& root : ListFolder(ToolkitsFolder(home))) {
    if (!IsFile(UnfinishedMark(root))) folders.push_back(root / "bin");
  }
  std::ranges::copy(SearchPath(), std::back_inserter(folders));
  for (const fs::path& root : ListFolder("/usr/local")) {
    if (root.filename().string().starts_with("cuda")) folders.push_back(root / "bin");
  }
  return folders;
}

}  // namespace warpwatch
