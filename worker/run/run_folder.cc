#include "worker/run/run_folder.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>

#include "lib/files/locations.h"
#include "lib/suite/bytecode.h"
#include "lib/suite/limits.h"
#include "lib/toolkit/probe.h"
#include "worker/inventory/toolkits.h"
#include "worker/run/outcome.h"
#include "worker/tracer/trace_format.h"

namespace warpwatch {

absl::StatusOr<Program> RunFolder::Fetch(const v1::RunVariant& variant) {
  const std::stop_token stop = context_.attempt.stop_token();
  Program program{.artifact_digest = variant.artifact(), .variant = &variant};
  ASSIGN_OR_RETURN(program.snapshot, context_.blobs.FetchTree(variant.snapshot(), stop));
  ASSIGN_OR_RETURN(program.artifact, context_.blobs.FetchTree(variant.artifact(), stop));
  if (!benchmark_.data().empty()) {
    ASSIGN_OR_RETURN(data_, context_.blobs.FetchTree(benchmark_.data(), stop));
  }
  RETURN_IF_ERROR(context_.blobs.FetchFiles(program.snapshot, /*prefix=*/"", stop));
  RETURN_IF_ERROR(context_.blobs.FetchFiles(data_, /*prefix=*/"", stop));
  // The artifact's record of the nvcc calls is not needed to run the program.
  for (const char* prefix : {"files/", "lib/"})
    RETURN_IF_ERROR(context_.blobs.FetchFiles(program.artifact, prefix, stop));
  for (const v1::TreeFile& file : program.artifact.files()) {
    google::protobuf::Message* message = nullptr;
    if (file.path() == "kernels") message = &program.build;
    if (file.path() == "catalog") message = &program.catalog;
    if (message == nullptr) continue;
    ASSIGN_OR_RETURN(const fs::path copy, context_.blobs.Fetch(file.digest(), stop));
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(copy));
    if (!message->ParseFromString(bytes))
      return Failure("the file \"{}\" in a build artifact is corrupt", file.path());
  }
  return program;
}

absl::StatusOr<std::string> RunFolder::Share(const Program& program,
                                             const std::string& path) const {
  if (path.starts_with('/')) return path;
  const fs::path input = context_.inputs / program.artifact_digest / ".artifact" / path;
  const auto file = std::ranges::find(program.artifact.files(), path, &v1::TreeFile::path);
  if (file == program.artifact.files().end()) return Failure("a build artifact lacks {}", path);
  if (!IsFile(input))
    RETURN_IF_ERROR(context_.blobs.Share(*file, input, context_.attempt.stop_token()));
  return input;
}

absl::StatusOr<Command> RunFolder::Prepare(const Program& program, const TracerPlan* plan,
                                           Strings wrapper) {
  const std::stop_token stop = context_.attempt.stop_token();
  for (const char* name : {"source", "lib", "trace", "home", "tmp"}) {
    RemoveAll(context_.folder / name);
    RETURN_IF_ERROR(MakeFolder(context_.folder / name));
  }
  RETURN_IF_ERROR(context_.blobs.Unpack(program.snapshot, "", PathOf(""), stop));
  RETURN_IF_ERROR(context_.blobs.Unpack(program.artifact, "files/", PathOf(""), stop));
  RETURN_IF_ERROR(context_.blobs.Link(program.artifact, "lib/", context_.folder / "lib",
                                      context_.inputs / program.artifact_digest, stop));
  RETURN_IF_ERROR(context_.blobs.Link(data_, "", PathOf(""), context_.inputs / "data", stop));
  // The snapshot may hold output files from a run on the user's machine. They must not be mistaken
  // for this process's output.
  if (!benchmark_.result_file().empty()) RemoveAll(PathOf(benchmark_.result_file()));
  for (const v1::OutputCheck& check : benchmark_.check().outputs()) {
    if (!check.file().empty()) RemoveAll(PathOf(check.file()));
  }
  if (plan != nullptr) RETURN_IF_ERROR(WritePlan(program, *plan));
  Environment environment = EnvironmentOf(program, plan);
  Confinement confinement{.gpu = &gpu_};
  if (program.environment)
    RETURN_IF_ERROR(program.environment->Activate(context_, environment, confinement));
  if (program.variant->has_jit()) {
    RETURN_IF_ERROR(jit_.Enter(*program.variant));
    if (!jit_.HasCachedFiles())
      RETURN_IF_ERROR(
          context_.blobs.Unpack(program.artifact, "tuning/", context_.folder / "cache", stop));
    if (program.environment && program.environment->NeedsBytecodeCache())
      environment.try_emplace(kBytecodeVariable);
    jit_.AddVariables(environment);
    confinement.mounts.merge(jit_.Mounts());
    for (const v1::TreeFile& file : program.snapshot.files())
      FixModificationTime(PathOf(file.path()));
  }
  wrapper.insert(wrapper.end(), {"/bin/sh", "-c", benchmark_.command()});
  Command command = sandbox_.Confine({.arguments = std::move(wrapper),
                                      .folder = "source",
                                      .environment = std::move(environment),
                                      .time_limit = TimeLimitOf(benchmark_)},
                                     confinement);
  command.watch = [this, watch_quota = command.watch](pid_t root) -> std::string {
    if (WasEnded()) return "was ended by the tracer";
    return watch_quota ? watch_quota(root) : "";
  };
  return command;
}

absl::Status RunFolder::WritePlan(const Program& program, TracerPlan plan) const {
  plan.follows_modules = program.variant->has_jit();
  if (plan.follows_modules && plan.kernels.empty()) plan.module_folder = sandbox_.Inside("modules");
  for (KernelPlan& kernel : plan.kernels) {
    if (program.traced_names.contains(kernel.name))
      kernel.traced_name = program.traced_names.at(kernel.name);
  }
  return WriteFile(PlanPath(), PlanToJson(plan));
}

Command RunFolder::Tool(const Program& program, Strings arguments) const {
  return sandbox_.Confine({.arguments = std::move(arguments),
                           .environment = EnvironmentOf(program, /*plan=*/nullptr),
                           .time_limit = absl::Minutes(10)},
                          {.gpu = &gpu_});
}

// The search order is the chosen driver, the toolkit's libraries, the libraries that the build
// made, and then the LD_LIBRARY_PATH of the benchmark and of the worker.
std::string RunFolder::LibraryPathOf(const Program& program,
                                     const std::string& benchmark_path) const {
  Strings folders = {program.driver_folder, sandbox_.Inside("lib")};
  for (const v1::TreeFile& file : program.artifact.files()) {
    std::string folder;
    // The pattern matches a shared library among the build's outputs, and captures its folder.
    if (!RE2::FullMatch(file.path(), R"(files/(.*/)?[^/]*\.so[.\d]*)", &folder)) continue;
    folder = sandbox_.Inside("source/" + folder);
    if (std::ranges::count(folders, folder) == 0) folders.push_back(folder);
  }
  folders.push_back(benchmark_path);
  // On some machines, the installed driver is found only through the worker's path.
  folders.push_back(EnvironmentVariable("LD_LIBRARY_PATH"));
  std::erase(folders, "");
  return fmt::to_string(fmt::join(folders, ":"));
}

Environment RunFolder::EnvironmentOf(const Program& program, const TracerPlan* plan) const {
  Environment environment = CleanEnvironment();
  environment["HOME"] = sandbox_.Inside("home");
  environment["TMPDIR"] = sandbox_.Inside("home");
  for (const auto& [name, value] : benchmark_.environment()) environment[name] = value;
  environment["LD_LIBRARY_PATH"] = LibraryPathOf(program, environment["LD_LIBRARY_PATH"]);
  environment["CUDA_VISIBLE_DEVICES"] = gpu_.uuid();
  if (plan == nullptr) return environment;
  EnableTracer(context_.inventory, gpu_, context_.folder / "trace", environment);
  environment[kTracerPlanVariable] = PlanPath();
  if (!plan->quick.nvtx_range.empty())
    environment["NVTX_INJECTION64_PATH"] = environment["CUDA_INJECTION64_PATH"];
  return environment;
}

bool RunFolder::WasEnded() const { return IsFile(context_.folder / "trace" / kEndedMarker); }

absl::StatusOr<Trace> RunFolder::ReadTrace() const {
  Strings files;
  std::uintmax_t bytes = 0;
  for (const fs::path& path : ListFolder(context_.folder / "trace")) {
    std::error_code error;
    if (!IsFile(path) || path.filename() == kEndedMarker) continue;
    bytes += fs::file_size(path, error);
    if (std::cmp_greater(bytes, kMaxTraceBytes)) {
      return Trace{.error =
                       fmt::format("its trace exceeds the limit of {} MiB", kMaxTraceBytes >> 20)};
    }
    ASSIGN_OR_RETURN(files.emplace_back(), ReadFile(path));
  }
  return ParseTrace(files);
}

void EnableTracer(const v1::Inventory& inventory, const v1::Gpu& gpu, const fs::path& trace_folder,
                  Environment& environment) {
  environment["CUDA_INJECTION64_PATH"] = HelperPath("libwarpwatch-tracer.so");
  environment[kCuptiVariable] = ChooseCupti(inventory, gpu.arch());
  environment[kTraceFolderVariable] = trace_folder;
}

}  // namespace warpwatch
