// Finds the numbers in a compiler's message, however the message was spaced or line-wrapped.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace warpwatch {

inline constexpr char kDigits[] = "0123456789";

// A message with all whitespace removed. Positions and search strings refer to the text without
// whitespace. The original text must outlive the object.
class CompactMessage {
 public:
  explicit CompactMessage(std::string_view original);

  std::string_view text() const { return text_; }

  // The part of the original message that corresponds to the positions [from, to) of text().
  std::string_view Original(std::size_t from, std::size_t to) const;

  // The number before the first `unit` that follows a number.
  std::optional<std::uint32_t> NumberBefore(std::string_view unit) const;
  // The sum of the numbers before every `unit`.
  std::optional<std::uint32_t> SumBefore(std::string_view unit) const;
  std::optional<std::uint32_t> NumberAfter(std::string_view label) const;
  std::optional<double> DecimalAfter(std::string_view label) const;

  // The first arch name at or after `from`; empty if there is none.
  std::string FindArch(std::size_t from) const;

 private:
  std::optional<std::uint32_t> NumberEndingAt(std::size_t end) const;

  std::string_view original_;
  std::string text_;
};

}  // namespace warpwatch
