// The types of the numbers in binary data. The tracer includes this file, so it depends on nothing
// else.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string_view>

namespace warpwatch {

// Long doubles hold every 64-bit integer exactly.
using ElementValue = long double;

template <class T>
ElementValue ReadElement(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

inline ElementValue ReadBfloat(const char* bytes) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(ReadElement<std::uint16_t>(bytes)) << 16);
}

// IEEE 754 binary16 has a sign bit, 5 exponent bits with a bias of 15, and 10 fraction bits.
inline ElementValue ReadHalf(const char* bytes) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const auto bits = static_cast<int>(ReadElement<std::uint16_t>(bytes));
  const double sign = (bits & 0x8000) != 0 ? -1 : 1;
  const int exponent = (bits >> 10) & 0x1f;
  const double fraction = (bits & 0x3ff) / 1024.0;
  if (exponent == 0x1f) return std::copysign(fraction == 0 ? kInfinity : std::nan(""), sign);
  if (exponent == 0) return sign * std::ldexp(fraction, -14);
  return sign * std::ldexp(1 + fraction, exponent - 15);
}

struct ElementType {
  std::string_view name;
  std::size_t bytes;
  ElementValue (*read)(const char*);
  // The precision of a floating-point type. It is 0 for an integer.
  int significand_bits = 0;

  // The largest relative error that counts as rounding: one that leaves half of the digits right.
  double RoundingLimit() const { return 1.0 / static_cast<double>(1 << significand_bits / 2); }
};

inline constexpr ElementType kElementTypes[] = {
    {"f16", 2, ReadHalf, 11},
    {"bf16", 2, ReadBfloat, 8},
    {"f32", 4, ReadElement<float>, 24},
    {"f64", 8, ReadElement<double>, 53},
    {"i8", 1, ReadElement<std::int8_t>},
    {"u8", 1, ReadElement<std::uint8_t>},
    {"i16", 2, ReadElement<std::int16_t>},
    {"u16", 2, ReadElement<std::uint16_t>},
    {"i32", 4, ReadElement<std::int32_t>},
    {"u32", 4, ReadElement<std::uint32_t>},
    {"i64", 8, ReadElement<std::int64_t>},
    {"u64", 8, ReadElement<std::uint64_t>},
};

// Null if no type has that name.
inline const ElementType* FindElementType(std::string_view name) {
  const auto* type = std::ranges::find(kElementTypes, name, &ElementType::name);
  return type == std::end(kElementTypes) ? nullptr : type;
}

}  // namespace warpwatch
