// Parses PTX into its variables, functions and instructions. Text that is not valid PTX gives an
// incomplete module, and no error.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

namespace warpwatch {

// Registers, labels, symbols and numbers, without punctuation.
using PtxWords = std::vector<std::string_view>;

struct PtxInstruction {
  // The whole opcode, such as "ld.global.f32".
  std::string_view opcode;
  bool predicated = false;
  PtxWords written;
  // These include the predicate.
  PtxWords read;
  // The register or variable in the first brackets, and the number that is added to it, if any.
  std::pair<std::string_view, std::string_view> address;
};

struct PtxParameter {
  std::uint64_t bytes = 0;
  std::uint64_t alignment = 1;
};

struct PtxFunction {
  // The whole definition.
  std::string_view text;
  bool is_kernel = false;
  std::vector<PtxParameter> parameters;
  std::vector<PtxInstruction> instructions;
  // The position in `instructions` of what follows each label. Inline assembly may repeat a label.
  std::multimap<std::string_view, std::size_t> labels;
};

struct PtxVariable {
  enum class Space { kGlobal, kConstant, kManaged, kTextureReference };

  Space space = Space::kGlobal;
  std::uint64_t bytes = 0;
  // The symbols whose addresses are in its initial value.
  PtxWords refers_to;
};

// Everything is by name, and has views into the text.
struct PtxModule {
  // For example, "sm_90a".
  std::string_view target;
  std::map<std::string_view, PtxFunction> functions;
  // The text of each declaration of a function that is not its definition, and of each variable in
  // any space.
  std::multimap<std::string_view, std::string_view> function_declarations;
  std::multimap<std::string_view, std::string_view> variable_declarations;
  // Only those that the module defines.
  std::map<std::string_view, PtxVariable> variables;
};

PtxModule ParsePtx(std::string_view text);

}  // namespace warpwatch
