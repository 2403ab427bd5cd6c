#pragma once

#include <flowrun/steps/model.hpp>

#include "batches/feeder.hpp"
#include "learning/replayer.hpp"

namespace flowrun::steps {

/// A copy of a model on one device, with its own supply of data.
class Replica {
 public:
  Replica(const AnyModel& model, const DataLoader& loader, torch::Device device,
          const TrainingOptions& options);
  Replica(const Replica&) = delete;
  Replica& operator=(const Replica&) = delete;

  torch::Device device() const { return backend_->device(); }
  torch::nn::Module& module() const { return *network_.module; }
  bool mixes_precision() const { return mixed_precision_; }

  /// All trainable parameters, which are views into this one tensor, as their gradients are into
  /// its gradient. So an optimizer's step, or an exchange with another replica, takes the same few
  /// operations however many layers there are.
  const torch::Tensor& parameters() const { return parameters_; }
  /// The losses of all samples so far. It stays on the device, so adding to it waits for nothing.
  const torch::Tensor& loss_sum() const { return loss_sum_; }

  void start_epoch(const torch::Tensor& order) { feeder_.start_epoch(order); }
  /// Adds these samples' part to the gradient of the mean loss of a batch of that size.
  void add_gradient(Span samples, std::int64_t batch_size);

 private:
  torch::Tensor logits_of(const torch::Tensor& inputs) const;
  void run_pass(const Batch& batch, double share);

  std::unique_ptr<Backend> backend_;
  CallableModule network_;
  torch::Tensor parameters_;
  torch::Tensor loss_sum_;
  Feeder feeder_;
  std::int64_t classes_;
  bool mixed_precision_;
  std::optional<Replayer> replayer_;
};

}  // namespace flowrun::steps
