#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include <flowrun/formats/tensor_view.hpp>

namespace flowrun {

/// What each format calls an element type; empty where it has no name for it.
struct DtypeFacts {
  Dtype dtype;
  std::size_t size;
  std::string_view name;
  std::string_view safetensors;
  std::string_view npy;
  std::string_view torch_storage;
};

inline constexpr auto dtypes = std::to_array<DtypeFacts>({
    {Dtype::boolean, 1, "bool", "BOOL", "b1", "BoolStorage"},
    {Dtype::uint8, 1, "uint8", "U8", "u1", "ByteStorage"},
    {Dtype::uint16, 2, "uint16", "U16", "u2", ""},
    {Dtype::uint32, 4, "uint32", "U32", "u4", ""},
    {Dtype::uint64, 8, "uint64", "U64", "u8", ""},
    {Dtype::int8, 1, "int8", "I8", "i1", "CharStorage"},
    {Dtype::int16, 2, "int16", "I16", "i2", "ShortStorage"},
    {Dtype::int32, 4, "int32", "I32", "i4", "IntStorage"},
    {Dtype::int64, 8, "int64", "I64", "i8", "LongStorage"},
    {Dtype::float16, 2, "float16", "F16", "f2", "HalfStorage"},
    {Dtype::bfloat16, 2, "bfloat16", "BF16", "", "BFloat16Storage"},
    {Dtype::float32, 4, "float32", "F32", "f4", "FloatStorage"},
    {Dtype::float64, 8, "float64", "F64", "f8", "DoubleStorage"},
    {Dtype::complex64, 8, "complex64", "C64", "c8", "ComplexFloatStorage"},
});

constexpr const DtypeFacts& facts_of(Dtype dtype) {
  return *std::ranges::find(dtypes, dtype, &DtypeFacts::dtype);
}

/// The element type that one format calls `name`.
constexpr std::optional<Dtype> find_dtype(std::string_view DtypeFacts::* format,
                                          std::string_view name) {
  const auto* const found = std::ranges::find(dtypes, name, format);
  if (name.empty() || found == dtypes.end()) return std::nullopt;
  return found->dtype;
}

/// The bytes in such a tensor. Throws if an extent is negative, or the size overflows.
std::size_t byte_count(Dtype dtype, std::span<const std::int64_t> shape);

/// Throws if a tensor fails its check, or two share a name.
void check_tensors(std::span<const NamedTensor> tensors);

}  // namespace flowrun
