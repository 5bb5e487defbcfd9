#include "worker/jit/compilations.h"

#include <elf.h>

#include "lib/codegen/bytes.h"
#include "lib/codegen/cubin.h"
#include "lib/compare/origins.h"
#include "lib/toolkit/options.h"
#include "worker/auditor/variables.h"
#include "worker/build/kernels.h"
#include "worker/build/stages.h"

namespace warpwatch {
namespace {

// The stand-in for ptxas names its input after its caller.
v1::CodeOrigin OriginOfCall(const RecordedCall& call) {
  const fs::path source = call.sources.empty() ? "" : fs::path(call.sources[0]).filename();
  if (source == "triton.ptx") return v1::CODE_ORIGIN_TRITON;
  if (source == "xla.ptx") return v1::CODE_ORIGIN_XLA;
  return source == "ptxas.ptx" ? v1::CODE_ORIGIN_PTXAS : v1::CODE_ORIGIN_NVCC;
}

bool IsRelocatableCubin(const fs::path& file) {
  if (file.extension() != ".cubin") return false;
  const auto header = ReadAt<Elf64_Ehdr>(ReadFile(file).value_or(""), 0);
  return header && header->e_type == ET_REL;
}

// Never empty, since the caller's own options may be none.
v1::CompilerCall OptionsOfCaller(const v1::CompilerCall& call, const v1::BuildSpec& spec) {
  Strings words(call.arguments().begin(), call.arguments().end());
  const auto flags = std::ranges::find_end(words, spec.flags());
  words.erase(flags.begin(), flags.end());
  v1::CompilerCall own;
  own.add_arguments("-Xptxas=-v");
  for (const NvccOption& option : GroupNvccOptions(words)) {
    if (option.ReachesPtxas())
      own.mutable_arguments()->Add(option.words.begin(), option.words.end());
  }
  return own;
}

// The files with which the auditor ends each of its records.
std::vector<fs::path> AuditorRecords(const fs::path& task_folder) {
  std::vector<fs::path> files = ListFolder(task_folder / "compiled");
  std::erase_if(files, [](const fs::path& file) {
    return file.extension() != kNvrtcEnding && file.extension() != kNvJitLinkEnding;
  });
  return files;
}

Compilation ReadAuditorRecord(fs::path file) {
  Compilation compilation{.origin = file.extension() == kNvrtcEnding ? v1::CODE_ORIGIN_NVRTC
                                                                     : v1::CODE_ORIGIN_NVJITLINK};
  if (IsFile(file.replace_extension(".ptx"))) compilation.ptx.push_back(file);
  if (auto kernels = ReadCubin(ReadFile(file.replace_extension(".cubin")).value_or(""));
      kernels.ok())
    compilation.kernels = *std::move(kernels);
  compilation.is_relocatable = IsRelocatableCubin(file);
  return compilation;
}

}  // namespace

absl::StatusOr<std::vector<Compilation>> ReadCompilations(const fs::path& task_folder,
                                                          const v1::BuildSpec& spec) {
  std::vector<Compilation> compilations;
  for (const RecordedCall& call : ListCalls(task_folder)) {
    if (IsFile(call.folder / "failed")) continue;
    Compilation& compilation = compilations.emplace_back(Compilation{OriginOfCall(call)});
    if (IsAssembledAtRunTime(compilation.origin))
      compilation.call = OptionsOfCaller(call.call, spec);
    for (const fs::path& file : call.DeviceCodeFiles()) {
      if (file.extension() == ".ptx") compilation.ptx.push_back(file);
      compilation.is_relocatable |= IsRelocatableCubin(file);
    }
    ASSIGN_OR_RETURN(const std::vector<BuiltKernel> kernels, ReadKernels({call}, spec.arch()));
    for (const BuiltKernel& kernel : kernels)
      compilation.kernels[kernel.compiled.mangled_name()] = kernel.compiled;
  }
  for (const fs::path& file : AuditorRecords(task_folder))
    compilations.push_back(ReadAuditorRecord(file));
  return compilations;
}

std::optional<double> CompileSecondsIn(const fs::path& task_folder) {
  std::optional<double> seconds;
  for (const RecordedCall& call : ListCalls(task_folder))
    seconds = seconds.value_or(0) + ReadCpuSeconds(call.folder / "cpu");
  for (const fs::path& file : AuditorRecords(task_folder))
    seconds = seconds.value_or(0) + ParseNumber(ReadFile(file).value_or("")).value_or(0) / 1e9;
  return seconds;
}

}  // namespace warpwatch
