#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace flowrun {

enum class Dtype : std::uint8_t {
  boolean,
  uint8,
  uint16,
  uint32,
  uint64,
  int8,
  int16,
  int32,
  int64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
};

/// What PyTorch calls it, such as "float32".
std::string_view name_of(Dtype dtype);
/// The bytes in one element.
std::size_t size_of(Dtype dtype);

/// A dense tensor over bytes that it does not own: row-major, little-endian, and not necessarily
/// aligned.
struct TensorView {
  Dtype dtype = Dtype::float32;
  /// Empty for a scalar.
  std::vector<std::int64_t> shape{};
  std::string_view bytes{};

  /// "float32[3, 32, 32]".
  std::string describe() const;
  /// Throws unless `bytes` is just as long as the type and the shape require.
  void check() const;

  bool operator==(const TensorView&) const = default;
};

struct NamedTensor {
  std::string name;
  TensorView tensor;

  bool operator==(const NamedTensor&) const = default;
};

}  // namespace flowrun
