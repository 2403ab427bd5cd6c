#pragma once

#include <ostream>

#include <fmt/format.h>

#include <flowrun/artifacts/store.hpp>
#include <flowrun/formats/tensor_view.hpp>

namespace flowrun {

/// The name, the type and shape, and the bytes in hexadecimal, just as tensors.py prints them.
inline std::string line_for(const NamedTensor& named) {
  std::string line = named.name + " " + named.tensor.describe() + " ";
  for (const char byte : named.tensor.bytes) line += fmt::format("{:02x}", byte);
  return line + "\n";
}

inline void PrintTo(const NamedTensor& named, std::ostream* out) { *out << line_for(named); }

inline std::string bytes_of(const Producer& produce) {
  std::string bytes;
  produce([&](std::string_view chunk) { bytes += chunk; });
  return bytes;
}

/// A tensor of every element type, and the awkward shapes.
inline std::vector<NamedTensor> sample_tensors() {
  constexpr std::string_view bytes = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::vector<NamedTensor> tensors{
      {"mask", {Dtype::boolean, {3}, {"\1\0\1", 3}}},
      {"scalar", {Dtype::int64, {}, bytes.substr(0, 8)}},
      {"empty", {Dtype::float32, {2, 0, 3}, ""}},
      {"long-but-empty", {Dtype::uint8, {0, 5'000'000'000}, ""}},
      {"größe.\"0\"", {Dtype::int16, {2, 3, 4}, bytes.substr(0, 48)}},
  };
  for (const Dtype dtype : {Dtype::uint8, Dtype::uint16, Dtype::uint32, Dtype::uint64, Dtype::int8,
                            Dtype::int16, Dtype::int32, Dtype::int64, Dtype::float16,
                            Dtype::bfloat16, Dtype::float32, Dtype::float64, Dtype::complex64}) {
    tensors.push_back(
        {std::string(name_of(dtype)), {dtype, {2, 3}, bytes.substr(0, 6 * size_of(dtype))}});
  }
  return tensors;
}

}  // namespace flowrun
