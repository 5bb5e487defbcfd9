#include "worker/jit/jit_folder.h"

#include <fcntl.h>
#include <re2/re2.h>
#include <sys/stat.h>

#include "lib/compare/origins.h"
#include "lib/files/locations.h"
#include "lib/suite/bytecode.h"
#include "worker/auditor/variables.h"
#include "worker/build/shim.h"

namespace warpwatch {
namespace {

// A stand-in for ptxas. It copies the input to a file whose name shows the caller, and passes the
// call on to the build's stand-in, $recorder. A call without input, or from nvcc itself, goes to
// $real.
constexpr std::string_view kJitPtxas = R"(
[ -z "$inside" ] || exec "$real" "$@"
case "$* " in
  *".ptx.o "*) caller=triton ;;
  *" --warn-on-spills "*) caller=xla ;;
  *) caller=ptxas ;;
esac
folder=
previous=
for word; do
  shift
  if [ -z "$folder" ] && [ "$previous" != -o ] && grep -qs '^[[:space:]]*\.version' -- "$word"; then
    folder=$(mktemp -d) && cp -- "$word" "$folder/$caller.ptx" || exit
    word=$folder/$caller.ptx
  fi
  set -- "$@" "$word"
  previous=$word
done
[ -n "$folder" ] || exec "$real" "$@"
"$recorder" "$@"
status=$?
rm -r "$folder"
exit $status
)";

// Each variable names a folder in cache/.
constexpr std::pair<const char*, const char*> kCaches[] = {
    {"CUDA_CACHE_PATH", "driver"},           {"CUPY_CACHE_DIR", "cupy"},
    {"JAX_COMPILATION_CACHE_DIR", "jax"},    {"NUMBA_CACHE_DIR", "numba"},
    {"TORCHINDUCTOR_CACHE_DIR", "inductor"}, {"TORCH_EXTENSIONS_DIR", "extensions"},
    {"TRITON_CACHE_DIR", "triton"}};

absl::Status MoveFolder(const fs::path& from, const fs::path& to) {
  RemoveAll(to);
  RETURN_IF_ERROR(MakeFolder(to));
  if (IsFolder(from) && rename(from.c_str(), to.c_str()) != 0) return FileError("move", from);
  return absl::OkStatus();
}

}  // namespace

absl::Status JitFolder::Enter(const v1::RunVariant& variant) {
  if (variant_ != &variant) RETURN_IF_ERROR(SwapInFiles(variant.index()));
  variant_ = &variant;
  for (const char* name : {"cuda", "mixed", "borrowed", "jit-libraries", "helpers", "toolkit",
                           "ptxas-toolkit", "library-toolkit"})
    RemoveAll(context_.folder / name);
  for (const char* name : {"cache", "calls", "compiled", "modules"}) {
    if (!IsFolder(context_.folder / name)) RemoveAll(context_.folder / name);
    RETURN_IF_ERROR(MakeFolder(context_.folder / name));
  }
  // The dynamic linker's variables cannot quote a path.
  for (const std::string name : {"libwarpwatch-auditor.so", "libwarpwatch-tracer.so"})
    RETURN_IF_ERROR(MakeLink(HelperPath(name), context_.folder / "helpers" / name));
  toolchain_.reset();
  toolkits_.reset();
  if (variant.jit().keeps_own_compilers()) return absl::OkStatus();
  const std::optional<Toolkits> found = FindToolkitsOf(variant.jit(), context_.inventory);
  if (!found || found->own.host_compilers().empty()) return absl::OkStatus();
  toolkits_.emplace(*found);
  RETURN_IF_ERROR(SetUpCompilers());
  return LinkLibraries();
}

absl::Status JitFolder::SwapInFiles(std::uint32_t variant) {
  const auto parked = [&](std::uint32_t index) {
    return context_.inputs / fmt::format("jit-{}", index);
  };
  for (const char* name : {"cache", "calls", "compiled"}) {
    if (variant_ != nullptr)
      RETURN_IF_ERROR(MoveFolder(context_.folder / name, parked(variant_->index()) / name));
    RETURN_IF_ERROR(MoveFolder(parked(variant) / name, context_.folder / name));
  }
  return absl::OkStatus();
}

absl::Status JitFolder::SetUpCompilers() {
  const v1::BuildSpec& spec = variant_->jit();
  const auto& compilers = toolkits_->own.host_compilers();
  auto compiler = std::ranges::find(compilers, spec.host_compiler(), &v1::HostCompiler::name);
  if (compiler == compilers.end()) compiler = compilers.begin();
  RETURN_IF_ERROR(toolchain_.emplace(spec, *toolkits_, compiler->path(), context_).SetUp());
  FixModificationTime(context_.folder / "stamp.h");
  const fs::path bin = context_.folder / "cuda/bin";
  // A run has a real GPU to ask about.
  RemoveAll(bin / "nvidia-smi");
  RETURN_IF_ERROR(CopyFile(bin / "ptxas", bin / "recorded-ptxas"));
  const Sandbox& sandbox = context_.sandbox;
  const fs::path toolkit = spec.ptxas_toolkit().empty() ? "toolkit" : "ptxas-toolkit";
  const std::string script = fmt::format("#!/bin/sh\nreal={} recorder={} inside=${}{}",
                                         ShellJoin({sandbox.Inside(toolkit / "bin/ptxas")}),
                                         ShellJoin({sandbox.Inside("cuda/bin/recorded-ptxas")}),
                                         kInsideShimVariable, kJitPtxas);
  return WriteChunks(bin / "ptxas", SourceOf(script), /*mode=*/0755);
}

absl::Status JitFolder::LinkLibraries() const {
  static const LazyRE2 kCompiler = {R"(lib(nvrtc|nvJitLink)(?:-builtins)?\.so[.\d]*)"};
  for (const fs::path folder : toolkits_->libraries.library_folders()) {
    for (const fs::path& file : ListFolder(folder)) {
      std::string library;
      if (RE2::FullMatch(file.filename().string(), *kCompiler, &library) &&
          !withheld_.contains({variant_->index(), library}))
        RETURN_IF_ERROR(MakeLink(file, context_.folder / "jit-libraries" / file.filename()));
    }
  }
  return absl::OkStatus();
}

void JitFolder::AddVariables(Environment& environment) const {
  const Sandbox& sandbox = context_.sandbox;
  const auto append = [&](const char* name, const std::string& word) {
    environment[name] = Trim(environment[name] + " " + word);
  };
  for (const auto& [name, folder] : kCaches) environment[name] = sandbox.Inside("cache") / folder;
  environment.insert({{"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0"},
                      {"JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES", "-1"},
                      {"PYTHONDONTWRITEBYTECODE", "1"},
                      {"TRITON_CACHE_AUTOTUNING", "1"}});
  if (environment.contains(kBytecodeVariable)) {
    environment[kBytecodeVariable] = sandbox.Inside("cache/python");
    environment.erase("PYTHONDONTWRITEBYTECODE");
  }
  if (environment.contains("CUDA_INJECTION64_PATH")) {
    append("LD_PRELOAD", sandbox.Inside("helpers/libwarpwatch-tracer.so"));
    // AddressSanitizer would otherwise refuse to start with another library before its own.
    append("ASAN_OPTIONS", "verify_asan_link_order=0");
  }
  if (!toolchain_) return;
  for (const auto& [name, value] : toolchain_->environment()) {
    const bool chooses_compiler = RE2::FullMatch(name, "CUDA.*|CC|CXX|CMAKE_TOOLCHAIN_FILE");
    if (chooses_compiler) environment[name] = value;
  }
  const fs::path bin = sandbox.Inside("cuda/bin");
  environment["PATH"] = bin.string() + ":" + environment["PATH"];
  environment["TRITON_PTXAS_PATH"] = bin / "ptxas";
  environment["TRITON_PTXAS_BLACKWELL_PATH"] = bin / "ptxas";
  append("XLA_FLAGS", kXlaPtxasFlags);
  if (!IsFolder(context_.folder / "jit-libraries")) return;
  environment["LD_AUDIT"] = sandbox.Inside("helpers/libwarpwatch-auditor.so");
  environment[kReplacementsVariable] = sandbox.Inside("jit-libraries");
  environment[kCompiledFolderVariable] = sandbox.Inside("compiled");
}

std::map<std::string, fs::path> JitFolder::Mounts() const {
  return toolchain_ ? toolchain_->Mounts() : std::map<std::string, fs::path>();
}

absl::Status JitFolder::AssembleReferees(const std::string& script) {
  if (!toolchain_) return absl::OkStatus();
  return toolchain_->AssembleReferees(script);
}

std::vector<fs::path> JitFolder::CachedFiles() const {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(context_.folder / "cache", error), end;
       !error && entry != end; entry.increment(error)) {
    if (IsFile(*entry))
      files.push_back(entry->path().lexically_relative(context_.folder / "cache"));
  }
  return files;
}

bool JitFolder::HasCachedFiles() const { return !CachedFiles().empty(); }

std::vector<fs::path> JitFolder::TuningResults() const {
  // These are Triton's, Inductor's for single kernels and for matrix products, and XLA's.
  static const LazyRE2 kResult = {
      R"(\.autotune\.json$|\.best_config$|^inductor/cache/|_autotune_cache_dir/)"};
  std::vector<fs::path> files = CachedFiles();
  std::erase_if(files,
                [](const fs::path& file) { return !RE2::PartialMatch(file.native(), *kResult); });
  return files;
}

bool JitFolder::Withhold(const std::string& library) {
  const bool was_given = std::ranges::any_of(
      ListFolder(context_.folder / "jit-libraries"),
      [&](const fs::path& file) { return file.filename().string().starts_with("lib" + library); });
  return was_given && withheld_.emplace(variant_->index(), library).second;
}

void FixModificationTime(const fs::path& file) {
  // Some tools refuse a time before 1980.
  constexpr time_t kYear2001 = 1'000'000'000;
  const std::array<timespec, 2> times = {{{0, UTIME_OMIT}, {kYear2001, 0}}};
  utimensat(AT_FDCWD, file.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

}  // namespace warpwatch
