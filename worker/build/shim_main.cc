// warpwatch-nvcc FOLDER ARGUMENT...
//
// Stands in for nvcc in every build; worker/build/shim.h says what it records.

#include <re2/re2.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "lib/files/files.h"
#include "lib/toolkit/options.h"
#include "worker/build/shim.h"

namespace warpwatch {
namespace {

// The status with which a shell reports that it could not run a command.
constexpr int kCannotRun = 127;

// mkdir is atomic, so parallel calls get different folders.
absl::StatusOr<fs::path> NewCallFolder(const fs::path& calls) {
  RETURN_IF_ERROR(MakeFolder(calls));
  for (int number = 1;; ++number) {
    fs::path folder = calls / std::to_string(number);
    if (mkdir(folder.c_str(), 0777) == 0) return folder;
    if (errno != EEXIST) return FileError("make", folder);
  }
}

std::vector<fs::path> SourceFiles(const NvccOptions& options) {
  std::vector<fs::path> sources;
  for (const NvccOption& option : options) {
    if (option.IsSourceFile()) sources.emplace_back(option.words.front());
  }
  return sources;
}

// PTX with the directive ".target sm_90a" can be assembled only for sm_90a, and not for sm_90.
std::string ArchForSources(const std::vector<fs::path>& sources, const std::string& arch) {
  // Captures the arch and then its suffix.
  static const LazyRE2 kTarget = {R"((?m)^\s*\.target\s+(sm_\d+)([af])\b)", RE2::Latin1};
  for (const fs::path& source : sources) {
    std::string target;
    std::string suffix;
    if (source.extension() != ".ptx" ||
        !RE2::PartialMatch(ReadFile(source).value_or(""), *kTarget, &target, &suffix)) {
      continue;
    }
    if (target == arch) return arch + suffix;
  }
  return arch;
}

// A line of shell that copies a file if it is a regular one, and so not if it is /dev/stdout.
std::string CopyLine(const fs::path& from, const fs::path& to) {
  return fmt::format("[ -f {0} ] && cp -- {0} {1}\n", ShellJoin({from}), ShellJoin({to}));
}

// nvcc's --keep saves only intermediate files. These lines of shell add the PTX or cubin that a
// call reads or writes, each named after its source.
std::string SaveDeviceCodeLines(const NvccOptions& options, const fs::path& folder) {
  std::vector<fs::path> sources = SourceFiles(options);
  std::string lines;
  for (const fs::path& source : sources) {
    if (source.extension() == ".ptx") lines += CopyLine(source, folder / source.filename());
  }
  const std::string extension = DeviceOutputExtension(options);
  if (extension != ".ptx" && extension != ".cubin") return lines;
  const NvccOption* output = FindOption(options, {"-o", "--output-file"});
  const NvccOption* output_folder = FindOption(options, {"-odir", "--output-directory"});
  // This is nvcc's name for the output of a device link.
  if (sources.empty()) sources.emplace_back("a_dlink");
  for (const fs::path& source : sources) {
    const fs::path name = source.filename().replace_extension(extension);
    fs::path written = output == nullptr ? name : fs::path(output->Value());
    if (output_folder != nullptr) written = output_folder->Value() / written;
    // After a failure, the file may be left from an earlier build.
    lines += "[ $status = 0 ] && " + CopyLine(written, folder / name);
  }
  return lines;
}

// A line of shell that gives a project the intermediate files that its own --keep asks for. Only
// their names have a dot.
std::string ReturnKeptFilesLine(const NvccOptions& options, const fs::path& folder) {
  if (FindOption(options, {"-keep", "--keep", "-save-temps", "--save-temps"}) == nullptr) return "";
  const NvccOption* keep_folder = FindOption(options, {"-keep-dir", "--keep-dir"});
  return fmt::format("cp -- {}/*.* {} 2>/dev/null\n", ShellJoin({folder}),
                     ShellJoin({keep_folder == nullptr ? "." : keep_folder->Value()}));
}

// A script that runs its arguments, fills the call's folder, and exits with their status.
std::string RecordingScript(const NvccOptions& options, const fs::path& folder) {
  return fmt::format(
      "\"$@\" 2>{0}; status=$?; times >{1}; cat {0} >&2\n"
      "[ $status = 0 ] || : >{2}\n{3}{4}exit $status",
      ShellJoin({folder / "log"}), ShellJoin({folder / "cpu"}), ShellJoin({folder / "failed"}),
      ReturnKeptFilesLine(options, folder), SaveDeviceCodeLines(options, folder));
}

// Replaces this process by the real nvcc, and so returns only on failure.
absl::Status BecomeNvcc(const fs::path& task_folder, const Strings& given) {
  ASSIGN_OR_RETURN(const std::string host_compiler, ReadFile(task_folder / "compiler"));
  ASSIGN_OR_RETURN(const std::string archs, ReadFile(task_folder / "archs"));
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(task_folder / "spec"));
  v1::BuildSpec spec;
  if (!spec.ParseFromString(bytes)) return Failure("the build's specification is damaged");
  const Strings arguments = GatherArguments(given);
  const NvccOptions options = GroupNvccOptions(arguments);
  spec.set_arch(ArchForSources(SourceFiles(options), spec.arch()));
  v1::CompilerCall call = ApplyVariant(arguments, spec, host_compiler, Split(archs, "\n"));
  call.set_folder(ValidText(fs::proximate(".", task_folder / "source").string()));
  ASSIGN_OR_RETURN(const fs::path folder, NewCallFolder(task_folder / "calls"));
  RETURN_IF_ERROR(WriteFile(folder / "call", call.SerializeAsString()));

  const fs::path toolkit = task_folder / (spec.ptxas_toolkit().empty() ? "toolkit" : "mixed");
  Strings command = {"/bin/sh", "-c", RecordingScript(options, folder), "nvcc",
                     toolkit / "bin/nvcc"};
  if (!spec.library_toolkit().empty())
    command.push_back("-L" + (task_folder / "borrowed").string());
  command.insert(command.end(), call.arguments().begin(), call.arguments().end());
  command.insert(command.end(),
                 {"-DWARPWATCH_SHIM", "-include", fs::proximate(task_folder / "stamp.h").string(),
                  "-Xptxas=-v", "-Xnvlink=-v", "--time", fs::proximate(folder / "times").string(),
                  "--keep", "--keep-dir", fs::proximate(folder).string()});
  std::vector<char*> pointers;
  for (std::string& word : command) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  setenv(kInsideShimVariable, "1", /*replace=*/1);
  execv(pointers[0], pointers.data());
  return FileError("start", command[0]);
}

}  // namespace
}  // namespace warpwatch

int main(int argc, char** argv) {
  if (argc < 2) return warpwatch::kCannotRun;
  const absl::Status status = warpwatch::BecomeNvcc(argv[1], {argv + 2, argv + argc});
  fmt::print(stderr, "warpwatch-nvcc: {}\n", warpwatch::Message(status));
  return warpwatch::kCannotRun;
}
