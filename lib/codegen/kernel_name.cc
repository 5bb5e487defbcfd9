#include "lib/codegen/kernel_name.h"

#include <cxxabi.h>
#include <re2/re2.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "lib/codegen/torch_name.h"

namespace warpwatch {
namespace {

// Separate compilation prefixes a static kernel's name with a module id, preceded by its length.
const LazyRE2 kStaticPrefix = {R"(^__nv_static_(\d+)_)"};
// The namespaces whose names hold a library's version, a list of archs or a hash of the file.
const LazyRE2 kUnstableScope = {
    R"(\b((CUB|THRUST)_\d+_\w*|_V_\d+_SM\w*|_INTERNAL_\w+)::|\(anonymous namespace\)::)"};

// The part of the name from its last ")" back to the matching "(". Empty if there is none.
std::string_view ParameterList(std::string_view name) {
  const std::size_t close = name.rfind(')');
  if (close == std::string::npos) return {};
  int depth = 0;
  for (std::size_t i = close; i > 0; --i) {
    if (name[i] == ')') ++depth;
    if (name[i] == '(') --depth;
    if (depth == 0) return name.substr(i, close + 1 - i);
  }
  return {};
}

}  // namespace

std::string SpecialisationName(const std::string& symbol, std::size_t number) {
  return number == 1 ? symbol : symbol + " #" + std::to_string(number);
}

std::string SymbolOf(const std::string& name) {
  const std::size_t digits = name.find_last_not_of("0123456789") + 1;
  const bool is_numbered = std::string_view(name).substr(0, digits).ends_with(" #");
  return is_numbered ? name.substr(0, digits - 2) : name;
}

std::string ReadableName(const std::string& mangled) {
  const std::string symbol = SymbolOf(mangled);
  re2::StringPiece rest(symbol);
  if (std::size_t length = 0; RE2::Consume(&rest, *kStaticPrefix, &length)) {
    rest.remove_prefix(std::min(length + 1, rest.size()));
  }
  std::string name(rest);
  // Without this test, a C kernel named "f" would be read as the type float.
  if (name.starts_with("_Z")) {
    const std::unique_ptr<char, decltype(&std::free)> demangled(
        abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
    if (demangled) name = demangled.get();
  }
  RE2::GlobalReplace(&name, *kUnstableScope, "");
  return name + mangled.substr(symbol.size());
}

std::string ShortName(const std::string& readable) {
  constexpr std::string_view kReturnType = "void ";
  std::string name = readable;
  const std::string_view parameters = ParameterList(readable);
  if (!parameters.empty()) name.erase(parameters.data() - readable.data(), parameters.size());
  if (name.starts_with(kReturnType)) name.erase(0, kReturnType.size());
  // Numba encodes its compiler's options in these.
  static const LazyRE2 kAbiTag = {R"(\[abi:\w+\])"};
  RE2::GlobalReplace(&name, *kAbiTag, "");
  return name.starts_with("at::native::") ? WithTorchOperationFirst(name) : name;
}

bool IsToolkitKernel(const std::string& readable) {
  static const LazyRE2 kToolkitNamespace = {"^(void )?(cub|thrust|cuda)::"};
  return RE2::PartialMatch(readable, *kToolkitNamespace);
}

std::vector<std::string> ParameterTypes(const std::string& readable) {
  const std::string_view list = ParameterList(readable);
  if (list.empty() || list == "()") return {};
  std::vector<std::string> types(1);
  int depth = 0;
  for (const char c : list.substr(1, list.size() - 2)) {
    if (c == '<' || c == '(' || c == '{') ++depth;
    if (c == '>' || c == ')' || c == '}') --depth;
    if (c == ',' && depth == 0) {
      types.emplace_back();
    } else if (c != ' ' || !types.back().empty()) {
      types.back() += c;
    }
  }
  return types;
}

}  // namespace warpwatch
