#include "worker/build/build.h"

#include <re2/re2.h>

#include <algorithm>
#include <optional>

#include "lib/codegen/elf.h"
#include "lib/suite/no_build.h"
#include "lib/toolkit/libraries.h"
#include "worker/build/calls.h"
#include "worker/build/kernel_selection.h"
#include "worker/build/leftovers.h"
#include "worker/build/listings.h"
#include "worker/build/loaded_reassembly.h"
#include "worker/build/outputs.h"
#include "worker/build/prepare.h"
#include "worker/build/ptx_files.h"
#include "worker/build/reassembly.h"
#include "worker/build/replay_catalog.h"
#include "worker/build/source_settings.h"
#include "worker/build/toolchain.h"
#include "worker/task/retry.h"

namespace warpwatch {
namespace {

absl::StatusOr<bool> DefinesMain(const fs::path& object) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(object));
  const auto elf = Elf::Parse(bytes);
  return elf.ok() && std::ranges::any_of(elf->Symbols(), [](const ElfSymbol& symbol) {
           return symbol.defined && symbol.name == "main";
         });
}

class Builder {
 public:
  Builder(const v1::BuildSpec& spec, const Toolkits& toolkits, Toolchain& toolchain,
          const TaskContext& place)
      : spec_(spec),
        build_(spec.build()),
        toolkits_(toolkits),
        toolchain_(toolchain),
        place_(place),
        source_(place.folder / "source") {}

  absl::StatusOr<v1::BuildResult> Run() {
    const auto compile =
        build_.command().empty() ? &Builder::CompileAndLink : &Builder::RunOwnBuild;
    for (const auto step : {&Builder::UnpackSource, compile, &Builder::CollectResults}) {
      RETURN_IF_ERROR((this->*step)());
      if (toolchain_.failure()) return *toolchain_.failure();
    }
    return toolchain_.Finish(artifact_, std::move(result_));
  }

 private:
  std::stop_token stop() const { return place_.attempt.stop_token(); }

  absl::Status UnpackSource() {
    ASSIGN_OR_RETURN(const v1::Tree snapshot, place_.blobs.FetchTree(spec_.snapshot(), stop()));
    if (!build_.prepare().empty()) {
      RETURN_IF_ERROR(Prepare(spec_, snapshot, place_, [this] { return RunPrepare(); }));
      if (toolchain_.failure()) return absl::OkStatus();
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
    const absl::Status patched = ApplySettings(spec_, snapshot, source_, result_);
    if (!absl::IsInvalidArgument(patched)) return patched;
    toolchain_.Fail(v1::BUILD_OUTCOME_UNSUPPORTED, Message(patched));
    return absl::OkStatus();
  }

  absl::StatusOr<PrepareReuse> RunPrepare() {
    const bool network = std::ranges::count(place_.inventory.features(), "network") > 0;
    Environment environment = toolchain_.environment();
    for (const auto& [name, value] : InheritedEnvironment()) {
      if (Lower(name).ends_with("_proxy")) environment.emplace(name, value);
    }
    place_.attempt.Log(fmt::format("$ {}\n", build_.prepare()));
    RETURN_IF_ERROR(toolchain_.Execute({"/bin/sh", "-c", build_.prepare()}, environment, network));
    toolchain_.ResetClock();
    if (!toolchain_.failure()) {
      if (!ListCalls(place_.folder).empty()) return PrepareReuse::kNone;
      return toolchain_.was_used() ? PrepareReuse::kSameToolchain : PrepareReuse::kAllVariants;
    }
    const char* preface =
        network ? "The prepare step failed:\n"
                : "The prepare step failed. It had no network, which a worker's --allow-network "
                  "or WARPWATCH_ALLOW_NETWORK=1 gives it.\n";
    toolchain_.Fail(toolchain_.failure()->outcome(), preface + toolchain_.failure()->error());
    return PrepareReuse::kNone;
  }

  absl::Status RunOwnBuild() {
    place_.attempt.SetProgress(FirstLines(build_.command(), 1));
    place_.attempt.Log(fmt::format("$ {}\n", build_.command()));
    RETURN_IF_ERROR(toolchain_.Execute({"/bin/sh", "-c", build_.command()},
                                       toolchain_.environment(), /*network=*/false));
    if (toolchain_.failure()) return absl::OkStatus();
    auto outputs = FindOutputs(build_, source_);
    if (absl::IsInvalidArgument(outputs.status())) {
      toolchain_.Fail(v1::BUILD_OUTCOME_FAILED, Message(outputs.status()));
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(outputs_, std::move(outputs));
    for (const auto& [name, file] : outputs_) {
      if (IsProgramOrLibrary(file) && !RE2::PartialMatch(name, R"(\.so(\.|$))"))
        result_.add_programs(ValidText(name));
    }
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
      if (toolchain_.failure()) return absl::OkStatus();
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
    toolchain_.ForgetFailure();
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
      if (!toolchain_.failure()) continue;
      if (toolchain_.failure()->outcome() == v1::BUILD_OUTCOME_TIMED_OUT) break;
      // The PTX may call functions that are linked in at run time.
      toolchain_.ForgetFailure();
      RETURN_IF_ERROR(Nvcc({"-fatbin", "-rdc=true", file, "-o", "../module.fatbin"}));
      // A program may complete its PTX before loading it, so it need not be valid yet.
      if (has_program) toolchain_.ForgetFailure();
      if (toolchain_.failure()) break;
    }
    return absl::OkStatus();
  }

  absl::Status CollectResults() {
    // The program cannot load the cubins that AssemblePtx goes on to make.
    const RecordedCalls own_calls = ListCalls(place_.folder);
    ASSIGN_OR_RETURN(const std::string escape,
                     AddOutputs(outputs_, toolkits_, !own_calls.empty(), result_, artifact_));
    if (!escape.empty()) {
      toolchain_.Fail(v1::BUILD_OUTCOME_UNSUPPORTED, escape);
      return absl::OkStatus();
    }
    RETURN_IF_ERROR(AssemblePtx());
    if (toolchain_.failure()) return absl::OkStatus();
    const RecordedCalls calls = ListCalls(place_.folder);
    if (calls.empty()) {
      toolchain_.Fail(v1::BUILD_OUTCOME_UNSUPPORTED,
                      "its build never called $CUDACXX or the nvcc on PATH");
      return absl::OkStatus();
    }
    AddCalls(calls, result_, artifact_);
    ReportDroppedArchs(toolkits_.own, result_);
    FileMap products = outputs_;
    if (build_.outputs().empty()) products.merge(FindStaticLibraries(source_));
    RETURN_IF_ERROR(SelectKernels(calls, spec_, products, result_));
    for (const auto& [name, file] : artifact_) {
      if (name.starts_with("lib/"))
        result_.add_toolkit_libraries(fs::path(name).filename().string());
    }
    RETURN_IF_ERROR(AddListings(spec_, artifact_, place_, result_));
    if (result_.runnable()) {
      const auto run_script = std::bind_front(&Toolchain::AssembleReferees, &toolchain_);
      RETURN_IF_ERROR(AddReplayCatalog(own_calls, place_.folder, run_script, artifact_));
    }
    return absl::OkStatus();
  }

  absl::Status Nvcc(Strings arguments) {
    arguments.insert(arguments.end(), build_.flags().begin(), build_.flags().end());
    return toolchain_.Nvcc(std::move(arguments));
  }

  const v1::BuildSpec& spec_;
  const v1::Build& build_;
  const Toolkits& toolkits_;
  Toolchain& toolchain_;
  const TaskContext& place_;
  const fs::path source_;
  FileMap outputs_;
  FileMap artifact_;
  v1::BuildResult result_;
};

}  // namespace

absl::StatusOr<v1::BuildResult> Build(const v1::BuildSpec& spec, const TaskContext& place) {
  while (place.load.host_timed_runs > 0 && !place.attempt.stop_token().stop_requested()) {
    place.attempt.SetProgress("waiting for a measurement that needs a quiet CPU");
    InterruptibleSleep(place.attempt.stop_token());
  }
  const ScopedIncrement building(place.load.builds);
  const std::optional<Toolkits> toolkits = FindToolkitsOf(spec, place.inventory);
  if (!toolkits) return Failure("a toolkit that the build needs is no longer on this worker");
  for (const v1::HostCompiler& compiler : toolkits->own.host_compilers()) {
    if (compiler.name() != spec.host_compiler()) continue;
    Toolchain toolchain(spec, *toolkits, compiler.path(), place);
    if (IsNoBuild(spec.build()) && !spec.has_reassembly())
      return toolchain.Finish({}, ResultWithNoBuild());
    place.attempt.Log(fmt::format("nvcc {} at {}, with {}\n", spec.toolkit(), toolkits->own.root(),
                                  spec.host_compiler()));
    RETURN_IF_ERROR(toolchain.SetUp());
    if (!spec.has_reassembly()) return Builder(spec, *toolkits, toolchain, place).Run();
    if (spec.settings().empty()) return ReassembleLoaded(spec, toolchain, place);
    return Reassemble(spec, toolchain, place);
  }
  return Failure("toolkit {} with {} is no longer on this worker", spec.toolkit(),
                 spec.host_compiler());
}

}  // namespace warpwatch
