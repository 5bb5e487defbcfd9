#include "lib/formats/output_match.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "lib/formats/element_types.h"

namespace warpwatch {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Compares pairs of numbers, and keeps track of the worst error.
class ErrorTally {
 public:
  explicit ErrorTally(const v1::OutputCheck& check) : check_(check) {}

  void Add(ElementValue actual, ElementValue expected) {
    ++count_;
    if (actual == expected || (std::isnan(actual) && std::isnan(expected))) return;
    const bool finite = std::isfinite(actual) && std::isfinite(expected);
    const double error = finite ? static_cast<double>(std::abs(actual - expected)) : kInfinity;
    const double allowed =
        check_.absolute() + check_.tolerance() * std::abs(static_cast<double>(expected));
    const double excess = finite && allowed > 0 ? error / allowed : kInfinity;
    if (excess > 1) ++failed_;
    if (std::pair(excess, error) <= std::pair(worst_.excess, worst_.error)) return;
    worst_ = {excess, error, count_, actual, expected};
  }

  OutputMatch Result() const {
    if (count_ == 0 && check_.type() != "text") return {false, kInfinity, "it is empty"};
    if (worst_.position == 0) return {};
    const auto expected = static_cast<double>(worst_.expected);
    std::string text = fmt::format("the largest error is {:.3g}", worst_.error);
    if (expected != 0 && std::isfinite(worst_.error))
      text += fmt::format(" ({:.3g} relative)", worst_.error / std::abs(expected));
    text += fmt::format(" at number {}, which is {:.10g} and not {:.10g}", worst_.position,
                        static_cast<double>(worst_.actual), expected);
    if (failed_ > 0) text += fmt::format("; {} of {} are beyond the tolerance", failed_, count_);
    return {failed_ == 0, worst_.excess, text};
  }

 private:
  const v1::OutputCheck& check_;
  std::size_t count_ = 0;
  std::size_t failed_ = 0;
  struct {
    double excess = 0;
    double error = 0;
    // Counted from 1; 0 while all numbers have been equal.
    std::size_t position = 0;
    ElementValue actual = 0;
    ElementValue expected = 0;
  } worst_;
};

OutputMatch Mismatch(std::string text) { return {false, kInfinity, std::move(text)}; }

OutputMatch MatchBinary(std::string_view actual, std::string_view expected, const ElementType& type,
                        const v1::OutputCheck& check) {
  if (actual.size() != expected.size()) {
    return Mismatch(fmt::format("it has {} bytes and not {}", actual.size(), expected.size()));
  }
  if (actual.size() % type.bytes != 0) {
    return Mismatch(
        fmt::format("its {} bytes are not a whole number of {} values", actual.size(), type.name));
  }
  if (!actual.empty() && actual == expected) return {};
  ErrorTally tally(check);
  for (std::size_t at = 0; at < actual.size(); at += type.bytes) {
    tally.Add(type.read(&actual[at]), type.read(&expected[at]));
  }
  return tally.Result();
}

struct Line {
  std::string text;
  // The line's tokens, separated by single spaces, with a tab in place of each number.
  std::string words;
  std::vector<ElementValue> numbers;
};

std::vector<Line> ReadLines(std::string_view bytes, const std::string& line_pattern) {
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  // A token is a number (group 1), or a word or symbol (group 2). An exponent may start with a D,
  // as Fortran writes it.
  static const LazyRE2 kToken = {
      R"((?i)\s*(?:([-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?|(?:nan|inf(?:inity)?)\b))|([a-z_]\w*|\S)))"};
  const RE2 filter(line_pattern);
  std::string text = ValidText(bytes);
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  std::vector<Line> lines;
  for (const std::string& raw_line : Split(text, "\r\n")) {
    if (Trim(raw_line).empty() || !RE2::PartialMatch(raw_line, filter)) continue;
    Line& line = lines.emplace_back(Line{FirstLines(Trim(raw_line), 1)});
    re2::StringPiece rest(raw_line);
    for (std::string number, word; RE2::Consume(&rest, *kToken, &number, &word);) {
      line.words += (number.empty() ? word : "\t") + " ";
      std::ranges::replace_if(number, [](char c) { return c == 'd' || c == 'D'; }, 'e');
      if (!number.empty()) line.numbers.push_back(std::strtold(number.c_str(), nullptr));
    }
  }
  return lines;
}

OutputMatch MatchText(std::string_view actual_text, std::string_view expected_text,
                      const v1::OutputCheck& check) {
  const std::vector<Line> actual = ReadLines(actual_text, check.lines());
  const std::vector<Line> expected = ReadLines(expected_text, check.lines());
  if (actual.empty()) return Mismatch("it has no line to compare");
  ErrorTally tally(check);
  for (std::size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    if (actual[i].words != expected[i].words) {
      return Mismatch(
          fmt::format("it has \"{}\" in place of \"{}\"", actual[i].text, expected[i].text));
    }
    for (std::size_t j = 0; j < actual[i].numbers.size(); ++j) {
      tally.Add(actual[i].numbers[j], expected[i].numbers[j]);
    }
  }
  if (actual.size() == expected.size()) return tally.Result();
  return Mismatch(
      fmt::format("it has {} and not {}", Count(actual.size(), "line"), expected.size()));
}

}  // namespace

const Strings& OutputTypes() {
  static const Strings kNames = [] {
    Strings names = {"text"};
    for (const ElementType& type : kElementTypes) names.emplace_back(type.name);
    return names;
  }();
  return kNames;
}

OutputMatch MatchOutput(std::string_view actual, std::string_view expected,
                        const v1::OutputCheck& check) {
  const ElementType* type = FindElementType(check.type());
  if (type == nullptr) return MatchText(actual, expected, check);
  return MatchBinary(actual, expected, *type, check);
}

}  // namespace warpwatch
