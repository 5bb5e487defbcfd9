#include "lib/report/table.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>

#include "lib/files/locations.h"
#include "lib/report/printable.h"

namespace warpwatch {
namespace {

constexpr std::size_t kGap = 2;
// A left-aligned column is narrowed to this width before any right-aligned column is narrowed.
constexpr std::size_t kMinTextWidth = 8;
// The limit on how much the first column adds to the indentation of notes.
constexpr std::size_t kMaxNoteIndent = 14;

// UTF-8 continuation bytes have the form 10xxxxxx.
bool StartsCodePoint(char byte) { return (byte & 0xC0) != 0x80; }

// The byte offset of the code point at `position`, or the text's size if there is no such code
// point.
std::size_t OffsetOf(std::string_view text, std::size_t position) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (!StartsCodePoint(text[i])) continue;
    if (position == 0) return i;
    --position;
  }
  return text.size();
}

}  // namespace

bool WantsColour(int descriptor) {
  return isatty(descriptor) != 0 && EnvironmentVariable("NO_COLOR").empty() &&
         EnvironmentVariable("TERM") != "dumb";
}

std::string Paint(std::string_view text, Colour colour, bool enabled) {
  // The ANSI SGR code of each Colour, in the enum's order.
  static constexpr std::array kCodes = {"0", "1", "2", "1;31", "33", "32"};
  if (!enabled || colour == Colour::kPlain) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<std::size_t>(colour)), text);
}

std::size_t Width(std::string_view text) { return std::ranges::count_if(text, StartsCodePoint); }

std::string Elide(std::string_view text, std::size_t width) {
  if (Width(text) <= width) return PrintableLine(text);
  const std::size_t tail = (width - 1) / 3;
  return PrintableLine(fmt::format("{}…{}", text.substr(0, OffsetOf(text, width - 1 - tail)),
                                   text.substr(OffsetOf(text, Width(text) - tail))));
}

std::string Wrap(std::string_view text, std::size_t indent) {
  std::string wrapped;
  for (const std::string& line : Split(text, "\n")) {
    const std::string printable = PrintableLine(line);
    for (std::string_view rest = printable; !rest.empty();) {
      std::size_t end = OffsetOf(rest, kColumns - indent);
      const std::size_t space = rest.rfind(' ', end);
      // Break at a space, unless that would leave more than half of the line empty.
      const bool at_space = end < rest.size() && space != std::string::npos && space > end / 2;
      if (at_space) end = space;
      wrapped += fmt::format("{:{}}{}\n", "", indent, rest.substr(0, end));
      rest.remove_prefix(at_space ? end + 1 : end);
    }
  }
  return wrapped;
}

std::string_view Table::Cell(std::size_t row, std::size_t column) const {
  if (column >= rows_[row].cells.size()) return "";
  std::string_view cell = rows_[row].cells[column];
  // The '>' that marks a heading as right-aligned is not printed.
  if (row == 0 && AlignsRight(column)) cell.remove_prefix(1);
  return cell;
}

std::vector<std::size_t> Table::Widths() const {
  std::vector<std::size_t> widths(rows_[0].cells.size());
  std::size_t total = 0;
  for (std::size_t column = 0; column < widths.size(); ++column) {
    for (std::size_t row = 1; row < rows_.size(); ++row) {
      widths[column] = std::max(widths[column], Width(Cell(row, column)));
    }
    if (widths[column] == 0) continue;
    const std::size_t heading_width = Width(Cell(0, column));
    widths[column] = std::min(std::max(widths[column], heading_width), kColumns);
    total += widths[column] + kGap;
  }
  std::vector<std::size_t> columns(widths.size());
  std::iota(columns.begin(), columns.end(), 0);
  const auto narrowing_priority = [&](std::size_t column) {
    const bool is_wide_text = !AlignsRight(column) && widths[column] > kMinTextWidth;
    return std::pair(is_wide_text, widths[column]);
  };
  // The gap after the last column is not printed.
  for (; total > kColumns + kGap; --total) {
    const std::size_t widest = std::ranges::max(columns, {}, narrowing_priority);
    --widths[widest];
  }
  return widths;
}

std::string Table::Render(bool coloured) const {
  if (rows_.size() == 1) return "";
  const std::vector<std::size_t> widths = Widths();
  // Cells that look alike only because they were shortened are given in full below their rows.
  // This maps a column and a shortened text to the texts that it stands for.
  std::map<std::pair<std::size_t, std::string>, std::set<std::string_view>> full_texts;
  for (std::size_t row = 1; row < rows_.size(); ++row) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      if (Width(Cell(row, column)) <= widths[column]) continue;
      full_texts[{column, Elide(Cell(row, column), widths[column])}].insert(Cell(row, column));
    }
  }
  std::string text;
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    std::string line;
    for (std::size_t column = 0; column < widths.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string cell = Elide(Cell(row, column), widths[column]);
      const std::string padding(widths[column] - Width(cell), ' ');
      const std::string painted =
          Paint(cell, rows_[row].colour, coloured && (row == 0 || column == 0));
      line += AlignsRight(column) ? padding + painted : painted + padding;
      line.append(kGap, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text.append(line).push_back('\n');
    Strings notes = rows_[row].notes;
    for (std::size_t column = 0; column < widths.size(); ++column) {
      if (widths[column] > 0 &&
          full_texts[{column, Elide(Cell(row, column), widths[column])}].size() > 1) {
        notes.emplace(notes.begin(), Cell(row, column));
      }
    }
    for (const std::string& note : notes) {
      text += Wrap(note, std::min(widths[0], kMaxNoteIndent) + 2 * kGap);
    }
  }
  return text;
}

}  // namespace warpwatch
