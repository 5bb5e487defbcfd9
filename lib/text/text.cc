#include "lib/text/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <cmath>
#include <numeric>
#include <random>
#include <span>
#include <utility>

namespace warpwatch {
namespace {

constexpr std::size_t kMaxShownLineBytes = 500;

// Distributions build Abseil with a string_view of its own.
absl::string_view ForAbseil(std::string_view text) { return {text.data(), text.size()}; }

// The Levenshtein distance, keeping one row of the table at a time.
std::size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replace = diagonal + (letter != b[j - 1] ? 1 : 0);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

std::string JoinLines(std::span<std::string> lines) {
  for (std::string& line : lines) line.resize(std::min(line.size(), kMaxShownLineBytes));
  return ValidText(fmt::to_string(fmt::join(lines, "\n")));
}

}  // namespace

std::string ValidText(std::string_view bytes) {
  std::string text = boost::locale::conv::utf_to_utf<char>(std::string(bytes));
  std::erase(text, '\0');
  return text;
}

Strings Split(std::string_view text, std::string_view separators) {
  return absl::StrSplit(ForAbseil(text), absl::ByAnyChar(ForAbseil(separators)), absl::SkipEmpty());
}

std::string_view Trim(std::string_view text) {
  const absl::string_view trimmed = absl::StripAsciiWhitespace(ForAbseil(text));
  return {trimmed.data(), trimmed.size()};
}

std::string Lower(std::string_view text) { return absl::AsciiStrToLower(ForAbseil(text)); }

std::optional<double> ParseNumber(std::string_view text) {
  double number = 0;
  if (!absl::SimpleAtod(ForAbseil(text), &number) || !std::isfinite(number)) return std::nullopt;
  return number;
}

std::optional<double> ParsePercent(std::string_view text) {
  if (!text.ends_with('%')) return std::nullopt;
  const std::optional<double> percent = ParseNumber(text.substr(0, text.size() - 1));
  if (!percent || *percent <= 0) return std::nullopt;
  return *percent / 100;
}

absl::StatusOr<double> ParseSeconds(const std::string& text) {
  absl::Duration duration;
  if (!absl::ParseDuration(absl::StrReplaceAll(text, {{" ", ""}}), &duration) ||
      duration <= absl::ZeroDuration() || duration == absl::InfiniteDuration()) {
    return BadInput("\"{}\" is not a length of time; write it like 90s, 5m or 1h30m", text);
  }
  return absl::ToDoubleSeconds(duration);
}

std::string FormatSeconds(double seconds) {
  const auto format = [](double value, const char* unit) {
    const int decimals = value < 10 ? 2 : 1;
    return fmt::format("{:.{}f} {}", value, decimals, unit);
  };
  if (seconds > 0 && seconds < 1e-6) return format(seconds * 1e9, "ns");
  if (seconds < 1e-3) return format(seconds * 1e6, "µs");
  if (seconds < 1) return format(seconds * 1e3, "ms");
  return format(seconds, "s");
}

std::string FormatBytes(std::int64_t bytes) {
  constexpr double kStep = 1024;
  auto size = static_cast<double>(bytes);
  if (size < kStep) return fmt::format("{} B", bytes);
  for (const char* unit : {"KiB", "MiB", "GiB"}) {
    size /= kStep;
    if (size < kStep) return fmt::format("{:.1f} {}", size, unit);
  }
  return fmt::format("{:.1f} TiB", size / kStep);
}

std::string Count(std::size_t number, std::string_view noun) {
  if (number == 1) return fmt::format("1 {}", noun);
  // As in "processes" and "launches".
  const bool takes_es = noun.ends_with('s') || noun.ends_with("nch");
  return fmt::format("{} {}{}", number, noun, takes_es ? "es" : "s");
}

absl::StatusOr<Strings> SplitWords(const std::string& line) {
  Strings words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (quote == 0 && absl::ascii_isspace(line[i])) {
      in_word = false;
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    if (line[i] == quote) {
      quote = 0;
    } else if (quote == 0 && (line[i] == '"' || line[i] == '\'')) {
      quote = line[i];
    } else {
      // Outside quotes a backslash escapes anything. Inside double quotes it escapes only a quote.
      const bool escapes = line[i] == '\\' && i + 1 < line.size() &&
                           (quote == 0 || (quote == '"' && line[i + 1] == '"'));
      if (escapes) ++i;
      words.back() += line[i];
    }
  }
  if (quote != 0) return BadInput("a {} is not closed in: {}", quote, line);
  return words;
}

std::string ShellJoin(const Strings& words) {
  const auto plain = [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("_-+=/.,:@%").find(c) != std::string::npos;
  };
  Strings quoted;
  for (const std::string& word : words) {
    if (!word.empty() && std::ranges::all_of(word, plain)) {
      quoted.push_back(word);
    } else {
      quoted.push_back("'" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'");
    }
  }
  return fmt::to_string(fmt::join(quoted, " "));
}

absl::StatusOr<std::map<std::string, std::string>> ParseLabels(const Strings& words) {
  std::map<std::string, std::string> labels;
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    if (equals == 0 || equals == std::string::npos) {
      return BadInput("\"{}\" is not a label; write it as KEY=VALUE", word);
    }
    if (!labels.emplace(word.substr(0, equals), word.substr(equals + 1)).second) {
      return BadInput("the label {} is given twice", word.substr(0, equals));
    }
  }
  return labels;
}

std::string Nearest(std::string_view word, const Strings& candidates) {
  const auto best = std::ranges::min_element(candidates, {}, [&](const std::string& candidate) {
    return EditDistance(Lower(word), Lower(candidate));
  });
  return best == candidates.end() ? "" : *best;
}

std::string Suggestion(std::string_view word, const Strings& candidates) {
  constexpr std::size_t kMinPrefixLetters = 3;
  const std::string typed = Lower(word);
  const std::size_t letters = typed.size() - std::min(typed.find_first_not_of('-'), typed.size());
  const std::string nearest = Nearest(word, candidates);
  // Two swapped letters count as two edits.
  const bool is_close =
      EditDistance(typed, Lower(nearest)) <= std::max<std::size_t>(1, letters / 3) ||
      std::ranges::is_permutation(typed, Lower(nearest));
  if (is_close && !nearest.empty()) return fmt::format("; did you mean {}?", nearest);
  for (const std::string& candidate : candidates) {
    if (letters >= kMinPrefixLetters && Lower(candidate).starts_with(typed))
      return fmt::format("; did you mean {}?", candidate);
  }
  return "";
}

std::string FirstLines(std::string_view bytes, std::size_t count) {
  Strings lines = Split(bytes, "\r\n");
  return JoinLines(std::span(lines).first(std::min(count, lines.size())));
}

std::string LastLines(std::string_view bytes, std::size_t count) {
  Strings lines = Split(bytes, "\r\n");
  return JoinLines(std::span(lines).last(std::min(count, lines.size())));
}

std::string RandomToken() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

}  // namespace warpwatch
