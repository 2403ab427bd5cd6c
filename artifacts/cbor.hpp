#pragma once

#include <optional>
#include <string_view>

#include <nlohmann/json.hpp>

#include <flowrun/artifacts/document.hpp>

// What a document holds beyond JSON: packed numbers and artifacts, each as tagged bytes.

namespace flowrun {

inline Document binary_node(std::string_view bytes, std::optional<std::uint64_t> tag = {}) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(bytes.data());
  std::vector<std::uint8_t> copy(first, first + bytes.size());
  return tag ? Document::binary(std::move(copy), *tag) : Document::binary(std::move(copy));
}

inline std::string_view bytes_of(const Document& node) {
  const auto& binary = node.get_binary();
  return {reinterpret_cast<const char*>(binary.data()), binary.size()};
}

/// A CBOR tag of our own: "fl".
inline constexpr std::uint64_t artifact_tag = 0x666C;

std::size_t packed_size(const Document& node);

/// Throws unless the bytes are CBOR of the forms that we write, nested within the limit. The
/// library's reader recurses without bound, so nothing else may be given to it.
void check_cbor_outline(std::string_view bytes);

}  // namespace flowrun
