#include "worker/jit/python_environment.h"

#include <re2/re2.h>

#include "lib/blobs/digest.h"
#include "lib/suite/bytecode.h"
#include "lib/toolkit/probe.h"

namespace warpwatch {
namespace {

constexpr char kEnvironmentMount[] = "environment";
constexpr absl::Duration kMakingTimeLimit = absl::Hours(1);
constexpr std::size_t kShownErrorLines = 10;

// Of two packages with one name, Python imports the first.
constexpr char kListPackages[] = R"py(
import glob, importlib.metadata, os, re, sys
found = {}
for package in importlib.metadata.distributions():
    found.setdefault(re.sub("[-_.]+", "-", package.metadata["Name"] or "").lower(), package.version)
for record in glob.glob(glob.escape(sys.prefix) + "/conda-meta/*-*-*.json"):
    found.setdefault(*os.path.basename(record).rsplit("-", 2)[:2])
found["python"] = sys.version.split()[0]
for name, version in found.items():
    print("package", name, version)
)py";

absl::StatusOr<std::string> RunInTask(const Command& command, const Confinement& confinement,
                                      const TaskContext& context, const std::string& purpose) {
  ASSIGN_OR_RETURN(const Exit exit, Run(context.sandbox.Confine(command, confinement),
                                        context.attempt.stop_token()));
  if (exit.ok()) return ValidText(exit.output);
  return BadInput("{} {}:\n{}", purpose, exit.Describe(command.time_limit),
                  LastLines(exit.output, kShownErrorLines));
}

// An environment holds its own absolute path, so it is made where it will be mounted.
absl::Status MakeEnvironment(const v1::EnvironmentSpec& spec, bool is_conda, const fs::path& root,
                             const TaskContext& context) {
  context.attempt.SetProgress("making the environment " + spec.name());
  RemoveAll(context.folder / kEnvironmentMount);
  RETURN_IF_ERROR(MakeFolder(context.folder / "home"));
  const std::string file = is_conda ? "environment.yml" : "requirements.txt";
  RETURN_IF_ERROR(WriteFile(context.folder / file, spec.file()));
  const char* script =
      is_conda
          ? R"(micromamba create --yes --always-copy --prefix "$0" --file "$1")"
          : R"(uv venv --no-managed-python "$0" && uv pip install --compile-bytecode --python "$0" -r "$1")";
  Command command{
      .arguments = {"/bin/sh", "-c", script, context.sandbox.Inside(kEnvironmentMount), file},
      .environment = CleanEnvironment(),
      .time_limit = kMakingTimeLimit,
      .on_output = [&](std::string_view bytes) { context.attempt.Log(bytes); }};
  command.environment["HOME"] = context.sandbox.Inside("home");
  // The worker's administrator chooses the proxies, mirrors and certificates.
  for (const auto& [name, value] : InheritedEnvironment()) {
    if (RE2::FullMatch(name, "(?i).*_proxy|SSL_CERT_.*|UV_(DEFAULT_)?INDEX.*|CONDA_CHANNEL_ALIAS"))
      command.environment.emplace(name, value);
  }
  const bool network = std::ranges::count(context.inventory.features(), "network") > 0;
  RETURN_IF_ERROR(RunInTask(command, {.network = network}, context,
                            fmt::format("making it with {}{}", is_conda ? "micromamba" : "uv",
                                        network ? "" : ", and without --allow-network,")));
  context.sandbox.RemoveUnsafeFiles();
  if (rename((context.folder / kEnvironmentMount).c_str(), root.c_str()) != 0)
    return FileError("keep the environment in", root);
  return absl::OkStatus();
}

absl::StatusOr<PythonEnvironment> LocateEnvironment(const v1::EnvironmentSpec& spec,
                                                    const TaskContext& context) {
  const auto& offered = context.inventory.environments();
  if (!spec.has_file())
    return PythonEnvironment{offered.contains(spec.name()) ? offered.at(spec.name()) : spec.name()};
  const bool is_conda = RE2::PartialMatch(spec.name(), R"((?i)\.ya?ml$)");
  const fs::path root =
      context.cache / "environments" / Digest((is_conda ? "conda " : "pip ") + spec.file());
  RETURN_IF_ERROR(MakeFolder(root.parent_path()));
  ASSIGN_OR_RETURN(const Descriptor lock, LockFile(root.string() + ".lock", /*wait=*/true));
  if (!IsFolder(root)) RETURN_IF_ERROR(MakeEnvironment(spec, is_conda, root, context));
  // The cache keeps what has been used lately.
  std::error_code ignored;
  fs::last_write_time(root, fs::file_time_type::clock::now(), ignored);
  return PythonEnvironment{root, kEnvironmentMount};
}

}  // namespace

bool PythonEnvironment::NeedsBytecodeCache() const {
  Strings folders;
  for (const fs::path& version : ListFolder(root / "lib"))
    folders.push_back(version / "site-packages");
  return LacksBytecode(folders);
}

absl::Status PythonEnvironment::Activate(const TaskContext& context, Environment& variables,
                                         Confinement& confinement) const {
  const fs::path seen = PathInTask(context);
  if (!mount_point.empty()) {
    RemoveAll(context.folder / mount_point);
    RETURN_IF_ERROR(Sandbox::MakeMountPoint(root, context.folder / mount_point));
    confinement.mounts[mount_point] = root;
  }
  variables["PATH"] = (seen / "bin").string() + ":" + variables["PATH"];
  variables[IsFolder(root / "conda-meta") ? "CONDA_PREFIX" : "VIRTUAL_ENV"] = seen;
  variables["PYTHONDONTWRITEBYTECODE"] = "1";
  return absl::OkStatus();
}

absl::StatusOr<PythonEnvironment> OpenEnvironment(const v1::EnvironmentSpec& spec,
                                                  const TaskContext& context) {
  ASSIGN_OR_RETURN(PythonEnvironment environment, LocateEnvironment(spec, context));
  const fs::path python = environment.PathInTask(context) / "bin/python";
  Command command{.arguments = {"/bin/sh", "-c", R"("$0" -c "$1")", python, kListPackages},
                  .environment = CleanEnvironment(),
                  .time_limit = absl::Minutes(1)};
  Confinement confinement;
  RETURN_IF_ERROR(environment.Activate(context, command.environment, confinement));
  ASSIGN_OR_RETURN(const std::string listed, RunInTask(command, confinement, context, python));
  for (const std::string& line : Split(listed, "\n")) {
    const Strings words = Split(line, " ");
    if (words.size() == 3 && words[0] == "package") environment.packages[words[1]] = words[2];
  }
  return environment;
}

}  // namespace warpwatch
