#include "lib/codegen/kernel_name.h"

#include <cxxabi.h>
#include <re2/re2.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

namespace warpwatch {
namespace {

// Separate compilation prefixes a static kernel's name with a module id, preceded by its length.
const LazyRE2 kStaticPrefix = {R"(^__nv_static_(\d+)_)"};
// The namespaces whose names hold a library's version, a list of archs or a hash of the file.
const LazyRE2 kUnstableScope = {
    R"(\b((CUB|THRUST)_\d+_\w*|_V_\d+_SM\w*|_INTERNAL_\w+)::|\(anonymous namespace\)::)"};

}  // namespace

std::string ReadableName(const std::string& mangled) {
  re2::StringPiece rest(mangled);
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
  return name;
}

std::string ShortName(const std::string& readable) {
  constexpr std::string_view kReturnType = "void ";
  std::string name = readable;
  if (name.starts_with(kReturnType)) name.erase(0, kReturnType.size());
  // The parameters run from the last ")" back to its matching "(".
  const std::size_t close = name.rfind(')');
  if (close == std::string::npos) return name;
  int depth = 0;
  for (std::size_t i = close; i > 0; --i) {
    if (name[i] == ')') ++depth;
    if (name[i] == '(') --depth;
    if (depth == 0) return name.erase(i, close + 1 - i);
  }
  return name;
}

}  // namespace warpwatch
