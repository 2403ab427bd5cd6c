#pragma once

#include <flowrun/steps/model.hpp>

namespace flowrun::steps {

/// One layer as data. `kind` is its class in `torch.nn`, and `sizes` are the first arguments of
/// that class's constructor.
struct Layer {
  std::string kind{};
  std::vector<std::int64_t> sizes{};
  /// For dropout.
  double probability = 0;

  void serialize(auto& archive) {
    archive(CEREAL_NVP(kind), CEREAL_NVP(sizes), CEREAL_NVP(probability));
  }
};

/// Each stands for its namesake in `torch.nn`.
namespace layers {

inline Layer linear(std::int64_t inputs, std::int64_t outputs) {
  return {"Linear", {inputs, outputs}};
}
inline Layer conv2d(std::int64_t inputs, std::int64_t outputs, std::int64_t kernel,
                    std::int64_t stride = 1, std::int64_t padding = 0) {
  return {"Conv2d", {inputs, outputs, kernel, stride, padding}};
}
inline Layer batch_norm1d(std::int64_t features) { return {"BatchNorm1d", {features}}; }
inline Layer batch_norm2d(std::int64_t channels) { return {"BatchNorm2d", {channels}}; }
inline Layer max_pool2d(std::int64_t kernel) { return {"MaxPool2d", {kernel}}; }
inline Layer avg_pool2d(std::int64_t kernel) { return {"AvgPool2d", {kernel}}; }
inline Layer dropout(double probability) { return {"Dropout", {}, probability}; }
inline Layer flatten() { return {"Flatten"}; }
inline Layer relu() { return {"ReLU"}; }
inline Layer gelu() { return {"GELU"}; }
inline Layer tanh() { return {"Tanh"}; }

}  // namespace layers

/// A model made of a list of layers. Its weights have the names that `torch.nn.Sequential` gives
/// them: "0.weight" and so on.
class Sequential : public torch::nn::Module {
 public:
  static constexpr bool replayable = true;

  struct Config {
    static constexpr auto artifact_type = "sequential";

    std::vector<Layer> layers{};

    void serialize(auto& archive) { archive(CEREAL_NVP(layers)); }
  };

  Sequential() = default;
  /// Throws if a layer is of an unknown kind or has the wrong sizes.
  explicit Sequential(Config config);
  Sequential(std::initializer_list<Layer> list) : Sequential(Config{list}) {}

  const Config& config() const { return config_; }
  torch::Tensor forward(torch::Tensor values);

 private:
  Config config_;
  std::vector<CallableModule> layers_;
};

}  // namespace flowrun::steps
