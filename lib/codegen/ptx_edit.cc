#include "lib/codegen/ptx_edit.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <set>

#include "lib/patch/unified_diff.h"

namespace warpwatch {
namespace {

// The names that the kernel leads to, by calls and by the initial values of variables.
std::set<std::string_view> NamesInUse(const PtxModule& module, std::string_view kernel,
                                      UnusedVariables unused) {
  PtxWords pending = {kernel};
  if (unused == UnusedVariables::kKept) {
    for (const auto& [name, text] : module.variable_declarations) pending.push_back(name);
  }
  const auto follow = [&](const PtxWords& names) {
    pending.insert(pending.end(), names.begin(), names.end());
  };
  std::set<std::string_view> used;
  while (!pending.empty()) {
    const std::string_view name = pending.back();
    pending.pop_back();
    if (name.starts_with('%') || !used.insert(name).second) continue;
    if (module.variables.contains(name)) follow(module.variables.at(name).refers_to);
    if (!module.functions.contains(name)) continue;
    for (const PtxInstruction& instruction : module.functions.at(name).instructions)
      follow(instruction.read);
  }
  return used;
}

// A kernel's directives lie between its parameters and its body.
std::string WithSetting(std::string_view definition, const v1::KernelSetting& setting) {
  static const LazyRE2 kRegisterLimit = {R"(\.maxnreg\s+\d+\s*)"};
  static const LazyRE2 kMinBlocks = {R"(\.minnctapersm\s+\d+\s*)"};
  const std::size_t body = definition.find('{') + 1;
  std::string header(definition.substr(0, body - 1));
  if (setting.max_registers() != 0 || setting.max_block_threads() != 0)
    RE2::Replace(&header, *kRegisterLimit, "");
  if (setting.min_blocks() != 0) RE2::Replace(&header, *kMinBlocks, "");
  if (setting.max_registers() != 0) header += fmt::format(".maxnreg {}\n", setting.max_registers());
  if (setting.max_block_threads() != 0)
    header += fmt::format(".maxntid {}, 1, 1\n", setting.max_block_threads());
  if (setting.min_blocks() != 0) header += fmt::format(".minnctapersm {}\n", setting.min_blocks());
  const char* pragma = setting.spill_to_shared() ? "\n.pragma \"enable_smem_spilling\";" : "";
  return fmt::format("{}{{{}{}", header, pragma, definition.substr(body));
}

}  // namespace

std::string ExtractKernel(std::string_view text, const PtxModule& module, std::string_view kernel,
                          const v1::KernelSetting& setting, UnusedVariables unused) {
  const std::set<std::string_view> used = NamesInUse(module, kernel, unused);
  TextEdits edits;
  const auto replace = [&](std::string_view part, std::string replacement) {
    edits.push_back(
        {static_cast<std::size_t>(part.data() - text.data()), part.size(), std::move(replacement)});
  };
  for (const auto& [name, function] : module.functions) {
    if (name == kernel) replace(function.text, WithSetting(function.text, setting));
    if (!used.contains(name)) replace(function.text, "");
  }
  for (const auto* declarations : {&module.function_declarations, &module.variable_declarations}) {
    for (const auto& [name, declaration] : *declarations) {
      if (!used.contains(name)) replace(declaration, "");
    }
  }
  return WithoutCommentLines(ApplyEdits(text, std::move(edits)));
}

std::string WithoutCommentLines(std::string ptx) {
  static const LazyRE2 kCommentLine = {R"((?m)^[ \t]*//.*\n)", RE2::Latin1};
  RE2::GlobalReplace(&ptx, *kCommentLine, "");
  return ptx;
}

}  // namespace warpwatch
