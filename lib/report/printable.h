// Makes users' text safe to print. Names and output come from users' programs, and must not send
// control codes to a terminal or make a file unreadable.
#pragma once

#include <string>
#include <string_view>

namespace warpwatch {

// Replaces each control character, and each of the noncharacters U+FFFE and U+FFFF, with a space.
// Tabs and line breaks are kept.
std::string Printable(std::string_view text);

// Like Printable, but tabs and line breaks become spaces too.
std::string PrintableLine(std::string_view text);

}  // namespace warpwatch
