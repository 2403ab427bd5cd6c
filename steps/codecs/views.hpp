#pragma once

#include <torch/types.h>

#include <flowrun/formats/tensor_view.hpp>
#include <flowrun/steps/weights.hpp>

// Between libtorch's tensors and the plain bytes that the file formats deal in.

namespace flowrun::steps {

/// Bytes that tensors can be laid over. Writing to them never changes a file.
class TensorMemory {
 public:
  /// Maps the file copy-on-write.
  static TensorMemory map(const fs::path& file);
  static TensorMemory copy(std::string_view bytes);

  std::string_view bytes() const;
  /// `view` must lie within `bytes()`. The result keeps them alive.
  torch::Tensor tensor(const TensorView& view) const;
  /// Reads the bytes as a safetensors file. `origin` is for error messages.
  Weights safetensors(std::string_view origin) const;

 private:
  explicit TensorMemory(torch::Tensor bytes) : bytes_(std::move(bytes)) {}

  torch::Tensor bytes_;
};

/// Detached, contiguous and on the CPU. Throws for an undefined, sparse or quantized tensor.
torch::Tensor plain_tensor(const torch::Tensor& tensor);
/// The tensor must be plain, and outlive the view.
TensorView view_of(const torch::Tensor& tensor);

}  // namespace flowrun::steps
