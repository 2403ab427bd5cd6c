#pragma once

#include <functional>
#include <vector>

#include <gtest/gtest.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/function.h>
#include <torch/types.h>

#include <flowrun/steps/fused.hpp>

#include "fused/backward.hpp"

namespace flowrun::steps {

using Forward = std::function<torch::Tensor(const torch::Tensor&)>;

/// Sums of these are exact in any order, and often tie or come to zero.
inline torch::Tensor small_integers(at::IntArrayRef shape) {
  return torch::randint(-3, 4, shape, at::kFloat);
}

inline bool is_fused(const torch::Tensor& output) {
  return output.grad_fn()->name().starts_with("Fused");
}

template <class Holder>
Holder with_small_integers(Holder layer) {
  for (const auto& parameter : layer->parameters()) {
    parameter.detach().copy_(small_integers(parameter.sizes()));
  }
  return layer;
}

inline torch::Tensor by_libtorch(const fused::Linear& layer, const torch::Tensor& input) {
  const torch::Tensor output = layer.ptr()->torch::nn::LinearImpl::forward(input);
  return layer->activation == fused::Activation::relu ? output.relu() : output;
}

inline torch::Tensor by_libtorch(const fused::Conv2d& layer, const torch::Tensor& input) {
  const torch::Tensor output = layer.ptr()->torch::nn::Conv2dImpl::forward(input);
  return at::max_pool2d(layer->activation == fused::Activation::relu ? output.relu() : output,
                        layer->pool);
}

/// The input and parameters that ask for a gradient.
inline std::vector<torch::Tensor> leaves_of(const torch::nn::Module& layer,
                                            const torch::Tensor& input) {
  std::vector<torch::Tensor> leaves = layer.parameters();
  leaves.push_back(input);
  std::erase_if(leaves, [](const torch::Tensor& leaf) { return !leaf.requires_grad(); });
  return leaves;
}

/// Checks the output, the gradients as autograd returns them, and those added in place.
template <class Holder>
void expect_same_as_libtorch(Holder layer, const torch::Tensor& input, bool fuses = true) {
  const torch::Tensor expected = by_libtorch(layer, input);
  const torch::Tensor output = layer(input);
  ASSERT_EQ(is_fused(output), fuses);
  ASSERT_TRUE(output.equal(expected));

  const auto leaves = leaves_of(*layer, input);
  const torch::Tensor gradient = small_integers(output.sizes()).to(output.dtype());
  const auto wanted = torch::autograd::grad({expected}, leaves, {gradient});
  const auto returned = torch::autograd::grad({output}, leaves, {gradient}, /*retain_graph=*/true);
  for (const auto& leaf : leaves) leaf.mutable_grad() = at::ones_like(leaf);
  fused::backward_in_place(output, gradient);
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    EXPECT_TRUE(returned[i].equal(wanted[i])) << "of shape " << leaves[i].sizes();
    EXPECT_TRUE(leaves[i].grad().equal(wanted[i] + 1)) << "of shape " << leaves[i].sizes();
  }
}

}  // namespace flowrun::steps
