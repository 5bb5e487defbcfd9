// Markup in which users' text stays text: only a literal can bring in a tag. It serves for XML too.
#pragma once

#include <fmt/format.h>

#include <string>
#include <type_traits>
#include <vector>

namespace warpwatch {

class Html {
 public:
  Html() = default;
  // Escaped, for an element or a quoted attribute. Control characters are left out.
  Html(std::string_view text);
  Html(const std::string& text) : Html(std::string_view(text)) {}
  Html(const char* text) : Html(std::string_view(text)) {}

  // Only for the project's own files.
  static Html Trusted(std::string markup);

  Html& operator+=(const Html& more) { return text_ += more.text_, *this; }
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

// As the terminal's: a heading that starts with '>' is right-aligned, and a column that is empty
// in every row is left out.
class HtmlTable {
 public:
  explicit HtmlTable(std::vector<std::string> headings) : headings_(std::move(headings)) {}

  void Add(std::vector<Html> cells) { rows_.push_back(std::move(cells)); }

  // Empty if there are no rows. The label is for screen readers.
  Html Render(const std::string& label) const;

 private:
  std::vector<std::string> headings_;
  std::vector<std::vector<Html>> rows_;
};

}  // namespace warpwatch
