#pragma once

#include "backends/backend.hpp"

namespace flowrun::steps {

/// Turns raw samples on a backend's device into a normalised batch there.
class Gatherer {
 public:
  Gatherer(const Backend& backend, const DataLoader& loader);

  /// `indices` are contiguous int64 values within range, on the same device. Without them, the
  /// batch is all of `raw`.
  Batch gather(const Batch& raw, const std::optional<torch::Tensor>& indices = {}) const;

 private:
  Batch gather_bytes(const Batch& raw, const std::optional<torch::Tensor>& indices) const;

  const Backend* backend_;
  /// One row per channel.
  torch::Tensor scales_;
  torch::Tensor shifts_;
};

}  // namespace flowrun::steps
