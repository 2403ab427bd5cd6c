#pragma once

#include <flowrun/steps/training_options.hpp>

#include "batches/gatherer.hpp"

namespace flowrun::steps {

/// Positions `begin` up to `end` in an epoch's order.
struct Span {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::int64_t size() const { return end - begin; }
};

/// Supplies one device with batches, without ever draining its queue of work.
class Feeder {
 public:
  /// The loader must have passed its check, and the backend must outlive the feeder.
  Feeder(Backend& backend, const DataLoader& loader, Residence residence);

  void start_epoch(const torch::Tensor& order);
  Batch take(Span span);

 private:
  torch::Tensor stage(const torch::Tensor& rows, const torch::Tensor& indices) const;

  Backend* backend_;
  Gatherer gatherer_;
  bool resident_;
  /// These two are on the device if the data set is resident, and else on the host.
  Batch raw_;
  torch::Tensor order_;
};

}  // namespace flowrun::steps
