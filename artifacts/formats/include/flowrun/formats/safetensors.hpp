#pragma once

#include <span>
#include <string_view>
#include <vector>

#include <flowrun/formats/tensor_view.hpp>
#include <flowrun/support/files.hpp>

namespace flowrun {

/// Views into `bytes`, in the order of the header. Throws a `UsageError` that starts with `origin`,
/// such as the file's name, if they are not a whole safetensors file.
std::vector<NamedTensor> read_safetensors(std::string_view bytes, std::string_view origin);

/// Copies no tensor. The header keeps the given order, each tensor is aligned to the size of its
/// elements, and equal tensors give equal bytes.
void write_safetensors(std::span<const NamedTensor> tensors, const ChunkHandler& out);

}  // namespace flowrun
