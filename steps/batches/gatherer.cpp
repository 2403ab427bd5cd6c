#include "batches/gatherer.hpp"

namespace flowrun::steps {

Gatherer::Gatherer(const Backend& backend, const DataLoader& loader) : backend_(&backend) {
  const double full_scale = loader.dataset.inputs().scalar_type() == torch::kUInt8 ? 255 : 1;
  const torch::Tensor mean = at::tensor(loader.normalization.mean, torch::kFloat64);
  const torch::Tensor deviation = at::tensor(loader.normalization.deviation, torch::kFloat64);
  scales_ =
      (deviation * full_scale).reciprocal().unsqueeze(1).to(backend.device(), torch::kFloat32);
  shifts_ = (-mean / deviation).unsqueeze(1).to(backend.device(), torch::kFloat32);
}

Batch Gatherer::gather(const Batch& raw, const std::optional<torch::Tensor>& indices) const {
  if (raw.inputs.scalar_type() == torch::kUInt8) return gather_bytes(raw, indices);

  Batch batch = raw;
  if (indices) batch = {raw.inputs.index_select(0, *indices), raw.labels.index_select(0, *indices)};
  if (batch.inputs.is_floating_point()) {
    const torch::Tensor planes = batch.inputs.flatten(1).unflatten(1, {scales_.size(0), -1});
    batch.inputs = shifts_.addcmul(planes, scales_).view_as(batch.inputs);
  }
  return batch;
}

Batch Gatherer::gather_bytes(const Batch& raw, const std::optional<torch::Tensor>& indices) const {
  at::DimVector shape(raw.inputs.sizes());
  if (indices) shape[0] = indices->numel();
  Batch batch{at::empty(shape, scales_.options()), at::empty({shape[0]}, raw.labels.options())};

  const std::int64_t channels = scales_.size(0);
  backend_->gather({.source_inputs = raw.inputs.const_data_ptr<std::uint8_t>(),
                    .source_labels = raw.labels.const_data_ptr<std::int64_t>(),
                    .indices = indices ? indices->const_data_ptr<std::int64_t>() : nullptr,
                    .scales = scales_.const_data_ptr<float>(),
                    .shifts = shifts_.const_data_ptr<float>(),
                    .inputs = batch.inputs.data_ptr<float>(),
                    .labels = batch.labels.data_ptr<std::int64_t>(),
                    .samples = shape[0],
                    .channels = channels,
                    .plane_size = raw.inputs.numel() / raw.inputs.size(0) / channels});
  return batch;
}

}  // namespace flowrun::steps
