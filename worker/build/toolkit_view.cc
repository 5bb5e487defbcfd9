#include "worker/build/toolkit_view.h"

#include <absl/strings/str_replace.h>
#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <array>
#include <map>

#include "lib/codegen/arch.h"
#include "lib/files/locations.h"
#include "lib/toolkit/probe.h"
#include "worker/build/provenance.h"
#include "worker/build/shim.h"

namespace warpwatch {
namespace {

// A stand-in for nvidia-smi. It answers --query-gpu for one GPU, whose compute capability is in
// $capability. The loop finds the queried fields, which follow the option after "=" or as the next
// word. The script then prints them as a CSV header, and a row with each field's value.
constexpr std::string_view kNvidiaSmi = R"(
for word; do
  case $last$word in --query-gpu*) fields=${word#*=} ;; esac
  [ "$word" = --query-gpu ] && last=$word || last=
done
[ -n "$fields" ] || { echo "nvidia-smi: a build has no GPU; only --query-gpu works" >&2; exit 2; }
case $* in *noheader*) ;; *) echo "$fields" | sed 's/,/, /g' ;; esac
echo "$fields" | tr , '\n' |
  sed -e "s/^compute_cap$/$capability/;t" -e 's/^index$/0/;t' -e 's/^count$/1/;t' -e 's|.*|[N/A]|' |
  paste -sd, | sed 's/,/, /g')";

// A stand-in for ptxas, which rewrites a call on a PTX file as a call of the shim, so that the call
// gets the variant and is recorded. The real ptxas is $real, and the shim is $nvcc. $inside is set
// if the caller is nvcc itself.
constexpr std::string_view kPtxas = R"(
case "$* " in *".ptx "*) [ -z "$inside" ] ;; *) false ;; esac || exec "$real" "$@"
output=-o=elf.o
previous=
for word; do
  shift
  case $previous,$word in
    -o,* | --output-file,* | -arch,* | --gpu-name,* | *.ptx | *,-arch | *,-arch=*) set -- "$@" "$word" ;;
    *,-o | *,-o=* | *,--output-file*) set -- "$@" "$word" && output= ;;
    *,--gpu-name*) set -- "$@" "-arch${word#--gpu-name}" ;;
    *) set -- "$@" "-Xptxas=$word" ;;
  esac
  previous=$word
done
exec "$nvcc" -cubin $output "$@")";

// Every link in cuda/ leads through this one, so its access time shows whether any was followed.
constexpr char kWatchedLink[] = "watched/toolkit";

absl::Status MakeWatchedLink(const fs::path& task_folder) {
  const fs::path link = task_folder / kWatchedLink;
  RETURN_IF_ERROR(MakeLink("../toolkit", link));
  // The access time becomes 0, and the modification time stays.
  const std::array<timespec, 2> times = {{{0, 0}, {0, UTIME_OMIT}}};
  if (utimensat(AT_FDCWD, link.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) != 0)
    return FileError("change", link);
  return absl::OkStatus();
}

absl::Status WriteScript(const fs::path& path, const std::string& line) {
  RETURN_IF_ERROR(WriteFile(path, "#!/bin/sh\n" + line + "\n"));
  if (chmod(path.c_str(), 0755) != 0) return FileError("change", path);
  return absl::OkStatus();
}

// Links the toolkit's parts into `view`. `inside` is the toolkit's path inside the sandbox.
absl::Status LinkToolkitParts(const fs::path& view, const v1::Toolkit& toolkit,
                              const fs::path& inside) {
  const fs::path root = toolkit.root();
  std::map<fs::path, fs::path> links;
  for (const fs::path part :
       {"include", "nvvm", "targets", "extras", "version.json", "bin/nvlink", "bin/fatbinary",
        "bin/bin2c", "bin/cuobjdump", "bin/nvdisasm", "bin/nvprune", "bin/cu++filt", "bin/crt"}) {
    if (IsFile(root / part) || IsFolder(root / part)) links[part] = part;
  }
  if (!toolkit.library_folders().empty()) {
    const fs::path libraries = fs::path(toolkit.library_folders(0)).lexically_relative(root);
    links["lib"] = libraries;
    links["lib64"] = libraries;
    // Conda's toolkits keep their headers and libraries under targets/ only.
    if (*libraries.begin() == "targets") links["include"] = libraries.parent_path() / "include";
  }
  for (const auto& [name, target] : links) RETURN_IF_ERROR(MakeLink(inside / target, view / name));
  return absl::OkStatus();
}

// Writes the scripts in cuda/bin that stand in for NVIDIA's programs.
absl::Status WriteStandIns(const TaskContext& place, const Arch& arch) {
  const Sandbox& sandbox = place.sandbox;
  const fs::path bin = place.folder / "cuda/bin";
  RETURN_IF_ERROR(WriteScript(
      bin / "nvcc", fmt::format(R"(exec {} "$@")",
                                ShellJoin({HelperPath("warpwatch-nvcc"), sandbox.Inside("")}))));
  RETURN_IF_ERROR(WriteScript(
      bin / "ptxas",
      fmt::format("real={} nvcc={} inside=${}{}",
                  ShellJoin({sandbox.Inside(kWatchedLink) / "bin/ptxas"}),
                  ShellJoin({sandbox.Inside("cuda/bin/nvcc")}), kInsideShimVariable, kPtxas)));
  // A project that detects the build machine's GPU is given the job's arch.
  RETURN_IF_ERROR(
      WriteScript(bin / "__nvcc_device_query", fmt::format("echo {}{}", arch.major, arch.minor)));
  return WriteScript(bin / "nvidia-smi",
                     fmt::format("capability={}.{}{}", arch.major, arch.minor, kNvidiaSmi));
}

// Leads a project's own C and C++ to the variant's host compiler, whether its build reads CC and
// CXX or calls a compiler by name. `bin` is first on the build's PATH.
absl::Status PinHostCompiler(const fs::path& cxx, const fs::path& bin, Environment& environment) {
  const fs::path cc =
      cxx.parent_path() / absl::StrReplaceAll(cxx.filename().string(), {{"g++", "gcc"}});
  environment["CXX"] = cxx;
  environment["CUDAHOSTCXX"] = cxx;
  environment["CC"] = cc;
  for (const char* name : {"g++", "c++"}) RETURN_IF_ERROR(MakeLink(cxx, bin / name));
  for (const char* name : {"gcc", "cc"}) RETURN_IF_ERROR(MakeLink(cc, bin / name));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Environment> MakeToolkitView(const TaskContext& place, const v1::BuildSpec& spec,
                                            const v1::Toolkit& toolkit,
                                            const std::string& host_compiler) {
  const Sandbox& sandbox = place.sandbox;
  const fs::path& folder = place.folder;
  const Arch arch = Arch::Parse(spec.arch()).value_or(Arch());
  const std::string arch_number = fmt::format("{}{}", arch.major, arch.minor);
  RETURN_IF_ERROR(Sandbox::MakeMountPoint(toolkit.root(), folder / "toolkit"));
  RETURN_IF_ERROR(MakeFolder(folder / "home"));
  RETURN_IF_ERROR(WriteFile(folder / "spec", spec.SerializeAsString()));
  RETURN_IF_ERROR(WriteFile(folder / "compiler", host_compiler));
  RETURN_IF_ERROR(WriteFile(folder / "stamp.h", kStampHeader));
  RETURN_IF_ERROR(WriteFile(folder / "archs", fmt::to_string(fmt::join(toolkit.archs(), "\n"))));
  RETURN_IF_ERROR(MakeWatchedLink(folder));
  RETURN_IF_ERROR(LinkToolkitParts(folder / "cuda", toolkit, sandbox.Inside(kWatchedLink)));
  RETURN_IF_ERROR(WriteStandIns(place, arch));
  RETURN_IF_ERROR(WriteFile(
      folder / "toolchain.cmake",
      fmt::format("set(CMAKE_CUDA_ARCHITECTURES_NATIVE {})\n"
                  // The old FindCUDA would ask nvcc where it is, and so get past the shim.
                  "set(CUDA_TOOLKIT_ROOT_DIR \"$ENV{{CUDA_HOME}}\" CACHE PATH \"\")\n",
                  arch_number)));

  const fs::path view = sandbox.Inside("cuda");
  Environment environment = CleanEnvironment();
  environment["PATH"] = (view / "bin").string() + ":" + environment["PATH"];
  environment["HOME"] = sandbox.Inside("home");
  environment["TMPDIR"] = sandbox.Inside("home");
  for (const char* name :
       {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT", "CUDA_BIN_PATH"}) {
    environment[name] = view;
  }
  environment["CUDACXX"] = view / "bin/nvcc";
  environment["CUDAARCHS"] = arch_number;
  environment["CMAKE_TOOLCHAIN_FILE"] = sandbox.Inside("toolchain.cmake");
  // An nvcc that bypasses the shim also reads this variable, so FindEscape can detect its objects.
  // The variable has no way to quote a path.
  const std::string stamp = sandbox.Inside("stamp.h");
  if (ShellJoin({stamp}) == stamp && stamp.find(',') == std::string::npos) {
    environment["NVCC_PREPEND_FLAGS"] = "-include " + stamp;
  }
  for (const std::string& variable : spec.build().environment()) {
    const std::size_t equals = variable.find('=');
    environment[variable.substr(0, equals)] = variable.substr(equals + 1);
  }
  if (spec.pins_host_compiler())
    RETURN_IF_ERROR(PinHostCompiler(host_compiler, folder / "cuda/bin", environment));
  return environment;
}

bool WasToolkitUsed(const fs::path& task_folder) {
  if (IsFolder(task_folder / "calls")) return true;
  struct statvfs file_system{};
  struct stat link{};
  // Where access times are not kept, any use is possible.
  return statvfs(task_folder.c_str(), &file_system) != 0 ||
         (file_system.f_flag & ST_NOATIME) != 0 ||
         lstat((task_folder / kWatchedLink).c_str(), &link) != 0 || link.st_atime != 0;
}

}  // namespace warpwatch
