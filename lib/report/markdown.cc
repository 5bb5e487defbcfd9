#include "lib/report/markdown.h"

#include "lib/report/printable.h"

namespace warpwatch {

std::string MarkdownText(std::string_view text) {
  std::string escaped;
  for (const char c : PrintableLine(text)) {
    if (std::string_view("\\`*_[]<>|&~$#@!").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
    // GitHub and GitLab look for @mentions after rendering, when the backslash is gone. An
    // invisible word joiner prevents the mention.
    if (c == '@') escaped += "&#8288;";
  }
  return escaped;
}

std::string MarkdownBlock(std::string_view text) {
  std::string fence = "```";
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fmt::format("{0}text\n{1}{2}{0}\n", fence, Printable(text),
                     text.ends_with('\n') ? "" : "\n");
}

std::string MarkdownTable(const std::vector<Strings>& rows) {
  std::string text;
  for (const Strings& row : rows) {
    for (const std::string& cell : row) text += fmt::format("| {} ", MarkdownText(cell));
    text += "|\n";
    if (&row != &rows.front()) continue;
    for (std::size_t i = 0; i < row.size(); ++i) text += "| --- ";
    text += "|\n";
  }
  return text;
}

}  // namespace warpwatch
