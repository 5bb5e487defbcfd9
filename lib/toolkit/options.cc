#include "lib/toolkit/options.h"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>

namespace warpwatch {

std::string NvccOption::Text() const { return fmt::to_string(fmt::join(words, " ")); }

std::string NvccOption::Value() const {
  const bool is_separate_word = words.size() > 1;
  std::string_view rest = words.back();
  if (!is_separate_word) rest.remove_prefix(name.size());
  if (rest.starts_with('=')) rest.remove_prefix(1);
  return std::string(rest);
}

Strings NvccOption::Values() const { return Split(Value(), ","); }

bool NvccOption::Is(std::initializer_list<std::string_view> names) const {
  return std::ranges::count(names, name) > 0;
}

bool NvccOption::IsSourceFile() const {
  static const LazyRE2 kSource = {R"([^-].*\.(cu|c|cc|cpp|cxx|ptx))"};
  return RE2::FullMatch(words.front(), *kSource);
}

bool NvccOption::NamesOptionsFiles() const { return Is({"-optf", "--options-file"}); }

bool NvccOption::NamesIncludeFolders() const {
  return Is({"-I", "--include-path", "-isystem", "--system-include"});
}

bool NvccOption::NamesIncludedFiles() const { return Is({"-include", "--pre-include"}); }

bool NvccOption::NamesLibraryFolders() const { return Is({"-L", "--library-path"}); }

bool NvccOption::ChoosesArch() const {
  return Is({"-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code"});
}

bool NvccOption::ChoosesHostCompiler() const { return Is({"-ccbin", "--compiler-bindir"}); }

bool NvccOption::KeepsFiles() const {
  return Is({"-keep", "--keep", "-save-temps", "--save-temps", "-keep-dir", "--keep-dir"});
}

bool NvccOption::ReachesPtxas() const {
  return Is({"-Xptxas", "--ptxas-options", "-maxrregcount", "--maxrregcount", "-fmad", "--fmad",
             "-use_fast_math", "--use_fast_math", "-lineinfo", "--generate-line-info"});
}

bool NvccOption::DefersCodeGeneration() const {
  return Is({"-dc", "--device-c", "-dlto", "--dlink-time-opt", "-lto", "--lto", "-ewp",
             "--extensible-whole-program"}) ||
         (Is({"-rdc", "--relocatable-device-code"}) && Value() != "false");
}

NvccOptions GroupNvccOptions(const Strings& arguments) {
  NvccOptions options;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    NvccOption option{arguments[i].substr(0, arguments[i].find('=')), {arguments[i]}};
    if (option.name.starts_with("-I") || option.name.starts_with("-L")) option.name.resize(2);
    // A value that is forwarded to another tool may look like one of nvcc's own options.
    const bool passes_on = option.name.starts_with("-X") || option.name.ends_with("-options");
    const bool takes_value =
        passes_on || option.ChoosesArch() || option.ChoosesHostCompiler() ||
        option.NamesOptionsFiles() || option.NamesIncludeFolders() || option.NamesIncludedFiles() ||
        option.NamesLibraryFolders() ||
        option.Is({"-maxrregcount", "--maxrregcount", "-fmad", "--fmad", "-keep-dir", "--keep-dir",
                   "-o", "--output-file", "-odir", "--output-directory", "-MF", "-MT"});
    if (takes_value && option.name == arguments[i] && i + 1 < arguments.size()) {
      option.words.push_back(arguments[++i]);
    }
    options.push_back(std::move(option));
  }
  return options;
}

const NvccOption* FindOption(const NvccOptions& options,
                             std::initializer_list<std::string_view> names) {
  const NvccOption* last = nullptr;
  for (const NvccOption& option : options) {
    if (option.Is(names)) last = &option;
  }
  return last;
}

std::string DeviceOutputExtension(const NvccOptions& options) {
  if (FindOption(options, {"-cubin", "--cubin"}) != nullptr) return ".cubin";
  if (FindOption(options, {"-fatbin", "--fatbin"}) != nullptr) return ".fatbin";
  if (FindOption(options, {"-ptx", "--ptx"}) != nullptr) return ".ptx";
  if (FindOption(options, {"-optix-ir", "--optix-ir"}) != nullptr) return ".optixir";
  return "";
}

absl::Status CheckSourcePath(const std::string& path) {
  const std::size_t shell_character = path.find_first_of("$`\"\n");
  const std::size_t comma_in_name = path.find(',', path.rfind('/') + 1);
  const std::size_t bad = std::min(shell_character, comma_in_name);
  if (bad == std::string::npos) return absl::OkStatus();
  return BadInput("nvcc cannot compile a file with {} in its path; rename {}", path[bad], path);
}

absl::StatusOr<Strings> ParseVariantFlags(const std::string& line) {
  const auto flags = SplitWords(line);
  if (!flags.ok()) return BadInput("cannot be read: {}", Message(flags.status()));
  for (const NvccOption& option : GroupNvccOptions(*flags)) {
    if (option.ChoosesArch()) return BadInput("cannot hold {}; use --arch", option.name);
    if (option.ChoosesHostCompiler())
      return BadInput("cannot hold {}: the farm chooses one host compiler for all variants",
                      option.name);
  }
  return flags;
}

}  // namespace warpwatch
