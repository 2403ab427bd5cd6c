#include <algorithm>

#include <torch/nn/modules/batchnorm.h>

#include <flowrun/steps/fused.hpp>
#include <flowrun/steps/sequential.hpp>
#include <flowrun/support/error.hpp>

namespace flowrun::steps {
namespace {

template <class Module, class Options>
CallableModule with_weights(const Options& options) {
  const auto module = std::make_shared<Module>(options);
  return {module, [module](const torch::Tensor& values) { return module->forward(values); }};
}

CallableModule without_weights(decltype(CallableModule::forward) forward) {
  return {std::make_shared<torch::nn::Module>(), std::move(forward)};
}

CallableModule make_convolution(const Layer& layer) {
  const auto& sizes = layer.sizes;
  return with_weights<fused::Conv2dImpl>(
      torch::nn::Conv2dOptions(sizes[0], sizes[1], sizes[2]).stride(sizes[3]).padding(sizes[4]));
}

CallableModule make_linear(const Layer& layer) {
  return with_weights<fused::LinearImpl>(torch::nn::LinearOptions(layer.sizes[0], layer.sizes[1]));
}

template <class Module>
CallableModule make_batch_norm(const Layer& layer) {
  return with_weights<Module>(torch::nn::BatchNormOptions(layer.sizes[0]));
}

CallableModule make_max_pool(const Layer& layer) {
  return without_weights([kernel = layer.sizes[0]](auto& x) { return at::max_pool2d(x, kernel); });
}

CallableModule make_average_pool(const Layer& layer) {
  return without_weights([kernel = layer.sizes[0]](auto& x) { return at::avg_pool2d(x, kernel); });
}

CallableModule make_flatten(const Layer& /*layer*/) {
  return without_weights([](auto& x) { return x.flatten(1); });
}

CallableModule make_gelu(const Layer& /*layer*/) {
  return without_weights([](auto& x) { return at::gelu(x); });
}

template <torch::Tensor (*Function)(const torch::Tensor&)>
CallableModule make_activation(const Layer& /*layer*/) {
  return without_weights(Function);
}

CallableModule make_dropout(const Layer& layer) {
  const auto module = std::make_shared<torch::nn::Module>();
  return {module, [module, probability = layer.probability](const torch::Tensor& values) {
            return fused::dropout(values, probability, module->is_training());
          }};
}

struct LayerKind {
  std::string_view name;
  /// The least that each of its sizes may be.
  std::vector<std::int64_t> least_sizes;
  CallableModule (*make)(const Layer&);
};

CallableModule make_layer(const Layer& layer, std::size_t index) {
  static const std::vector<LayerKind> kinds{
      {"AvgPool2d", {1}, make_average_pool},
      {"BatchNorm1d", {1}, make_batch_norm<torch::nn::BatchNorm1dImpl>},
      {"BatchNorm2d", {1}, make_batch_norm<torch::nn::BatchNorm2dImpl>},
      {"Conv2d", {1, 1, 1, 1, 0}, make_convolution},
      {"Dropout", {}, make_dropout},
      {"Flatten", {}, make_flatten},
      {"GELU", {}, make_gelu},
      {"Linear", {1, 1}, make_linear},
      {"MaxPool2d", {1}, make_max_pool},
      {"ReLU", {}, make_activation<at::relu>},
      {"Tanh", {}, make_activation<at::tanh>}};

  const std::string subject = c10::str("layer ", index, " (", layer.kind, ")");
  const auto kind = std::ranges::find(kinds, layer.kind, &LayerKind::name);
  if (kind == kinds.end()) {
    std::string message = subject + " is of no known kind; choose from";
    for (const LayerKind& known : kinds) message.append(" ").append(known.name);
    throw UsageError(message);
  }
  if (!std::ranges::equal(layer.sizes, kind->least_sizes, std::greater_equal())) {
    throw UsageError(c10::str(subject, " has the sizes ", at::IntArrayRef(layer.sizes),
                              ", but needs sizes of at least ",
                              at::IntArrayRef(kind->least_sizes)));
  }
  if (const bool valid = layer.probability >= 0 && layer.probability <= 1; !valid) {
    throw UsageError(c10::str(subject, " has the probability ", layer.probability,
                              ", which is not between 0 and 1"));
  }
  return kind->make(layer);
}

/// Has `previous` do the layer's work too, if it can. A ReLU and max-pooling may come in any order.
bool fuse_into(torch::nn::Module& previous, const Layer& layer) {
  auto* const linear = previous.as<fused::LinearImpl>();
  auto* const convolution = previous.as<fused::Conv2dImpl>();
  if (layer.kind == "ReLU" && (linear || convolution)) {
    (linear ? linear->activation : convolution->activation) = fused::Activation::relu;
    return true;
  }
  if (layer.kind == "MaxPool2d" && convolution && convolution->pool == 1) {
    convolution->pool = layer.sizes[0];
    return true;
  }
  return false;
}

}  // namespace

Sequential::Sequential(Config config) : config_(std::move(config)) {
  for (std::size_t index = 0; const Layer& layer : config_.layers) {
    CallableModule made = make_layer(layer, index);
    register_module(std::to_string(index++), made.module);
    if (layers_.empty() || !fuse_into(*layers_.back().module, layer)) {
      layers_.push_back(std::move(made));
    }
  }
}

torch::Tensor Sequential::forward(torch::Tensor values) {
  for (const CallableModule& layer : layers_) values = layer.forward(values);
  return values;
}

}  // namespace flowrun::steps
