// Builds HTML or XML in which users' text is always escaped: only a string literal can add a tag.
#pragma once

#include <fmt/format.h>

#include <string>
#include <type_traits>
#include <vector>

namespace warpwatch {

class Html {
 public:
  Html() = default;
  // Escapes text for use in an element or a quoted attribute, and drops the characters that XML
  // forbids.
  Html(std::string_view text);
  Html(const std::string& text) : Html(std::string_view(text)) {}
  Html(const char* text) : Html(std::string_view(text)) {}

  // Does not escape, so it must be given only the project's own markup.
  static Html Trusted(std::string markup);

  Html& operator+=(const Html& more) {
    text_ += more.text_;
    return *this;
  }
  bool empty() const { return text_.empty(); }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

template <class T>
auto Escaped(const T& argument) {
  if constexpr (std::is_arithmetic_v<T>) {
    return argument;
  } else {
    return Html(argument).text();
  }
}

// Like fmt::format, but each argument is escaped unless it is Html.
template <class... Args>
Html Markup(fmt::format_string<decltype(Escaped(std::declval<const Args&>()))...> literal,
            const Args&... arguments) {
  return Html::Trusted(fmt::format(literal, Escaped(arguments)...));
}

// Follows the conventions of the terminal's Table: a heading that starts with '>' makes its column
// right-aligned, and a column that is empty in every row is omitted.
class HtmlTable {
 public:
  explicit HtmlTable(std::vector<std::string> headings) : headings_(std::move(headings)) {}

  void Add(std::vector<Html> cells) { rows_.push_back(std::move(cells)); }

  // Returns no markup if there are no rows. The label is for screen readers.
  Html Render(const std::string& label) const;

 private:
  std::vector<std::string> headings_;
  std::vector<std::vector<Html>> rows_;
};

}  // namespace warpwatch
