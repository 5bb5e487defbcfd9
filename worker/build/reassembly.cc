#include "worker/build/reassembly.h"

#include <re2/re2.h>

#include "lib/codegen/kernel_name.h"
#include "lib/codegen/ptx_edit.h"
#include "lib/codegen/ptx_tracking.h"
#include "lib/files/locations.h"
#include "lib/toolkit/disassembler.h"
#include "lib/toolkit/options.h"
#include "worker/build/kernels.h"
#include "worker/build/loaded_modules.h"
#include "worker/build/replay_catalog.h"

namespace warpwatch {
namespace {

// One kernel with its setting, and the options with which its module was first assembled.
struct LoneKernel {
  std::string ptx;
  Strings options;
};

// The mangled names of the module's kernels, by their readable names.
std::map<std::string, std::string> EntriesOf(const std::string& ptx) {
  static const LazyRE2 kEntry = {R"(\.entry\s+([\w$]+))", RE2::Latin1};
  std::map<std::string, std::string> entries;
  re2::StringPiece rest(ptx);
  for (std::string name; RE2::FindAndConsume(&rest, *kEntry, &name);)
    entries[ReadableName(name)] = name;
  return entries;
}

class Reassembler {
 public:
  Reassembler(const v1::BuildSpec& spec, Toolchain& toolchain, const TaskContext& place)
      : spec_(spec), toolchain_(toolchain), place_(place), source_(place.folder / "source") {}

  absl::StatusOr<v1::BuildResult> Run() {
    RETURN_IF_ERROR(MakeFolder(source_));
    RETURN_IF_ERROR(spec_.reassembly().folder().empty() ? ExtractFromBuild() : ExtractFromRun());
    if (kernels_.empty()) {
      toolchain_.Fail(v1::BUILD_OUTCOME_UNSUPPORTED, "the build left no PTX of the kernel");
      return *toolchain_.failure();
    }
    bool any_assembled = false;
    for (const auto& [position, kernel] : kernels_) {
      const std::string name =
          spec_.reassembly().for_capture() ? "kernel" : std::to_string(position);
      ASSIGN_OR_RETURN(const bool assembled, Assemble(name, kernel));
      any_assembled |= assembled;
    }
    if (!any_assembled) return *toolchain_.failure();
    RETURN_IF_ERROR(CollectResults());
    if (spec_.reassembly().for_capture())
      RETURN_IF_ERROR(AddCaptureFiles(kernels_.begin()->second));
    return toolchain_.Finish(artifact_, std::move(result_));
  }

 private:
  std::stop_token stop() const { return place_.attempt.stop_token(); }

  absl::StatusOr<std::string> ReadEarlier(const std::string& path) const {
    const auto file = std::ranges::find(earlier_.files(), path, &v1::TreeFile::path);
    if (file == earlier_.files().end()) return Failure("a build artifact lacks {}", path);
    ASSIGN_OR_RETURN(const fs::path copy, place_.blobs.Fetch(file->digest(), stop()));
    return ReadFile(copy);
  }

  absl::StatusOr<Strings> OptionsOfCallThatMade(const fs::path& ptx) const {
    ASSIGN_OR_RETURN(const std::string bytes, ReadEarlier(ptx.parent_path() / "call"));
    v1::CompilerCall call;
    if (!call.ParseFromString(bytes)) return Failure("a build artifact has a corrupt call");
    Strings words;
    for (const NvccOption& option :
         GroupNvccOptions({call.arguments().begin(), call.arguments().end()})) {
      if (option.ReachesPtxas())
        words.insert(words.end(), option.words.begin(), option.words.end());
    }
    return words;
  }

  // Of a kernel that is in several modules, the first copy is taken.
  absl::Status ExtractFromBuild() {
    ASSIGN_OR_RETURN(earlier_, place_.blobs.FetchTree(spec_.reassembly().artifact(), stop()));
    for (const v1::TreeFile& file : earlier_.files()) {
      if (std::ssize(kernels_) == spec_.settings_size()) break;
      if (!file.path().starts_with("calls/") || !file.path().ends_with(".ptx")) continue;
      ASSIGN_OR_RETURN(const std::string text, ReadEarlier(file.path()));
      ASSIGN_OR_RETURN(const Strings options, OptionsOfCallThatMade(file.path()));
      ExtractKernels(text, EntriesOf(text), options);
    }
    return absl::OkStatus();
  }

  absl::Status ExtractFromRun() {
    ASSIGN_OR_RETURN(const auto modules, FetchLoadedModules(spec_.reassembly(), place_));
    for (const LoadedModule& module : modules) {
      if (module.call.arguments().empty()) continue;
      ASSIGN_OR_RETURN(const std::string text, ReadFile(module.ptx));
      std::map<std::string, std::string> entries;
      for (const v1::CompiledKernel& kernel : module.launched.kernels())
        entries[ReadableName(kernel.mangled_name())] = kernel.mangled_name();
      Strings options(module.call.arguments().begin(), module.call.arguments().end());
      options.insert(options.end(), spec_.flags().begin(), spec_.flags().end());
      ExtractKernels(text, entries, options);
    }
    return absl::OkStatus();
  }

  // `entries` is as EntriesOf gives it.
  void ExtractKernels(const std::string& text, const std::map<std::string, std::string>& entries,
                      const Strings& options) {
    std::optional<PtxModule> module;
    for (int i = 0; i < spec_.settings_size(); ++i) {
      const auto entry = entries.find(spec_.settings(i).kernel());
      if (entry == entries.end() || kernels_.contains(i)) continue;
      if (!module) module = ParsePtx(text);
      const std::string symbol = SymbolOf(entry->second);
      if (!module->functions.contains(symbol)) continue;
      // A capture is for others to read, so it must hold nothing of the other kernels.
      const UnusedVariables unused =
          spec_.reassembly().for_capture() ? UnusedVariables::kDropped : UnusedVariables::kKept;
      kernels_[i] = {ExtractKernel(text, *module, symbol, spec_.settings(i), unused), options};
      names_[symbol] = entry->second;
    }
  }

  // Makes NAME.ptx and NAME.cubin in source/. Returns whether ptxas accepted the kernel.
  absl::StatusOr<bool> Assemble(const std::string& name, const LoneKernel& kernel) {
    toolchain_.ForgetFailure();
    RETURN_IF_ERROR(WriteFile(source_ / (name + ".ptx"), kernel.ptx));
    Strings arguments = {"-cubin", name + ".ptx", "-o", name + ".cubin"};
    arguments.insert(arguments.end(), kernel.options.begin(), kernel.options.end());
    RETURN_IF_ERROR(toolchain_.Nvcc(std::move(arguments)));
    return !toolchain_.failure();
  }

  absl::Status CollectResults() {
    RecordedCalls calls = ListCalls(place_.folder);
    std::erase_if(calls, [](const RecordedCall& call) { return IsFile(call.folder / "failed"); });
    AddCalls(calls, result_, artifact_);
    ASSIGN_OR_RETURN(std::vector<BuiltKernel> kernels, ReadKernels(calls, spec_.arch()));
    const auto name_of = [&](const fs::path& /*cubin*/, const std::string& symbol) {
      return names_.contains(symbol) ? names_.at(symbol) : symbol;
    };
    for (BuiltKernel& kernel : kernels) {
      kernel.compiled.set_mangled_name(name_of({}, kernel.compiled.mangled_name()));
      *result_.add_kernels() = std::move(kernel.compiled);
    }
    result_.set_reassembled(true);
    const auto without_referees = [](const std::string&) { return absl::OkStatus(); };
    return AddReplayCatalog(calls, place_.folder, without_referees, artifact_, name_of);
  }

  absl::Status AddCaptureFiles(const LoneKernel& kernel) {
    // With at most 64 registers a thread, a kernel can be launched in blocks of any size.
    constexpr char kAnyBlock[] = "-maxrregcount=64";
    RETURN_IF_ERROR(Assemble("unoptimised", {kernel.ptx, {"-Xptxas=-O0", kAnyBlock}}));
    if (const std::optional<std::string> tracked = WithPageTracking(kernel.ptx))
      RETURN_IF_ERROR(Assemble("tracker", {*tracked, {kAnyBlock}}));
    const auto sass = Disassembler(Home()).Disassemble(source_ / "kernel.cubin", stop());
    if (absl::IsCancelled(sass.status())) return sass.status();
    if (sass.ok()) RETURN_IF_ERROR(WriteFile(source_ / "kernel.sass", *sass));
    // A target such as sm_90a can be assembled only for that very arch.
    std::string arch(ParsePtx(kernel.ptx).target);
    if (!arch.starts_with(spec_.arch())) arch = spec_.arch();
    Strings command = {"nvcc", "-arch=" + arch, "-cubin", "kernel.ptx", "-o", "kernel.cubin"};
    command.insert(command.end(), kernel.options.begin(), kernel.options.end());
    RETURN_IF_ERROR(WriteFile(source_ / "command", ShellJoin(command) + "\n"));
    for (const std::string name : {"command", "kernel.cubin", "kernel.ptx", "kernel.sass",
                                   "tracker.cubin", "unoptimised.cubin"}) {
      if (IsFile(source_ / name)) artifact_["capture/" + name] = source_ / name;
    }
    return absl::OkStatus();
  }

  const v1::BuildSpec& spec_;
  Toolchain& toolchain_;
  const TaskContext& place_;
  const fs::path source_;
  v1::Tree earlier_;
  // By position in the specification's settings.
  std::map<int, LoneKernel> kernels_;
  // The name of each symbol's specialisation.
  std::map<std::string, std::string> names_;
  FileMap artifact_;
  v1::BuildResult result_;
};

}  // namespace

absl::StatusOr<v1::BuildResult> Reassemble(const v1::BuildSpec& spec, Toolchain& toolchain,
                                           const TaskContext& place) {
  return Reassembler(spec, toolchain, place).Run();
}

}  // namespace warpwatch
