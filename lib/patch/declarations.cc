#include "lib/patch/declarations.h"

#include <re2/re2.h>

#include <algorithm>
#include <string>

namespace warpwatch {
namespace {

using SourceTokens = std::vector<std::string_view>;

// Words and single punctuation marks. A literal is one token, and so is "::" or "<<".
SourceTokens Tokenise(std::string_view source) {
  // White space, a byte order mark, a comment, or a directive with its continuation lines. Outside
  // literals and comments, only a directive has a "#".
  static const LazyRE2 kSkipped = {R"re((?s)\s+|\xEF\xBB\xBF|/\*.*?\*/|//(?:\\\r?\n|[^\n])*|)re"
                                   R"re(#(?:\\\r?\n|"(?:\\.|[^"\\\n])*"|/\*.*?\*/|[^\n])*)re",
                                   RE2::Latin1};
  static const LazyRE2 kRawStringStart = {R"re((?:u8|[uUL])?R"([^\s()\\]*)\()re", RE2::Latin1};
  static const LazyRE2 kToken = {
      R"re((?s)"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\d[\w.']*|[\w$\x80-\xFF]+|::|<<|.)re",
      RE2::Latin1};
  SourceTokens tokens;
  re2::StringPiece rest(source.data(), source.size());
  while (!rest.empty()) {
    if (RE2::Consume(&rest, *kSkipped)) continue;
    const char* start = rest.data();
    if (std::string delimiter; RE2::Consume(&rest, *kRawStringStart, &delimiter)) {
      const std::string end = ")" + delimiter + "\"";
      const std::size_t found = rest.find(end);
      rest.remove_prefix(found == re2::StringPiece::npos ? rest.size() : found + end.size());
    } else {
      RE2::Consume(&rest, *kToken);
    }
    tokens.emplace_back(start, rest.data());
  }
  return tokens;
}

class DeclarationFinder {
 public:
  explicit DeclarationFinder(std::string_view source) : tokens_(Tokenise(source)) {}

  std::vector<KernelDeclaration> Find(std::string_view identifier) const {
    std::vector<KernelDeclaration> found;
    for (std::size_t name = 0; name < tokens_.size(); ++name) {
      if (tokens_[name] != identifier) continue;
      KernelDeclaration declaration{.name = tokens_[name]};
      if (ReadSpecifiers(name, declaration) && ReadRest(name, declaration))
        found.push_back(std::move(declaration));
    }
    return found;
  }

 private:
  std::string_view At(std::size_t i) const { return i < tokens_.size() ? tokens_[i] : ""; }

  std::string_view Span(std::size_t first, std::size_t last) const {
    return {tokens_[first].begin(), tokens_[last].end()};
  }

  // The position of the bracket that matches the one at `open`, or the number of tokens.
  std::size_t Closing(std::size_t open, std::string_view closer) const {
    int depth = 0;
    for (std::size_t i = open; i < tokens_.size(); ++i) {
      if (tokens_[i] == tokens_[open]) ++depth;
      if (tokens_[i] == closer && --depth == 0) return i;
      if (closer == ">" && tokens_[i] == ";") break;
    }
    return tokens_.size();
  }

  std::optional<SourceAttribute> ReadAttribute(std::size_t name) const {
    if (At(name + 1) != "(") return std::nullopt;
    const std::size_t close = Closing(name + 1, ")");
    if (close == tokens_.size() || close == name + 2) return std::nullopt;
    SourceAttribute attribute{.text = Span(name, close)};
    std::size_t first = name + 2;
    for (std::size_t i = first; i <= close; ++i) {
      if (tokens_[i] == "(") {
        i = Closing(i, ")");
      } else if (tokens_[i] == "<" && Closing(i, ">") < close) {
        i = Closing(i, ">");
      } else if ((tokens_[i] == "," || i == close) && i > first) {
        attribute.arguments.push_back(Span(first, i - 1));
        first = i + 1;
      }
    }
    if (attribute.arguments.empty()) return std::nullopt;
    return attribute;
  }

  // Reads backwards from the name. Returns false if what precedes it does not declare a kernel.
  bool ReadSpecifiers(std::size_t name, KernelDeclaration& declaration) const {
    std::optional<std::size_t> global;
    std::optional<std::size_t> return_type;
    int depth = 0;
    for (std::size_t i = name; i-- > 0;) {
      const std::string_view token = tokens_[i];
      if (token == ")") ++depth;
      if (token == "(" && --depth < 0) return false;
      if (depth > 0) continue;
      if (token == ";" || token == "{" || token == "}") break;
      // Each branch of an #if may have a header of its own.
      if (token == declaration.name && (global || return_type)) break;
      if (token == "__global__" && !global) global = i;
      if (token == "void" && !return_type) return_type = i;
      if (token == "__launch_bounds__" || (token == "__maxnreg__" && HasDirective(i, name)))
        declaration.has_other_attribute = true;
      if (token == "__launch_bounds__" && !declaration.launch_bounds)
        declaration.launch_bounds = ReadAttribute(i);
      if (token == "__maxnreg__" && !declaration.register_limit && !HasDirective(i, name))
        declaration.register_limit = ReadAttribute(i);
    }
    // A macro may stand for __global__.
    if (!global && !return_type) return false;
    std::size_t specifier = global ? *global : *return_type;
    while (specifier > 0 && IsStorageClassOnSameLine(specifier - 1)) --specifier;
    declaration.specifier = tokens_[specifier];
    return true;
  }

  bool HasDirective(std::size_t first, std::size_t last) const {
    return Span(first, last).find('#') != std::string_view::npos;
  }

  bool IsStorageClassOnSameLine(std::size_t i) const {
    return (tokens_[i] == "static" || tokens_[i] == "inline") &&
           Span(i, i + 1).find('\n') == std::string_view::npos;
  }

  // Returns false unless parameters follow the name.
  bool ReadRest(std::size_t name, KernelDeclaration& declaration) const {
    std::size_t i = name + 1;
    if (At(i) == "<") i = Closing(i, ">") + 1;
    if (At(i) != "(") return false;
    i = Closing(i, ")");
    while (i < tokens_.size() && tokens_[i] != "{" && tokens_[i] != ";") ++i;
    if (At(i) == "{") declaration.body = Span(i, std::min(Closing(i, "}"), tokens_.size() - 1));
    return i < tokens_.size();
  }

  const SourceTokens tokens_;
};

}  // namespace

std::vector<KernelDeclaration> FindDeclarations(std::string_view source,
                                                std::string_view identifier) {
  if (source.find(identifier) == std::string_view::npos) return {};
  return DeclarationFinder(source).Find(identifier);
}

}  // namespace warpwatch
