#include "lib/codegen/compact_message.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace warpwatch {
namespace {

template <class Number = std::uint32_t>
std::optional<Number> LeadingNumber(std::string_view text) {
  Number number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc())
    return std::nullopt;
  return number;
}

// Empty if `text` does not contain `label`.
std::string_view TextAfter(std::string_view label, std::string_view text) {
  const std::size_t at = text.find(label);
  return at == std::string::npos ? "" : text.substr(at + label.size());
}

}  // namespace

CompactMessage::CompactMessage(std::string_view original) : original_(original), text_(original) {
  std::erase_if(text_, [](char c) { return absl::ascii_isspace(c); });
}

std::string_view CompactMessage::Original(std::size_t from, std::size_t to) const {
  if (from >= to) return "";
  std::size_t start = 0;
  std::size_t end = 0;
  for (std::size_t position = 0; end < original_.size() && position < to; ++end) {
    if (absl::ascii_isspace(original_[end])) continue;
    if (position == from) start = end;
    ++position;
  }
  return original_.substr(start, end - start);
}

std::optional<std::uint32_t> CompactMessage::NumberBefore(std::string_view unit) const {
  for (std::size_t at = text().find(unit, 1); at != std::string::npos;
       at = text().find(unit, at + 1)) {
    if (const auto number = NumberEndingAt(at)) return number;
  }
  return std::nullopt;
}

std::optional<std::uint32_t> CompactMessage::SumBefore(std::string_view unit) const {
  std::optional<std::uint32_t> sum;
  for (std::size_t at = text().find(unit, 1); at != std::string::npos;
       at = text().find(unit, at + 1)) {
    if (const auto number = NumberEndingAt(at)) sum = sum.value_or(0) + *number;
  }
  return sum;
}

std::optional<std::uint32_t> CompactMessage::NumberAfter(std::string_view label) const {
  return LeadingNumber(TextAfter(label, text()));
}

std::optional<double> CompactMessage::DecimalAfter(std::string_view label) const {
  return LeadingNumber<double>(TextAfter(label, text()));
}

std::string CompactMessage::FindArch(std::size_t from) const {
  std::string_view rest = TextAfter("sm_", text().substr(std::min(from, text_.size())));
  const auto number = LeadingNumber(rest);
  if (!number) return "";
  rest.remove_prefix(std::min(rest.find_first_not_of(kDigits), rest.size()));
  // An "a" or "f" may instead start the next word. cuobjdump's next line is "code version".
  const bool has_suffix =
      (rest.starts_with('a') || rest.starts_with('f')) &&
      (rest.size() == 1 || !absl::ascii_isalpha(rest[1]) || rest.substr(1).starts_with("code"));
  return fmt::format("sm_{}{}", *number, has_suffix ? rest.substr(0, 1) : "");
}

// Old toolkits print a size as a sum, "28+16 bytes smem", which this adds up.
std::optional<std::uint32_t> CompactMessage::NumberEndingAt(std::size_t end) const {
  std::optional<std::uint32_t> sum;
  while (end > 0 && absl::ascii_isdigit(text_[end - 1])) {
    const std::size_t start = text().find_last_not_of(kDigits, end - 1) + 1;
    sum = sum.value_or(0) + LeadingNumber(text().substr(start)).value_or(0);
    if (start == 0 || text_[start - 1] != '+') break;
    end = start - 1;
  }
  return sum;
}

}  // namespace warpwatch
