// Finds a kernel's declarations in C++ source. It neither preprocesses nor parses: it knows
// comments, literals and directives, and the shape of a function's declaration. A kernel that a
// macro defines is therefore not found.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace warpwatch {

// All views are into the source.
struct SourceAttribute {
  // From its name to its closing parenthesis.
  std::string_view text;
  std::vector<std::string_view> arguments;
};

struct KernelDeclaration {
  std::string_view name;
  // The token before which another attribute can be written.
  std::string_view specifier;
  std::optional<SourceAttribute> launch_bounds;
  // Only if no directive may make it conditional.
  std::optional<SourceAttribute> register_limit;
  // Whether it has either attribute in any other way than that of `register_limit`.
  bool has_other_attribute = false;
  // With its braces. It is empty unless this is the definition.
  std::string_view body;
};

std::vector<KernelDeclaration> FindDeclarations(std::string_view source,
                                                std::string_view identifier);

}  // namespace warpwatch
