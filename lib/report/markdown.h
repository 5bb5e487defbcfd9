// Builds Markdown in which users' text cannot act as markup.
#pragma once

#include <string>
#include <vector>

#include "lib/text/text.h"

namespace warpwatch {

// Puts the text on one line and escapes every character that could be markup.
std::string MarkdownText(std::string_view text);
// A code block whose fence is longer than any run of backticks in the text.
std::string MarkdownBlock(std::string_view text);
// The first row has the headings.
std::string MarkdownTable(const std::vector<Strings>& rows);

}  // namespace warpwatch
