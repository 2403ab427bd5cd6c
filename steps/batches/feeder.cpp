#include "batches/feeder.hpp"

namespace flowrun::steps {
namespace {

bool stays_on_device(const Backend& backend, const Dataset& dataset, Residence residence) {
  if (residence != Residence::automatic) return residence == Residence::device;
  return backend.has_room_for(dataset.inputs().nbytes() + dataset.labels().nbytes());
}

}  // namespace

Feeder::Feeder(Backend& backend, const DataLoader& loader, Residence residence)
    : backend_(&backend),
      gatherer_(backend, loader),
      resident_(stays_on_device(backend, loader.dataset, residence)),
      raw_{loader.dataset.inputs(), loader.dataset.labels()} {
  if (resident_) raw_ = {raw_.inputs.to(backend.device()), raw_.labels.to(backend.device())};
}

void Feeder::start_epoch(const torch::Tensor& order) { order_ = order.to(raw_.labels.device()); }

Batch Feeder::take(Span span) {
  const torch::Tensor indices = order_.slice(0, span.begin, span.end);
  if (resident_) return gatherer_.gather(raw_, indices);
  // Bytes cross the bus as they are, at a quarter of the size of the floats that they become.
  return gatherer_.gather(
      backend_->upload({stage(raw_.inputs, indices), stage(raw_.labels, indices)}));
}

torch::Tensor Feeder::stage(const torch::Tensor& rows, const torch::Tensor& indices) const {
  at::DimVector shape(rows.sizes());
  shape[0] = indices.numel();
  torch::Tensor staged = at::empty(shape, backend_->staging_options().dtype(rows.dtype()));
  return at::index_select_out(staged, rows, 0, indices);
}

}  // namespace flowrun::steps
