#include "lib/report/code.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "lib/report/table.h"

namespace warpwatch {
namespace {

constexpr int kTerminalContextLines = 2;
constexpr int kShownOpcodes = 6;
constexpr std::size_t kMaxInstructionWidth = 160;
constexpr std::size_t kMaxPlaceWidth = 28;

bool Differs(const v1::DiffLine& line) { return line.has_base() != line.has_candidate(); }

std::string RenderLine(const v1::DiffLine& line, bool coloured) {
  const v1::Instruction& shown = line.has_candidate() ? line.candidate() : line.base();
  char sign = ' ';
  Colour colour = Colour::kPlain;
  if (Differs(line)) {
    sign = line.has_base() ? '-' : '+';
    colour = line.has_base() ? Colour::kRed : Colour::kGreen;
  }
  std::string text = fmt::format("{} {:<68} {}", sign, Elide(shown.text(), kMaxInstructionWidth),
                                 Elide(shown.place(), kMaxPlaceWidth));
  text.erase(text.find_last_not_of(' ') + 1);
  return Paint(text, colour, coloured) + "\n";
}

}  // namespace

std::string DescribeMix(const v1::CodeDiff& diff) {
  Strings parts;
  for (const v1::OpcodeCount& count : diff.opcodes()) {
    if (std::ssize(parts) == kShownOpcodes) {
      parts.push_back(fmt::format("and {} more", diff.opcodes_size() - kShownOpcodes));
      break;
    }
    parts.push_back(fmt::format("{} {} → {}", count.opcode(), count.base(), count.candidate()));
  }
  if (parts.empty()) parts.emplace_back("the same");
  return fmt::format("{} mix: {}", diff.language(), fmt::join(parts, ", "));
}

std::string RenderDifferingInstructions(
    const google::protobuf::RepeatedPtrField<v1::DiffLine>& lines, bool coloured) {
  if (lines.empty()) return "";
  std::string text =
      Wrap("Instructions of only the base (-) or the candidate (+); --code shows all:", 2);
  for (const v1::DiffLine& line : lines) text += "  " + RenderLine(line, coloured);
  return text;
}

std::string RenderCodeDiff(const v1::CodeDiff& diff, bool coloured) {
  const auto& lines = diff.lines();
  if (std::ranges::none_of(lines, Differs))
    return fmt::format("The {} is the same, but for addresses and the names of registers.\n",
                       diff.language());
  std::string text = Paint(Wrap(DescribeMix(diff), 0), Colour::kBold, coloured);
  bool skipping = true;
  int base_line = 1;
  for (int i = 0; i < lines.size(); ++i) {
    const bool near_change =
        std::any_of(lines.begin() + std::max(0, i - kTerminalContextLines),
                    lines.begin() + std::min(lines.size(), i + kTerminalContextLines + 1), Differs);
    if (near_change && skipping)
      text +=
          Paint(fmt::format("@@ {} line {}\n", diff.language(), base_line), Colour::kDim, coloured);
    if (near_change) text += RenderLine(lines[i], coloured);
    skipping = !near_change;
    if (lines[i].has_base()) ++base_line;
  }
  return text;
}

}  // namespace warpwatch
