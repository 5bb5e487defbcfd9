// Lays out text and tables for a terminal of 100 columns.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "lib/text/text.h"

namespace warpwatch {

inline constexpr std::size_t kColumns = 100;

enum class Colour { kPlain, kBold, kDim, kRed, kYellow, kGreen };

// Whether the file descriptor is a terminal, and neither NO_COLOR nor TERM rules out colour.
bool WantsColour(int descriptor);
std::string Paint(std::string_view text, Colour colour, bool enabled);

// The number of code points in the text.
std::size_t Width(std::string_view text);

// Shortens the text to at most `width` code points by replacing its middle with an ellipsis.
std::string Elide(std::string_view text, std::size_t width);

// Breaks the text into indented lines that fit the terminal, each with a newline. Control
// characters become spaces.
std::string Wrap(std::string_view text, std::size_t indent);

class Table {
 public:
  // A heading that starts with '>' is right-aligned. When the rows are too wide, the widest
  // left-aligned columns are narrowed. A column that is empty in every row is left out.
  explicit Table(Strings headings) { rows_.push_back({std::move(headings), {}, Colour::kDim}); }

  // `colour` applies to the first cell. `notes` are wrapped beneath the row, from its second
  // column.
  void Add(Strings cells, Strings notes = {}, Colour colour = Colour::kPlain) {
    rows_.push_back({std::move(cells), std::move(notes), colour});
  }

  // Empty if there are no rows.
  std::string Render(bool coloured = false) const;

 private:
  struct Row {
    Strings cells;
    Strings notes;
    Colour colour;
  };

  bool AlignsRight(std::size_t column) const { return rows_[0].cells[column].starts_with('>'); }
  std::string_view Cell(std::size_t row, std::size_t column) const;
  std::vector<std::size_t> Widths() const;

  // The first row has the headings.
  std::vector<Row> rows_;
};

}  // namespace warpwatch
