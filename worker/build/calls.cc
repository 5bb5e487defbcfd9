#include "worker/build/calls.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>

#include "lib/codegen/compiler_log.h"
#include "lib/codegen/cubin.h"
#include "lib/toolkit/options.h"
#include "worker/build/stages.h"

namespace warpwatch {
namespace {

// Whether the call only tests the compiler, as CMake does with sources of its own.
bool IsCompilerProbe(const v1::CompilerCall& call) {
  const auto probes = [](const std::string& text) {
    return RE2::PartialMatch(
        text, "CompilerIdCUDA|CMakeScratch|CMakeTmp|__cmake_determine|^--version$|^-V$");
  };
  return probes(call.folder()) || std::ranges::any_of(call.arguments(), probes);
}

// The call's source files, relative to the snapshot. A call that only links has none.
Strings SourcesOf(const v1::CompilerCall& call) {
  static const LazyRE2 kSource = {R"([^-].*\.(cu|c|cc|cpp|cxx|ptx))"};
  static const LazyRE2 kAbsolute = {"^/.*?/source/"};
  Strings sources;
  for (const NvccOption& option :
       GroupNvccOptions({call.arguments().begin(), call.arguments().end()})) {
    if (!RE2::FullMatch(option.words.front(), *kSource)) continue;
    sources.push_back((fs::path(call.folder()) / option.words.front()).lexically_normal());
    RE2::Replace(&sources.back(), *kAbsolute, "");
  }
  return sources;
}

// Whether `text`, an arch or a cubin's file name, is for an arch other than the build's. An options
// file can add archs that the shim does not see.
bool IsOtherArch(const std::string& text, const v1::BuildSpec& spec) {
  std::string number;
  return RE2::PartialMatch(text, R"((?:^|\.)(sm_\d+)[af]?(?:\.cubin)?$)", &number) &&
         !spec.arch().starts_with(number);
}

// Kernels by the cubin's file name and then by mangled name.
using Cubins = std::map<std::string, std::map<std::string, v1::CompiledKernel>>;

absl::StatusOr<Cubins> ReadCubins(const fs::path& folder, const v1::BuildSpec& spec) {
  Cubins cubins;
  for (const fs::path& file : ListFolder(folder)) {
    if (file.extension() != ".cubin" || IsOtherArch(file.filename(), spec)) continue;
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file));
    if (auto kernels = ReadCubin(bytes); kernels.ok())
      cubins[file.filename()] = *std::move(kernels);
  }
  return cubins;
}

// Removes a kernel from `cubins` and returns it. The sources' cubins are searched in order; if
// there are no sources, every cubin is searched.
v1::CompiledKernel TakeKernel(const std::string& name, const Strings& sources, Cubins& cubins) {
  for (const std::string& source : sources.empty() ? Strings{""} : sources) {
    for (auto& [file, kernels] : cubins) {
      if (!source.empty() && !file.starts_with(fs::path(source).stem().string() + ".")) continue;
      auto found = kernels.extract(name);
      if (found.empty()) continue;
      found.mapped().set_source(source);
      return std::move(found.mapped());
    }
  }
  v1::CompiledKernel unknown;
  if (!sources.empty()) unknown.set_source(sources.front());
  return unknown;
}

// With separate compilation, only the linker knows what a kernel and its callees use together.
void AddLinked(const v1::CompiledKernel& linked, v1::BuildResult& result) {
  bool known = false;
  for (v1::CompiledKernel& kernel : *result.mutable_kernels()) {
    if (kernel.mangled_name() != linked.mangled_name()) continue;
    kernel.MergeFrom(linked);
    known = true;
  }
  if (!known) *result.add_kernels() = linked;
}

absl::Status ReadCall(const fs::path& folder, const v1::CompilerCall& call,
                      const v1::BuildSpec& spec, v1::BuildResult& result) {
  const Strings sources = SourcesOf(call);
  ASSIGN_OR_RETURN(Cubins cubins, ReadCubins(folder, spec));
  ASSIGN_OR_RETURN(const std::string log, ReadFile(folder / "log"));
  for (const v1::CompiledKernel& logged : ReadCompilerLog(log, spec.arch())) {
    if (IsOtherArch(logged.arch(), spec)) continue;
    // A report without spills comes from nvlink and not from ptxas.
    const bool linked = sources.empty() || !logged.resources().has_spill_store_bytes();
    v1::CompiledKernel kernel =
        TakeKernel(logged.mangled_name(), linked ? Strings() : sources, cubins);
    kernel.MergeFrom(logged);
    kernel.set_arch(spec.arch());
    if (linked) {
      AddLinked(kernel, result);
    } else {
      *result.add_kernels() = std::move(kernel);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadCalls(const fs::path& task_folder, const v1::BuildSpec& spec,
                       v1::BuildResult& result, FileMap& artifact) {
  for (int number = 1;; ++number) {
    const fs::path name = fs::path("calls") / std::to_string(number);
    const fs::path folder = task_folder / name;
    if (!IsFolder(folder)) return absl::OkStatus();
    v1::CompilerCall call;
    if (!IsFile(folder / "log") || !call.ParseFromString(ReadFile(folder / "call").value_or("")) ||
        IsCompilerProbe(call)) {
      continue;
    }
    RETURN_IF_ERROR(ReadCall(folder, call, spec, result));
    *result.add_calls() = std::move(call);
    AddStageTimes(ReadFile(folder / "times").value_or(""), result);
    for (const fs::path& file : ListFolder(folder)) {
      if (file.extension() == ".ptx" || file.extension() == ".cubin" || file.filename() == "log") {
        artifact[name / file.filename()] = file;
      }
    }
  }
}

}  // namespace warpwatch
