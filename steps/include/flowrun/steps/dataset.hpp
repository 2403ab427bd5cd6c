#pragma once

#include <flowrun/steps/tensor.hpp>

namespace flowrun::steps {

/// Samples on the CPU, each with the index of its class. Copies share their memory, and so do the
/// artifacts that hold them.
class Dataset {
 public:
  static constexpr auto artifact_type = "dataset";

  Dataset() = default;
  /// The first dimension of both counts the samples. Bytes stay bytes, which batches scale to
  /// [0, 1]; floats become float32, and other integers int64. Throws a `UsageError` unless there is
  /// a sample, and one whole label that is not negative for each.
  Dataset(const torch::Tensor& inputs, const torch::Tensor& labels);

  const torch::Tensor& inputs() const { return inputs_; }
  /// Of type int64.
  const torch::Tensor& labels() const { return labels_; }
  std::int64_t size() const { return labels_.defined() ? labels_.size(0) : 0; }
  /// One more than the largest label.
  std::int64_t class_count() const;

  /// The samples from `begin` up to `end`, or to the last one if there are fewer.
  Dataset slice(std::int64_t begin, std::int64_t end) const;

  std::string preview() const;
  void serialize(auto& archive) {
    archive(cereal::make_nvp("inputs", inputs_), cereal::make_nvp("labels", labels_));
  }

 private:
  torch::Tensor inputs_;
  torch::Tensor labels_;
};

}  // namespace flowrun::steps
