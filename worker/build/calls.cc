#include "worker/build/calls.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>

#include "lib/codegen/warnings.h"
#include "lib/compare/finding_kinds.h"
#include "lib/toolkit/options.h"
#include "worker/build/arch_options.h"
#include "worker/build/failures.h"
#include "worker/build/stages.h"

namespace warpwatch {
namespace {

// Whether the call only tests the compiler, as CMake, Meson and Autoconf do with sources of their
// own.
bool IsCompilerProbe(const v1::CompilerCall& call) {
  static const LazyRE2 kProbe = {
      R"(CompilerIdCUDA|CMakeScratch|CMakeTmp|__cmake_determine|meson-private|^conftest\.|)"
      R"(^--version$|^-V$)"};
  const auto probes = [](const std::string& text) { return RE2::PartialMatch(text, *kProbe); };
  return probes(call.folder()) || std::ranges::any_of(call.arguments(), probes);
}

std::string PathInSnapshot(const v1::CompilerCall& call, const std::string& argument) {
  // An absolute path starts with the task's folder, which holds the snapshot in source/.
  static const LazyRE2 kSnapshotRoot = {"^/.*?/source/"};
  std::string path = (fs::path(call.folder()) / argument).lexically_normal();
  RE2::Replace(&path, *kSnapshotRoot, "");
  return path;
}

void DescribeFiles(const RecordedCalls& earlier_calls, RecordedCall& recorded) {
  const v1::CompilerCall& call = recorded.call;
  const NvccOptions options = GroupNvccOptions({call.arguments().begin(), call.arguments().end()});
  recorded.device_extension = DeviceOutputExtension(options);
  for (const NvccOption& option : options) {
    if (option.IsSourceFile()) recorded.sources.push_back(PathInSnapshot(call, option.words[0]));
  }
  if (const NvccOption* output = FindOption(options, {"-o", "--output-file"}))
    recorded.output = PathInSnapshot(call, output->Value());
  if (recorded.sources.size() != 1) return;
  const fs::path source_folder = fs::path(recorded.sources[0]).parent_path();
  for (const RecordedCall& earlier : earlier_calls) {
    if (source_folder != "../calls" / earlier.folder.filename()) continue;
    if (!earlier.sources.empty()) recorded.sources = earlier.sources;
    recorded.output = earlier.output;
  }
}

// "-arch=sm_90a" leaves k.compute_90.ptx beside k.compute_90a.ptx. Only the second
// becomes machine code.
bool IsFallbackPtx(const fs::path& file) {
  if (!file.stem().extension().string().starts_with(".compute_")) return false;
  const std::string without_extension = file.parent_path() / file.stem();
  return IsFile(without_extension + "a.ptx") || IsFile(without_extension + "f.ptx");
}

}  // namespace

std::vector<fs::path> RecordedCall::DeviceCodeFiles() const {
  if (call.is_for_other_archs()) return {};
  std::vector<fs::path> files;
  for (const fs::path& file : ListFolder(folder)) {
    if (file.extension() == ".cubin" || (file.extension() == ".ptx" && !IsFallbackPtx(file)))
      files.push_back(file);
  }
  return files;
}

RecordedCalls ListCalls(const fs::path& task_folder) {
  RecordedCalls calls;
  for (int number = 1;; ++number) {
    RecordedCall recorded{.folder = task_folder / "calls" / std::to_string(number)};
    if (!IsFolder(recorded.folder)) return calls;
    if (!IsFile(recorded.folder / "log") ||
        !recorded.call.ParseFromString(ReadFile(recorded.folder / "call").value_or("")) ||
        IsCompilerProbe(recorded.call)) {
      continue;
    }
    DescribeFiles(calls, recorded);
    calls.push_back(std::move(recorded));
  }
}

void AddCalls(const RecordedCalls& calls, v1::BuildResult& result, FileMap& artifact) {
  for (const RecordedCall& recorded : calls) {
    *result.add_calls() = recorded.call;
    AddStageTimes(recorded.folder, result);
    AddWarnings(ReadFile(recorded.folder / "log").value_or(""), *result.mutable_warnings());
    const fs::path name = "calls" / recorded.folder.filename();
    artifact[name / "call"] = recorded.folder / "call";
    artifact[name / "log"] = recorded.folder / "log";
    for (const fs::path& file : recorded.DeviceCodeFiles()) artifact[name / file.filename()] = file;
  }
}

void ReportFailedCalls(const RecordedCalls& calls, v1::BuildResult& result) {
  // By sources and output. A build may try a call again with other flags.
  std::map<std::pair<Strings, std::string>, const RecordedCall*> last_calls;
  for (const RecordedCall& call : calls) last_calls[{call.sources, call.output}] = &call;
  for (const auto& [files, call] : last_calls) {
    if (call->sources.empty() || !IsFile(call->folder / "failed")) continue;
    const std::string sources = fmt::to_string(fmt::join(call->sources, ", "));
    const std::string error = ErrorLines(ReadFile(call->folder / "log").value_or(""));
    AddFinding(result, FindingKind::kFailedBuild, "nvcc failed on {}, and the build went on: {}",
               sources, FirstLines(error, 1));
    result.mutable_findings()->rbegin()->set_sources(sources);
  }
}

void ReportDroppedArchs(const v1::Toolkit& toolkit, v1::BuildResult& result) {
  std::string replaced;
  for (const v1::CompilerCall& call : result.calls())
    replaced += fmt::format("{} ", fmt::join(call.replaced(), " "));
  const Strings dropped =
      UnsupportedArchsIn(replaced, {toolkit.archs().begin(), toolkit.archs().end()});
  if (dropped.empty()) return;
  AddFinding(result, FindingKind::kDroppedArch,
             "toolkit {} cannot build the project's own {}, so the project does not build with it "
             "as it stands",
             toolkit.version(), fmt::join(dropped, ", "))
      .set_subject(fmt::to_string(fmt::join(dropped, ", ")));
}

}  // namespace warpwatch
