#include "lib/report/printable.h"

#include <re2/re2.h>

#include <algorithm>

namespace warpwatch {

std::string Printable(std::string_view text) {
  // The C0 controls other than tab, line feed and carriage return; DEL; and the C1 controls.
  static const LazyRE2 kUnprintable = {R"([\x00-\x08\x0B\x0C\x0E-\x1F\x7F-\x9F\x{FFFE}\x{FFFF}])"};
  std::string printable(text);
  RE2::GlobalReplace(&printable, *kUnprintable, " ");
  return printable;
}

std::string PrintableLine(std::string_view text) {
  std::string line = Printable(text);
  std::ranges::replace_if(line, [](char c) { return c == '\t' || c == '\n' || c == '\r'; }, ' ');
  return line;
}

}  // namespace warpwatch
