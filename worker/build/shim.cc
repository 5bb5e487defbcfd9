#include "worker/build/shim.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>

#include "lib/toolkit/options.h"

namespace warpwatch {
namespace {

// "sm_90" gives "_90", which is also the end of "compute_90" and "lto_90".
std::string ArchSuffix(const std::string& arch) {
  return arch.substr(std::string_view("sm").size());
}

// Whether the option names `arch` and no other arch.
bool NamesOnly(const std::string& option, const std::string& arch) {
  static const LazyRE2 kArch = {R"((?:sm|compute|lto)_(\d+))"};
  bool named = false;
  re2::StringPiece rest(option);
  std::string number;
  while (RE2::FindAndConsume(&rest, *kArch, &number)) {
    if (arch != "sm_" + number) return false;
    named = true;
  }
  return named;
}

}  // namespace

v1::CompilerCall ApplyVariant(const Strings& arguments, const v1::BuildSpec& spec,
                              const std::string& host_compiler) {
  Strings all = arguments;
  all.insert(all.end(), spec.flags().begin(), spec.flags().end());
  v1::CompilerCall call;
  std::string arch = spec.arch();
  bool link_time_optimised = false;
  for (const NvccOption& option : GroupNvccOptions(all)) {
    const std::string text = fmt::to_string(fmt::join(option.words, " "));
    if (option.ChoosesArch()) {
      // A project that asks for "sm_90a" may use instructions that "sm_90" lacks.
      if (text.find(ArchSuffix(spec.arch()) + "a") != std::string::npos) arch = spec.arch() + "a";
      link_time_optimised |= text.find("lto_") != std::string::npos;
      if (!NamesOnly(text, spec.arch())) call.add_replaced(text);
    } else if (option.ChoosesHostCompiler()) {
      if (option.Values() != Strings{host_compiler}) call.add_replaced(text);
    } else if (!option.KeepsFiles()) {
      call.mutable_arguments()->Add(option.words.begin(), option.words.end());
    }
  }
  if (link_time_optimised && std::ranges::count(all, "-dlto") == 0) call.add_arguments("-dlto");
  call.add_arguments("-arch=" + (spec.ptx_only() ? "compute" + ArchSuffix(arch) : arch));
  call.add_arguments("-ccbin=" + host_compiler);
  return call;
}

}  // namespace warpwatch
