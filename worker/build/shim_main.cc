// warpwatch-nvcc FOLDER ARGUMENT...
//
// Stands in for nvcc in every build; worker/build/shim.h says what it records.

#include <sys/stat.h>
#include <unistd.h>

#include <vector>

#include "lib/files/files.h"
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

// Replaces this process by the real nvcc, and so returns only on failure.
absl::Status BecomeNvcc(const fs::path& task_folder, const Strings& arguments) {
  ASSIGN_OR_RETURN(const std::string host_compiler, ReadFile(task_folder / "compiler"));
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(task_folder / "spec"));
  v1::BuildSpec spec;
  if (!spec.ParseFromString(bytes)) return Failure("the build's specification is damaged");
  v1::CompilerCall call = ApplyVariant(arguments, spec, host_compiler);
  call.set_folder(ValidText(fs::proximate(".", task_folder / "source").string()));
  ASSIGN_OR_RETURN(const fs::path folder, NewCallFolder(task_folder / "calls"));
  RETURN_IF_ERROR(WriteFile(folder / "call", call.SerializeAsString()));

  const fs::path toolkit = task_folder / (spec.ptxas_toolkit().empty() ? "toolkit" : "mixed");
  // The shell saves nvcc's standard error in the log, which is $0, and then passes it on.
  Strings command = {"/bin/sh", "-c", R"("$@" 2>"$0"; status=$?; cat "$0" >&2; exit $status)",
                     folder / "log", toolkit / "bin/nvcc"};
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
