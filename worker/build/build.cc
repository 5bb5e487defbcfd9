#include "worker/build/build.h"

#include <re2/re2.h>

#include <algorithm>
#include <optional>

#include "lib/codegen/elf.h"
#include "lib/files/locations.h"
#include "lib/rpc/upload.h"
#include "lib/toolkit/libraries.h"
#include "lib/toolkit/probe.h"
#include "worker/build/calls.h"
#include "worker/build/failures.h"
#include "worker/build/kernel_selection.h"
#include "worker/build/leftovers.h"
#include "worker/build/listings.h"
#include "worker/build/outputs.h"
#include "worker/build/prepare.h"
#include "worker/build/ptx_files.h"
#include "worker/build/replay_catalog.h"
#include "worker/build/shim.h"
#include "worker/build/stages.h"
#include "worker/build/toolkit_view.h"
#include "worker/task/retry.h"

namespace warpwatch {
namespace {

constexpr absl::Duration kDefaultTimeLimit = absl::Minutes(30);
// The referees get as long as the build took, and at least this long.
constexpr absl::Duration kMinRefereeTime = absl::Minutes(1);

absl::StatusOr<bool> DefinesMain(const fs::path& object) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(object));
  const auto elf = Elf::Parse(bytes);
  return elf.ok() && std::ranges::any_of(elf->Symbols(), [](const ElfSymbol& symbol) {
           return symbol.defined && symbol.name == "main";
         });
}

class Builder {
 public:
  Builder(const v1::BuildSpec& spec, const Toolkits& toolkits, std::string host_compiler,
          const TaskContext& place)
      : spec_(spec),
        build_(spec.build()),
        toolkits_(toolkits),
        toolkit_(toolkits.own),
        host_compiler_(std::move(host_compiler)),
        place_(place),
        source_(place.folder / "source"),
        time_limit_(build_.has_timeout_seconds() ? absl::Seconds(build_.timeout_seconds())
                                                 : kDefaultTimeLimit) {}

  absl::StatusOr<v1::BuildResult> Run() {
    ASSIGN_OR_RETURN(environment_, MakeToolkitView(place_, spec_, toolkit_, host_compiler_));
    place_.attempt.Log(fmt::format("nvcc {} at {}, with {}\n", toolkit_.version(), toolkit_.root(),
                                   spec_.host_compiler()));
    const auto compile =
        build_.command().empty() ? &Builder::CompileAndLink : &Builder::RunOwnBuild;
    for (const auto step : {&Builder::SetUpOtherToolkits, &Builder::UnpackSource, compile,
                            &Builder::CollectResults}) {
      RETURN_IF_ERROR((this->*step)());
      if (failure_) return *failure_;
    }
    place_.attempt.SetProgress("storing the artifact");
    ASSIGN_OR_RETURN(const v1::Tree tree, DescribeTree(artifact_));
    const auto upload = [&] { return UploadTree(place_.farm, tree, artifact_, stop()); };
    ASSIGN_OR_RETURN(*result_.mutable_artifact(), RetryWhileUnavailable(stop(), upload));
    result_.set_outcome(v1::BUILD_OUTCOME_BUILT);
    return result_;
  }

 private:
  std::stop_token stop() const { return place_.attempt.stop_token(); }

  void Fail(v1::BuildOutcome outcome, const std::string& error) {
    failure_.emplace().set_outcome(outcome);
    failure_->set_error(ValidText(error));
  }

  // Sets up the ptxas and the libraries that the variant takes from other toolkits.
  absl::Status SetUpOtherToolkits() {
    if (!spec_.ptxas_toolkit().empty()) other_toolkits_["ptxas-toolkit"] = toolkits_.ptxas.root();
    if (!spec_.library_toolkit().empty())
      other_toolkits_["library-toolkit"] = toolkits_.libraries.root();
    for (const auto& [name, root] : other_toolkits_)
      RETURN_IF_ERROR(Sandbox::MakeMountPoint(root, place_.folder / name));
    const Sandbox& sandbox = place_.sandbox;
    if (!spec_.library_toolkit().empty()) {
      RETURN_IF_ERROR(LinkToolkitLibraries(toolkits_.libraries, sandbox.Inside("library-toolkit"),
                                           place_.folder / "borrowed"));
    }
    if (spec_.ptxas_toolkit().empty()) return absl::OkStatus();
    const Command mix{
        .arguments = {SharedDataPath("mix-toolkits"), "toolkit", "ptxas-toolkit", "mixed"},
        .environment = CleanEnvironment()};
    return OutputOf(sandbox.Confine(
                        mix, {.toolkit = toolkit_.root(), .other_toolkits = other_toolkits_}))
        .status();
  }

  absl::Status UnpackSource() {
    ASSIGN_OR_RETURN(const v1::Tree snapshot, place_.blobs.FetchTree(spec_.snapshot(), stop()));
    if (!build_.prepare().empty()) {
      RETURN_IF_ERROR(Prepare(spec_, snapshot, place_, [this] { return RunPrepare(); }));
    }
    // The snapshot may hold the results of a build that the user ran in the same folder.
    const Strings old_outputs = LeftOverOutputs(build_, snapshot);
    v1::Tree wanted;
    // Consecutive files usually share a folder, which is then checked once.
    fs::path checked_folder;
    for (const v1::TreeFile& file : snapshot.files()) {
      // The prepare step may have put a link to another place where the snapshot has a folder.
      const fs::path parent = (source_ / file.path()).parent_path();
      if (parent != checked_folder) {
        if (RealPath(parent) != parent) continue;
        RETURN_IF_ERROR(MakeFolder(parent));
        checked_folder = parent;
      }
      const bool left_over =
          file.path().ends_with("CMakeCache.txt") || IsWithin(file.path(), old_outputs);
      if (!IsFile(source_ / file.path()) && !left_over) *wanted.add_files() = file;
    }
    RETURN_IF_ERROR(place_.blobs.Unpack(wanted, "", source_, stop()));
    for (const v1::TreeFile& file : wanted.files())
      RETURN_IF_ERROR(OutdateIfBinary(source_ / file.path()));
    return absl::OkStatus();
  }

  absl::StatusOr<PrepareReuse> RunPrepare() {
    const bool network = std::ranges::count(place_.inventory.features(), "network") > 0;
    Environment environment = environment_;
    for (const auto& [name, value] : InheritedEnvironment()) {
      if (Lower(name).ends_with("_proxy")) environment.emplace(name, value);
    }
    place_.attempt.Log(fmt::format("$ {}\n", build_.prepare()));
    RETURN_IF_ERROR(Execute({"/bin/sh", "-c", build_.prepare()}, environment, network));
    result_.clear_seconds();
    elapsed_ = absl::ZeroDuration();
    if (!failure_) {
      if (!ListCalls(place_.folder).empty()) return PrepareReuse::kNone;
      return toolkit_was_used_ ? PrepareReuse::kSameToolchain : PrepareReuse::kAllVariants;
    }
    failure_->mutable_error()->insert(
        0, network ? "The prepare step failed:\n"
                   : "The prepare step failed. It had no network, which a worker's --allow-network "
                     "or WARPWATCH_ALLOW_NETWORK=1 gives it.\n");
    return PrepareReuse::kNone;
  }

  absl::Status RunOwnBuild() {
    place_.attempt.SetProgress(FirstLines(build_.command(), 1));
    place_.attempt.Log(fmt::format("$ {}\n", build_.command()));
    RETURN_IF_ERROR(Execute({"/bin/sh", "-c", build_.command()}, environment_, /*network=*/false));
    if (failure_) return absl::OkStatus();
    auto outputs = FindOutputs(build_, source_);
    if (absl::IsInvalidArgument(outputs.status())) {
      Fail(v1::BUILD_OUTCOME_FAILED, Message(outputs.status()));
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(outputs_, std::move(outputs));
    ReportFailedCalls(ListCalls(place_.folder), result_);
    result_.set_runnable(true);
    return absl::OkStatus();
  }

  absl::Status CompileAndLink() {
    Strings link;
    for (const std::string& source : build_.sources()) {
      place_.attempt.SetProgress("compiling " + source);
      // Without separate compilation, PTX is a module of its own, and cannot be linked.
      const bool is_module = source.ends_with(".ptx") && !UsesSeparateCompilation();
      const std::string object =
          is_module ? "../module.fatbin" : fmt::format("../{}.o", link.size() + 1);
      RETURN_IF_ERROR(Nvcc({is_module ? "-fatbin" : "-c",
                            source.starts_with('-') ? "./" + source : source, "-o", object}));
      if (failure_) return absl::OkStatus();
      if (is_module) continue;
      ASSIGN_OR_RETURN(const bool has_main, DefinesMain(source_ / object));
      if (has_main) result_.set_runnable(true);
      link.push_back(object);
    }
    place_.attempt.SetProgress("linking");
    if (!result_.runnable()) return LinkDeviceCode(link);
    // With libstdc++ linked statically, the program needs only glibc on the machine that runs it.
    link.insert(link.end(), {"-o", "../program", "-Xcompiler=-static-libstdc++,-static-libgcc",
                             "-Xlinker=--as-needed"});
    for (const v1::Library& library : spec_.libraries())
      std::ranges::copy(LinkOptions(library.name()), std::back_inserter(link));
    // Before glibc 2.34, as in an installed GCC's sysroot, these libraries are separate from libc.
    link.insert(link.end(), {"-ldl", "-lpthread", "-lrt"});
    outputs_[build_.name()] = place_.folder / "program";
    return Nvcc(link);
  }

  bool UsesSeparateCompilation() const {
    const auto enables_it = [](const std::string& flag) {
      return RE2::PartialMatch(
          flag, "^-(rdc|dc$|dlto|lto|-relocatable-device-code|-device-c$|-dlink-time-opt)");
    };
    return std::ranges::any_of(build_.flags(), enables_it) ||
           std::ranges::any_of(spec_.flags(), enables_it);
  }

  // Separately compiled kernels get their final code and figures only here. A failure is
  // ignored, since code without a main may call functions that are defined elsewhere.
  absl::Status LinkDeviceCode(Strings objects) {
    if (!UsesSeparateCompilation()) return absl::OkStatus();
    objects.insert(objects.end(), {"-dlink", "-o", "../linked.o"});
    RETURN_IF_ERROR(Nvcc(objects));
    failure_.reset();
    return absl::OkStatus();
  }

  // Gives figures and machine code to the kernels that the build left as PTX.
  absl::Status AssemblePtx() {
    if (spec_.ptx_only()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Strings files, FindUnassembledPtx(ListCalls(place_.folder), outputs_));
    const bool has_program = std::ranges::any_of(
        outputs_, [](const auto& output) { return IsProgramOrLibrary(output.second); });
    for (const std::string& file : files) {
      place_.attempt.SetProgress("assembling " + fs::path(file).filename().string());
      RETURN_IF_ERROR(Nvcc({"-fatbin", file, "-o", "../module.fatbin"}));
      if (!failure_) continue;
      if (failure_->outcome() == v1::BUILD_OUTCOME_TIMED_OUT) break;
      // The PTX may call functions that are linked in at run time.
      failure_.reset();
      RETURN_IF_ERROR(Nvcc({"-fatbin", "-rdc=true", file, "-o", "../module.fatbin"}));
      // A program may complete its PTX before loading it, so it need not be valid yet.
      if (has_program) failure_.reset();
      if (failure_) break;
    }
    return absl::OkStatus();
  }

  absl::Status CollectResults() {
    // The program cannot load the cubins that AssemblePtx goes on to make.
    const RecordedCalls own_calls = ListCalls(place_.folder);
    ASSIGN_OR_RETURN(const std::string escape,
                     AddOutputs(outputs_, toolkits_, !own_calls.empty(), result_, artifact_));
    if (!escape.empty()) {
      Fail(v1::BUILD_OUTCOME_UNSUPPORTED, escape);
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(AssemblePtx());
    if (failure_) return absl::OkStatus();
    const RecordedCalls calls = ListCalls(place_.folder);
    if (calls.empty()) {
      Fail(v1::BUILD_OUTCOME_UNSUPPORTED, "its build never called $CUDACXX or the nvcc on PATH");
      return absl::OkStatus();
    }
    AddCalls(calls, result_, artifact_);
    ReportDroppedArchs(toolkit_, result_);
    FileMap products = outputs_;
    if (build_.outputs().empty()) products.merge(FindStaticLibraries(source_));
    RETURN_IF_ERROR(SelectKernels(calls, spec_, products, result_));
    for (const auto& [name, file] : artifact_) {
      if (name.starts_with("lib/"))
        result_.add_toolkit_libraries(fs::path(name).filename().string());
    }
    RETURN_IF_ERROR(AddListings(spec_, artifact_, place_, result_));
    if (result_.runnable()) {
      const auto run_script = std::bind_front(&Builder::AssembleReferees, this);
      RETURN_IF_ERROR(AddReplayCatalog(own_calls, place_.folder, run_script, artifact_));
    }
    v1::BuildResult kernels;
    *kernels.mutable_kernels() = result_.kernels();
    const fs::path kernels_file = place_.folder / "kernels";
    artifact_["kernels"] = kernels_file;
    return WriteFile(kernels_file, kernels.SerializeAsString());
  }

  // This is no part of the user's build, so it neither fails the build nor counts in its time.
  absl::Status AssembleReferees(const std::string& script) {
    place_.attempt.SetProgress("assembling without optimisation");
    RETURN_IF_ERROR(WriteFile(place_.folder / "referees.sh", script));
    const Command command{.arguments = {"/bin/sh", "referees.sh"},
                          .environment = CleanEnvironment(),
                          .time_limit = std::max(elapsed_, kMinRefereeTime),
                          .on_output = [&](std::string_view bytes) { place_.attempt.Log(bytes); }};
    const Confinement confinement{.toolkit = toolkit_.root(), .other_toolkits = other_toolkits_};
    RETURN_IF_ERROR(warpwatch::Run(place_.sandbox.Confine(command, confinement), stop()));
    place_.sandbox.RemoveUnsafeFiles();
    return absl::OkStatus();
  }

  absl::Status Nvcc(Strings arguments) {
    arguments.insert(arguments.end(), build_.flags().begin(), build_.flags().end());
    const v1::CompilerCall call = ApplyVariant(arguments, spec_, host_compiler_,
                                               {toolkit_.archs().begin(), toolkit_.archs().end()});
    place_.attempt.Log(
        fmt::format("$ nvcc {}\n", ShellJoin({call.arguments().begin(), call.arguments().end()})));
    arguments.insert(arguments.begin(), environment_.at("CUDACXX"));
    return Execute(std::move(arguments), environment_, /*network=*/false);
  }

  // Runs a command in the sandbox. If the command fails, this sets `failure_` and still returns OK.
  absl::Status Execute(Strings arguments, const Environment& environment, bool network) {
    // The shell saves the command's CPU time in the file that $0 names.
    arguments.insert(arguments.begin(),
                     {"/bin/sh", "-c", R"("$@"; status=$?; times >"$0"; exit $status)",
                      place_.sandbox.Inside("cpu")});
    const Command command{.arguments = arguments,
                          .folder = "source",
                          .environment = environment,
                          .time_limit = time_limit_ - elapsed_,
                          .on_output = [&](std::string_view bytes) { place_.attempt.Log(bytes); }};
    ASSIGN_OR_RETURN(
        const Exit exit,
        warpwatch::Run(place_.sandbox.Confine(command, {network, toolkit_.root(), other_toolkits_}),
                       stop()));
    toolkit_was_used_ = WasToolkitUsed(place_.folder);
    place_.sandbox.RemoveUnsafeFiles();
    elapsed_ += exit.elapsed;
    result_.set_seconds(result_.seconds() + ReadCpuSeconds(place_.folder / "cpu"));
    if (exit.ok()) return absl::OkStatus();

    const std::string error = ErrorLines(exit.output);
    // A full disk, or a failure of the sandbox or the shim, is not the user's fault.
    if (RE2::PartialMatch(error, "(?m)No space left on device|^(bwrap|warpwatch-nvcc): ")) {
      return Failure("cannot build: {}", error);
    }
    const std::string unsupported = WhyInputIsUnsupported(exit.output, toolkit_, spec_.arch());
    if (!unsupported.empty()) {
      Fail(v1::BUILD_OUTCOME_UNSUPPORTED, unsupported);
    } else if (exit.timed_out) {
      std::string reason = "it " + exit.Describe(time_limit_);
      const std::string stage = UnfinishedStage(place_.folder);
      if (!stage.empty()) reason += ", in " + stage;
      Fail(v1::BUILD_OUTCOME_TIMED_OUT, reason);
    } else if (!exit.exceeded.empty() || error.empty()) {
      Fail(v1::BUILD_OUTCOME_FAILED, "it " + exit.Describe(time_limit_));
    } else {
      Fail(v1::BUILD_OUTCOME_FAILED, error);
    }
    return absl::OkStatus();
  }

  const v1::BuildSpec& spec_;
  const v1::Build& build_;
  const Toolkits toolkits_;
  const v1::Toolkit& toolkit_;
  const std::string host_compiler_;
  const TaskContext& place_;
  const fs::path source_;
  const absl::Duration time_limit_;
  // Maps a mount point in the task's folder to a toolkit's root.
  std::map<std::string, fs::path> other_toolkits_;
  Environment environment_;
  // The time that counts towards `time_limit_`.
  absl::Duration elapsed_;
  // This is exact only after the first command, which is the prepare step if there is one.
  bool toolkit_was_used_ = false;
  FileMap outputs_;
  FileMap artifact_;
  v1::BuildResult result_;
  // Set when the user's code or build has failed. It is then returned in place of `result_`.
  std::optional<v1::BuildResult> failure_;
};

}  // namespace

absl::StatusOr<v1::BuildResult> Build(const v1::BuildSpec& spec, const TaskContext& place) {
  while (place.load.host_timed_runs > 0 && !place.attempt.stop_token().stop_requested()) {
    place.attempt.SetProgress("waiting for a measurement that needs a quiet CPU");
    InterruptibleSleep(place.attempt.stop_token());
  }
  const ScopedIncrement building(place.load.builds);
  const auto& toolkits = place.inventory.toolkits();
  const auto find = [&](const std::string& version) {
    return std::ranges::find(toolkits, version.empty() ? spec.toolkit() : version,
                             &v1::Toolkit::version);
  };
  const auto own = find(spec.toolkit());
  const auto ptxas = find(spec.ptxas_toolkit());
  const auto libraries = find(spec.library_toolkit());
  if (own == toolkits.end() || ptxas == toolkits.end() || libraries == toolkits.end())
    return Failure("a toolkit that the build needs is no longer on this worker");
  for (const v1::HostCompiler& compiler : own->host_compilers()) {
    if (compiler.name() == spec.host_compiler())
      return Builder(spec, {*own, *ptxas, *libraries}, compiler.path(), place).Run();
  }
  return Failure("toolkit {} with {} is no longer on this worker", spec.toolkit(),
                 spec.host_compiler());
}

}  // namespace warpwatch
