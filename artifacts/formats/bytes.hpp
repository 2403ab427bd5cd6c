#pragma once

#include <bit>
#include <string>
#include <string_view>
#include <type_traits>

namespace flowrun {

static_assert(std::endian::native == std::endian::little, "every format here is little-endian");

/// Appends a number, little-endian. The type must be named, since it decides the width.
template <class Number>
void append_number(std::string& bytes, std::type_identity_t<Number> number) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

/// Removes a little-endian number from the front of `bytes`, which must be long enough.
template <class Number>
Number take_number(std::string_view& bytes) {
  Number number{};
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
  bytes.remove_prefix(sizeof number);
  return number;
}

/// How many bytes bring `size` up to a multiple of `alignment`.
constexpr std::size_t padding_for(std::size_t size, std::size_t alignment) {
  return (alignment - size % alignment) % alignment;
}

}  // namespace flowrun
