#include "learning/optimizer.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include <torch/optim/adam.h>
#include <torch/optim/rmsprop.h>
#include <torch/optim/sgd.h>

#include <flowrun/support/error.hpp>

namespace flowrun::steps {
namespace {

namespace optim = torch::optim;

double checked_setting(const char* name, double value) {
  if (std::isfinite(value) && value >= 0) return value;
  throw UsageError(c10::str("the ", name, " must be finite and not negative, but is ", value));
}

std::unique_ptr<optim::Optimizer> make_optimizer(const std::vector<torch::Tensor>& parameters,
                                                 const OptimizerOptions& options) {
  const double rate = checked_setting("learning rate", options.learning_rate);
  const double momentum = checked_setting("momentum", options.momentum);
  const double decay = checked_setting("weight decay", options.weight_decay);
  switch (options.kind) {
    case OptimizerKind::sgd:
      return std::make_unique<optim::SGD>(
          parameters, optim::SGDOptions(rate).momentum(momentum).weight_decay(decay));
    case OptimizerKind::adam:
      if (momentum != 0) throw UsageError("Adam takes no momentum; leave it at 0");
      return std::make_unique<optim::Adam>(parameters,
                                           optim::AdamOptions(rate).weight_decay(decay));
    case OptimizerKind::rmsprop:
      return std::make_unique<optim::RMSprop>(
          parameters, optim::RMSpropOptions(rate).momentum(momentum).weight_decay(decay));
  }
  throw UsageError("an optimizer is of no known kind");
}

std::optional<torch::Tensor> if_defined(const torch::Tensor& tensor) {
  return tensor.defined() ? std::optional(tensor) : std::nullopt;
}

}  // namespace

OptimizerKind optimizer_named(std::string_view name) {
  const auto is = [&](std::string_view lower) {
    return std::ranges::equal(name, lower, {}, [](unsigned char c) { return std::tolower(c); });
  };
  if (is("sgd")) return OptimizerKind::sgd;
  if (is("adam")) return OptimizerKind::adam;
  if (is("rmsprop")) return OptimizerKind::rmsprop;
  throw UsageError(c10::str("there is no optimizer '", name, "'; choose from SGD, Adam, RMSprop"));
}

Optimizer::Optimizer(const torch::Tensor& parameters, const OptimizerOptions& options)
    : parameters_(parameters),
      kind_(options.kind),
      optimizer_(make_optimizer({parameters}, options)) {}

double Optimizer::learning_rate() const {
  return optimizer_->param_groups().front().options().get_lr();
}

void Optimizer::set_learning_rate(double rate) {
  optimizer_->param_groups().front().options().set_lr(checked_setting("learning rate", rate));
}

OptimizerState Optimizer::state() const {
  const double rate = learning_rate();
  if (optimizer_->state().empty()) return {.learning_rate = rate};

  const optim::OptimizerParamState* const held = optimizer_->state().begin()->second.get();
  if (const auto* adam = dynamic_cast<const optim::AdamParamState*>(held)) {
    return {rate, adam->step(), adam->exp_avg(), adam->exp_avg_sq()};
  }
  if (const auto* rmsprop = dynamic_cast<const optim::RMSpropParamState*>(held)) {
    return {rate, rmsprop->step(), if_defined(rmsprop->momentum_buffer()), rmsprop->square_avg()};
  }
  return {.learning_rate = rate,
          .first_moment = dynamic_cast<const optim::SGDParamState&>(*held).momentum_buffer()};
}

void Optimizer::restore(const OptimizerState& state) {
  set_learning_rate(state.learning_rate);
  optimizer_->state().clear();
  if (!state.first_moment && !state.second_moment) return;

  const auto own = [&](const std::optional<torch::Tensor>& moment) {
    torch::Tensor copy = torch::zeros_like(parameters_);
    return moment ? copy.copy_(*moment) : copy;
  };
  auto& held = optimizer_->state()[parameters_.unsafeGetTensorImpl()];
  if (kind_ == OptimizerKind::adam) {
    auto adam = std::make_unique<optim::AdamParamState>();
    adam->step(state.steps).exp_avg(own(state.first_moment)).exp_avg_sq(own(state.second_moment));
    held = std::move(adam);
  } else if (kind_ == OptimizerKind::rmsprop) {
    auto rmsprop = std::make_unique<optim::RMSpropParamState>();
    rmsprop->step(state.steps).square_avg(own(state.second_moment));
    rmsprop->momentum_buffer(own(state.first_moment));
    held = std::move(rmsprop);
  } else {
    auto sgd = std::make_unique<optim::SGDParamState>();
    sgd->momentum_buffer(own(state.first_moment));
    held = std::move(sgd);
  }
}

}  // namespace flowrun::steps
