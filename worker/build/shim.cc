#include "worker/build/shim.h"

#include <algorithm>
#include <cstdlib>

#include "lib/files/files.h"
#include "lib/files/locations.h"
#include "lib/toolkit/options.h"
#include "worker/build/arch_options.h"

namespace warpwatch {
namespace {

void Append(const Strings& words, Strings& to) { to.insert(to.end(), words.begin(), words.end()); }

// Other options are left for nvcc to read, which keeps its rules for quoting, and keeps a long list
// of objects off the command line.
bool ConcernsShim(const Strings& words) {
  const NvccOptions options = GroupNvccOptions(words);
  return !DeviceOutputExtension(options).empty() ||
         std::ranges::any_of(options, [](const NvccOption& option) {
           return option.ChoosesArch() || option.ChoosesHostCompiler() || option.KeepsFiles() ||
                  option.IsSourceFile();
         });
}

// `depth` is the number of options files that enclose the arguments.
Strings WithOptionsFiles(const Strings& arguments, int depth) {
  // This ends the recursion for a file that includes itself.
  constexpr int kMaxDepth = 8;
  Strings expanded;
  for (const NvccOption& option : GroupNvccOptions(arguments)) {
    if (!option.NamesOptionsFiles() || depth == kMaxDepth) {
      Append(option.words, expanded);
      continue;
    }
    for (const std::string& file : option.Values()) {
      const Strings written = SplitWords(ReadFile(file).value_or("")).value_or(Strings());
      const Strings words = WithOptionsFiles(written, depth + 1);
      Append(ConcernsShim(words) ? words : Strings{option.name, file}, expanded);
    }
  }
  return expanded;
}

Strings TakeFlagsFromVariable(const char* name) {
  Strings words =
      WithOptionsFiles(SplitWords(EnvironmentVariable(name)).value_or(Strings()), /*depth=*/0);
  if (!ConcernsShim(words)) return {};
  unsetenv(name);
  return words;
}

}  // namespace

v1::CompilerCall ApplyVariant(const Strings& arguments, const v1::BuildSpec& spec,
                              const std::string& host_compiler, const Strings& supported_archs) {
  Strings all = arguments;
  all.insert(all.end(), spec.flags().begin(), spec.flags().end());
  const NvccOptions options = GroupNvccOptions(all);
  const ArchChoice archs =
      ChooseArchOptions(options, {Arch::Parse(spec.arch()).value_or(Arch()), supported_archs,
                                  spec.ptx_only(), spec.keeps_own_archs()});
  v1::CompilerCall call;
  call.mutable_replaced()->Add(archs.replaced.begin(), archs.replaced.end());
  call.mutable_own_archs()->Add(archs.own.begin(), archs.own.end());
  call.set_is_for_other_archs(archs.is_for_other_archs);
  for (const NvccOption& option : options) {
    if (option.ChoosesHostCompiler()) {
      if (option.Value() != host_compiler) call.add_replaced(option.Text());
    } else if (!option.ChoosesArch() && !option.KeepsFiles()) {
      call.mutable_arguments()->Add(option.words.begin(), option.words.end());
    }
  }
  call.mutable_arguments()->Add(archs.arguments.begin(), archs.arguments.end());
  call.add_arguments("-ccbin=" + host_compiler);
  return call;
}

Strings GatherArguments(const Strings& arguments) {
  Strings all = TakeFlagsFromVariable("NVCC_PREPEND_FLAGS");
  Append(WithOptionsFiles(arguments, /*depth=*/0), all);
  Append(TakeFlagsFromVariable("NVCC_APPEND_FLAGS"), all);
  return all;
}

}  // namespace warpwatch
