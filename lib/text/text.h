// Small operations on text that people write and read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/status/status.h"

namespace warpwatch {

using Strings = std::vector<std::string>;

// Removes invalid UTF-8 and NUL bytes, as Protobuf and PostgreSQL require of text.
std::string ValidText(std::string_view bytes);

// The non-empty pieces between any of the `separators`.
Strings Split(std::string_view text, std::string_view separators);

std::string_view Trim(std::string_view text);
std::string Lower(std::string_view text);

// Returns nullopt unless the whole of `text` is a finite number.
std::optional<double> ParseNumber(std::string_view text);

// "2%" gives 0.02. The value must be positive and end in "%", since a bare 2 could be 2% or 200%.
std::optional<double> ParsePercent(std::string_view text);

// Converts a positive duration such as "90s", "2m" or "1h30m" to seconds.
absl::StatusOr<double> ParseSeconds(const std::string& text);

// "8.60 ns", "391.6 µs", "2.45 ms", "27.7 s".
std::string FormatSeconds(double seconds);

// "812 B", "36.0 MiB", "1.4 GiB".
std::string FormatBytes(std::int64_t bytes);

// "1 kernel", "2 kernels".
std::string Count(std::size_t number, std::string_view noun);

// Splits a line into words as a shell does, with quotes and backslashes but no expansion.
absl::StatusOr<Strings> SplitWords(const std::string& line);

// A line that a shell reads back as exactly these words.
std::string ShellJoin(const Strings& words);

// Parses words of the form "KEY=VALUE".
absl::StatusOr<std::map<std::string, std::string>> ParseLabels(const Strings& words);

// The candidate with the smallest edit distance from `word`, ignoring case.
std::string Nearest(std::string_view word, const Strings& candidates);

// "; did you mean submit?" if `word` may be a slip for a candidate, or the start of one. Otherwise
// empty.
std::string Suggestion(std::string_view word, const Strings& candidates);

// The first or last `count` lines, as valid text, each cut to a length that can be shown.
std::string FirstLines(std::string_view bytes, std::size_t count);
std::string LastLines(std::string_view bytes, std::size_t count);

// 128 random bits in hexadecimal.
std::string RandomToken();

}  // namespace warpwatch
