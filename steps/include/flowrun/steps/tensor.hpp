#pragma once

#include <torch/types.h>

#include <flowrun/artifacts/values.hpp>

namespace flowrun {

/// A dense tensor is stored as safetensors, and loads on the CPU whatever device made it. A large
/// one is mapped from the store, so tasks share its memory; writing to it changes only their copy.
template <>
struct Codec<torch::Tensor> {
  static std::string type() { return "tensor"; }
  static Artifact save(ArtifactStore& store, const torch::Tensor& tensor);
  static torch::Tensor load(ArtifactStore& store, const Artifact& artifact);
};

}  // namespace flowrun
