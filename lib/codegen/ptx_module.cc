#include "lib/codegen/ptx_module.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <charconv>
#include <set>
#include <span>

namespace warpwatch {
namespace {

using Tokens = std::span<const std::string_view>;

bool IsWordCharacter(char c) {
  return absl::ascii_isalnum(c) || c == '_' || c == '$' || c == '%' || c == '.';
}

bool IsName(std::string_view token) {
  return IsWordCharacter(token[0]) && token[0] != '.' && !absl::ascii_isdigit(token[0]);
}

bool HasToken(Tokens tokens, std::string_view token) {
  return std::ranges::find(tokens, token) != tokens.end();
}

// Splits PTX into words and single punctuation marks. It drops comments and strings.
class PtxLexer {
 public:
  explicit PtxLexer(std::string_view text) : rest_(text) {}

  // Empty at the end of the text.
  std::string_view Next() {
    while (!rest_.empty()) {
      if (rest_.starts_with("//")) {
        SkipPast("\n");
      } else if (rest_.starts_with("/*")) {
        SkipPast("*/");
      } else if (rest_[0] == '"') {
        SkipPast("\"");
      } else if (absl::ascii_isspace(rest_[0])) {
        rest_.remove_prefix(1);
      } else {
        return Take();
      }
    }
    return {};
  }

  void SkipLine() { rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size())); }

 private:
  void SkipPast(std::string_view end) {
    const std::size_t found = rest_.find(end, 1);
    rest_.remove_prefix(found == std::string_view::npos ? rest_.size() : found + end.size());
  }

  std::string_view Take() {
    std::size_t length = 0;
    while (length < rest_.size()) {
      if (IsWordCharacter(rest_[length])) {
        ++length;
      } else if (length > 0 && rest_.substr(length).starts_with("::")) {
        length += 2;
      } else {
        break;
      }
    }
    const std::string_view token = rest_.substr(0, std::max<std::size_t>(length, 1));
    rest_.remove_prefix(token.size());
    return token;
  }

  std::string_view rest_;
};

std::uint64_t NumberIn(std::string_view token) {
  std::uint64_t number = 0;
  std::from_chars(token.data(), token.data() + token.size(), number);
  return number;
}

// The size and alignment in a declaration such as ".param .align 8 .b8 name[16]".
PtxParameter LayoutOf(Tokens declaration) {
  PtxParameter layout;
  for (std::size_t i = 0; i < declaration.size(); ++i) {
    const std::string_view token = declaration[i];
    const std::string_view next = i + 1 < declaration.size() ? declaration[i + 1] : "";
    if (token == "=") break;
    if (token == "[") layout.bytes *= NumberIn(next);
    // After ".ptr", the alignment is that of the memory pointed to.
    if (token == ".align" && !HasToken(declaration, ".ptr"))
      layout.alignment = std::max<std::uint64_t>(NumberIn(next), 1);
    if (token.size() > 2 && token[0] == '.' && absl::ascii_isdigit(token[2]) && token[1] != 'v') {
      layout.bytes = NumberIn(token.substr(2)) / 8;
      layout.alignment = std::max(layout.alignment, layout.bytes);
    }
  }
  return layout;
}

// Whether the instruction's first operand is an input, though it is not an address in brackets.
bool HasNoResult(std::string_view opcode) {
  static const std::set<std::string_view> kWithoutResult = {
      "bar", "barrier", "bra", "brx", "call", "nanosleep", "pmevent", "stackrestore"};
  return kWithoutResult.contains(opcode.substr(0, opcode.find('.'))) &&
         opcode.find(".red") == std::string_view::npos;
}

PtxInstruction ParseInstruction(Tokens tokens) {
  PtxInstruction instruction;
  if (tokens[0] == "@") {
    const std::size_t predicate = tokens.size() > 1 && tokens[1] == "!" ? 2 : 1;
    if (predicate + 1 >= tokens.size()) return {};
    instruction.predicated = true;
    instruction.read.push_back(tokens[predicate]);
    tokens = tokens.subspan(predicate + 1);
  }
  instruction.opcode = tokens[0];
  bool in_result = !HasNoResult(instruction.opcode);
  int depth = 0;
  for (const std::string_view token : tokens.subspan(1)) {
    if (token == "{") ++depth;
    if (token == "}") --depth;
    if (token == "[" || (token == "," && depth == 0)) in_result = false;
    if (IsName(token)) (in_result ? instruction.written : instruction.read).push_back(token);
  }
  const auto open = std::ranges::find(tokens, "[");
  const auto close = std::find(open, tokens.end(), "]");
  if (close - open > 1) instruction.address = {open[1], close - open > 2 ? close[-1] : ""};
  return instruction;
}

class PtxParser {
 public:
  explicit PtxParser(std::string_view text) : lexer_(text) {}

  PtxModule Run() && {
    PtxWords statement;
    for (std::string_view token = Next(); !token.empty(); token = Next()) {
      if (token == ";") {
        AddVariable(statement);
        AddDeclaration(statement, token);
        statement.clear();
      } else if (token == "{" && !in_initial_value_) {
        AddFunction(statement, ParseBody());
        statement.clear();
      } else if (!in_initial_value_ || IsName(token)) {
        statement.push_back(token);
      }
      in_initial_value_ = token == "=" || (in_initial_value_ && token != ";");
    }
    return std::move(module_);
  }

 private:
  // Skips the directives that end with their line, and not with a semicolon.
  std::string_view Next() {
    while (true) {
      const std::string_view token = lexer_.Next();
      if (token == ".target") {
        module_.target = lexer_.Next();
      } else if (token != ".loc" && token != ".file" && token != ".version" &&
                 token != ".address_size") {
        return token;
      }
      lexer_.SkipLine();
    }
  }

  // Reads up to the brace that closes the body, which becomes the function's text so far. A brace
  // within a statement encloses a vector.
  PtxFunction ParseBody() {
    PtxFunction function;
    PtxWords statement;
    int depth = 1;
    for (std::string_view token = Next(); !token.empty(); token = Next()) {
      if (token == "{") ++depth;
      if (token == "}" && --depth == 0) {
        function.text = token;
        break;
      }
      if (token == ":" && statement.size() == 1) {
        function.labels.emplace(statement[0], function.instructions.size());
        statement.clear();
      } else if (token == ";") {
        if (!statement.empty() && statement[0][0] != '.')
          function.instructions.push_back(ParseInstruction(statement));
        statement.clear();
      } else if (!statement.empty() || (token != "{" && token != "}")) {
        statement.push_back(token);
      }
    }
    return function;
  }

  // The name is the first one outside parentheses, which may declare a return value. Returns the
  // end if the header is not a function's.
  static Tokens::iterator FunctionName(Tokens header) {
    if (!HasToken(header, ".entry") && !HasToken(header, ".func")) return header.end();
    int depth = 0;
    return std::ranges::find_if(header, [&](std::string_view token) {
      depth += static_cast<int>(token == "(") - static_cast<int>(token == ")");
      return depth == 0 && IsName(token);
    });
  }

  void AddDeclaration(Tokens statement, std::string_view semicolon) {
    if (statement.empty()) return;
    const std::string_view text(statement[0].begin(), semicolon.end());
    if (const auto function = FunctionName(statement); function != statement.end()) {
      module_.function_declarations.emplace(*function, text);
    } else if (const auto name = std::ranges::find_if(statement, IsName); name != statement.end()) {
      module_.variable_declarations.emplace(*name, text);
    }
  }

  void AddFunction(Tokens header, PtxFunction function) {
    const auto name = FunctionName(header);
    if (name == header.end() || function.text.empty()) return;
    function.is_kernel = HasToken(header, ".entry");
    function.text = {header[0].begin(), function.text.end()};
    auto start = name;
    for (auto end = name; end != header.end(); ++end) {
      if (*end != "," && *end != ")") continue;
      if (HasToken({start, end}, ".param")) function.parameters.push_back(LayoutOf({start, end}));
      start = end;
    }
    module_.functions[*name] = std::move(function);
  }

  void AddVariable(Tokens statement) {
    const auto name = std::ranges::find_if(statement, IsName);
    const Tokens qualifiers(statement.begin(), name);
    const bool constant = HasToken(qualifiers, ".const");
    if (name == statement.end() || HasToken(qualifiers, ".extern") ||
        (!constant && !HasToken(qualifiers, ".global")))
      return;
    PtxVariable& variable = module_.variables[*name];
    variable.bytes = LayoutOf(statement).bytes;
    if (constant) variable.space = PtxVariable::Space::kConstant;
    if (HasToken(qualifiers, ".managed")) variable.space = PtxVariable::Space::kManaged;
    if (HasToken(qualifiers, ".texref") || HasToken(qualifiers, ".surfref"))
      variable.space = PtxVariable::Space::kTextureReference;
    std::copy_if(name + 1, statement.end(), std::back_inserter(variable.refers_to), IsName);
  }

  PtxLexer lexer_;
  PtxModule module_;
  // Whether the top-level statement so far has an "=". The numbers that follow it are not kept.
  bool in_initial_value_ = false;
};

}  // namespace

PtxModule ParsePtx(std::string_view text) { return PtxParser(text).Run(); }

}  // namespace warpwatch
