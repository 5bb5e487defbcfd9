#include "worker/jit/triton_types.h"

#include <re2/re2.h>

#include "lib/formats/element_types.h"

namespace warpwatch {

Strings TritonElementTypes(const std::string& ttir) {
  static const LazyRE2 kSignature = {R"(tt\.func public @([^\n]*))", RE2::Latin1};
  static const LazyRE2 kParameter = {R"(%[\w.$-]+: ([^\s,)]+))", RE2::Latin1};
  std::string signature;
  RE2::PartialMatch(ttir, *kSignature, &signature);
  Strings types;
  re2::StringPiece rest(signature);
  for (std::string type; RE2::FindAndConsume(&rest, *kParameter, &type);) {
    std::string element;
    const bool is_pointer = RE2::FullMatch(type, R"(!tt\.ptr<(\w+)>)", &element);
    if (!is_pointer && !RE2::FullMatch(type, R"(\w+)")) return {};
    types.push_back(FindElementType(element) != nullptr ? element : "");
  }
  return types;
}

}  // namespace warpwatch
