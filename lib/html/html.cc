#include "lib/html/html.h"

#include <absl/strings/str_replace.h>

#include <algorithm>

#include "lib/text/text.h"

namespace warpwatch {

Html::Html(std::string_view text) {
  // XML forbids the noncharacters U+FFFE and U+FFFF, as it does most control characters.
  for (const char c : absl::StrReplaceAll(ValidText(text), {{"\uFFFE", ""}, {"\uFFFF", ""}})) {
    switch (c) {
      case '<':
        text_ += "&lt;";
        break;
      case '>':
        text_ += "&gt;";
        break;
      case '&':
        text_ += "&amp;";
        break;
      case '"':
        text_ += "&quot;";
        break;
      case '\'':
        text_ += "&#39;";
        break;
      default:
        if (static_cast<unsigned char>(c) >= ' ' || c == '\n' || c == '\t') text_ += c;
    }
  }
}

Html Html::Trusted(std::string markup) {
  Html html;
  html.text_ = std::move(markup);
  return html;
}

Html HtmlTable::Render(const std::string& label) const {
  if (rows_.empty()) return {};
  Html head;
  std::vector<Html> lines(rows_.size());
  for (std::size_t column = 0; column < headings_.size(); ++column) {
    if (std::ranges::all_of(rows_, [&](const auto& row) { return row.at(column).empty(); }))
      continue;
    const bool right_aligned = headings_[column].starts_with('>');
    const std::string heading = headings_[column].substr(right_aligned ? 1 : 0);
    const Html align = right_aligned ? Markup(R"( class="figure")") : Html();
    head += Markup(R"(<th scope="col"{}>{}</th>)", align, heading);
    for (std::size_t i = 0; i < rows_.size(); ++i)
      lines[i] += Markup(R"(<td{} data-label="{}">{}</td>)", align, heading, rows_[i][column]);
  }
  Html body;
  for (const Html& line : lines) body += Markup("<tr>{}</tr>\n", line);
  return Markup(
      R"(<table class="list" aria-label="{}"><thead><tr>{}</tr></thead><tbody>{}</tbody></table>)",
      label, head, body);
}

}  // namespace warpwatch
