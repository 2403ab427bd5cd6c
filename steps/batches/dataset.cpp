#include <algorithm>

#include <flowrun/steps/dataset.hpp>
#include <flowrun/support/error.hpp>

namespace flowrun::steps {
namespace {

torch::Tensor checked_inputs(const torch::Tensor& inputs) {
  if (!inputs.defined() || inputs.dim() < 2 || inputs.numel() == 0) {
    throw UsageError(
        "a data set needs inputs with one or more samples, each with one or more dimensions");
  }
  if (inputs.is_complex()) throw UsageError("a data set's inputs cannot be complex numbers");
  auto type = inputs.scalar_type();
  if (type != torch::kUInt8) type = inputs.is_floating_point() ? torch::kFloat32 : torch::kInt64;
  return inputs.detach().to(torch::kCPU, type).contiguous();
}

torch::Tensor checked_labels(const torch::Tensor& labels, std::int64_t samples) {
  if (!labels.defined() || labels.dim() != 1 || labels.size(0) != samples) {
    throw UsageError(c10::str("a data set of ", samples, " samples needs labels of shape [",
                              samples, "], not ",
                              labels.defined() ? c10::str(labels.sizes()) : "none"));
  }
  if (labels.is_floating_point() || labels.is_complex()) {
    throw UsageError(c10::str("labels must be integers, not of type ", labels.scalar_type()));
  }
  torch::Tensor whole = labels.to(torch::kCPU, torch::kInt64).contiguous();
  if (const torch::Tensor lowest = whole.min(); lowest.item<std::int64_t>() < 0) {
    throw UsageError(c10::str("sample ", whole.argmin().item<std::int64_t>(), " has the label ",
                              lowest.item<std::int64_t>(), ", but classes count from 0"));
  }
  return whole;
}

}  // namespace

Dataset::Dataset(const torch::Tensor& inputs, const torch::Tensor& labels)
    : inputs_(checked_inputs(inputs)), labels_(checked_labels(labels, inputs_.size(0))) {}

std::int64_t Dataset::class_count() const {
  return size() == 0 ? 0 : labels_.max().item<std::int64_t>() + 1;
}

Dataset Dataset::slice(std::int64_t begin, std::int64_t end) const {
  if (begin < 0 || begin >= std::min(end, size())) {
    throw UsageError(
        c10::str("cannot take samples ", begin, " up to ", end, " of a data set of ", size()));
  }
  return {inputs_.slice(0, begin, end), labels_.slice(0, begin, end)};
}

std::string Dataset::preview() const {
  if (size() == 0) return "no samples";
  return c10::str(size(), " samples of ", inputs_.sizes().slice(1));
}

}  // namespace flowrun::steps
