#pragma once

#include <memory>

#include <torch/optim/optimizer.h>

#include <flowrun/steps/tensor.hpp>
#include <flowrun/steps/training_options.hpp>

namespace flowrun::steps {

/// All that an optimizer has learnt or been told since it was made.
struct OptimizerState {
  double learning_rate = 0;
  std::int64_t steps = 0;
  /// Running averages of the gradient and of its square, where the optimizer keeps them.
  std::optional<torch::Tensor> first_moment{};
  std::optional<torch::Tensor> second_moment{};

  void serialize(auto& archive) {
    archive(CEREAL_NVP(learning_rate), CEREAL_NVP(steps), CEREAL_NVP(first_moment),
            CEREAL_NVP(second_moment));
  }
};

/// One of libtorch's optimizers over a single tensor, with its state as a plain value that
/// includes the learning rate.
class Optimizer {
 public:
  Optimizer(const torch::Tensor& parameters, const OptimizerOptions& options);

  void step() { optimizer_->step(); }

  double learning_rate() const;
  void set_learning_rate(double rate);

  /// Shares tensors with the optimizer, so it holds only until the next step.
  OptimizerState state() const;
  void restore(const OptimizerState& state);

 private:
  torch::Tensor parameters_;
  OptimizerKind kind_;
  std::unique_ptr<torch::optim::Optimizer> optimizer_;
};

}  // namespace flowrun::steps
