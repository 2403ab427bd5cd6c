#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "bytes.hpp"

namespace flowrun {

/// Builds a message in the wire format of Protocol Buffers. Each call adds one numbered field.
class ProtobufMessage {
 public:
  ProtobufMessage& integer(unsigned field, std::int64_t number) {
    add_key(field, Wire::varint);
    add_varint(static_cast<std::uint64_t>(number));
    return *this;
  }

  ProtobufMessage& float32(unsigned field, float number) {
    add_key(field, Wire::fixed32);
    append_number<float>(encoded_, number);
    return *this;
  }

  ProtobufMessage& float64(unsigned field, double number) {
    add_key(field, Wire::fixed64);
    append_number<double>(encoded_, number);
    return *this;
  }

  /// Also for strings, which must be UTF-8.
  ProtobufMessage& bytes(unsigned field, std::string_view content) {
    add_key(field, Wire::sized);
    add_varint(content.size());
    encoded_ += content;
    return *this;
  }

  ProtobufMessage& message(unsigned field, const ProtobufMessage& inner) {
    return bytes(field, inner.encoded_);
  }

  const std::string& encoded() const { return encoded_; }

 private:
  enum class Wire : std::uint8_t { varint = 0, fixed64 = 1, sized = 2, fixed32 = 5 };

  void add_key(unsigned field, Wire wire) { add_varint(field << 3 | static_cast<unsigned>(wire)); }

  void add_varint(std::uint64_t number) {
    for (; number >= 0x80; number >>= 7) encoded_ += static_cast<char>(number | 0x80);
    encoded_ += static_cast<char>(number);
  }

  std::string encoded_;
};

}  // namespace flowrun
