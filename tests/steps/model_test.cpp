#include <map>

#include "steps/fixture.hpp"

namespace flowrun::steps {
namespace {

using Models = StepsTest;

/// A model as a user might write it, with a skip connection and a parameter of its own.
struct ResidualImpl : torch::nn::Module {
  struct Config {
    std::int64_t width = 0;

    void serialize(auto& archive) { archive(CEREAL_NVP(width)); }
  };

  explicit ResidualImpl(Config config)
      : gain(register_parameter("gain", torch::rand({config.width}))),
        inner(register_module("inner", torch::nn::Linear(config.width, config.width))) {}

  Config config() const { return {gain.size(0)}; }
  torch::Tensor forward(const torch::Tensor& x) { return x + inner->forward(x) * gain; }

  torch::Tensor gain;
  torch::nn::Linear inner;
};
TORCH_MODULE(Residual);

std::vector<std::string> weight_names(const torch::nn::Module& module) {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : weights_of(module).tensors) names.push_back(name);
  return names;
}

TEST_F(Models, ComeBackFromTheStoreWithConfigParametersAndBuffers) {
  Sequential model = stateful_model();
  const torch::Tensor images = torch::rand({5, 3, 8, 8});
  model.forward(images);
  Sequential loaded = round_trip(model);

  EXPECT_EQ(weights_of(loaded).at("1.num_batches_tracked").item<int>(), 1);
  model.eval();
  loaded.eval();
  EXPECT_TRUE(loaded.forward(images).equal(model.forward(images)));
}

TEST_F(Models, KeepTheirModesAndFrozenLayers) {
  ResidualImpl model({4});
  model.eval();
  model.inner->weight.set_requires_grad(false);
  const ResidualImpl loaded = round_trip(model);
  EXPECT_FALSE(loaded.is_training() || loaded.inner->is_training());
  EXPECT_FALSE(loaded.inner->weight.requires_grad());
  EXPECT_TRUE(loaded.inner->bias.requires_grad());

  model.inner->train();
  const ResidualImpl mixed = round_trip(model);
  EXPECT_TRUE(!mixed.is_training() && mixed.inner->is_training());
}

TEST_F(Models, OfAUserAreArtifactsAsTheyAreOrInAHolder) {
  const Residual model(ResidualImpl::Config{4});
  EXPECT_EQ(distance(round_trip(*model), *model), 0);
  EXPECT_EQ(distance(*round_trip(model), *model), 0);
  EXPECT_EQ(type_tag<Residual>(), "model<struct{width}>");
}

TEST_F(Models, NameTheirWeightsAsPyTorchDoes) {
  EXPECT_THAT(weight_names(stateful_model()),
              ElementsAre("0.weight", "0.bias", "1.weight", "1.bias", "1.running_mean",
                          "1.running_var", "1.num_batches_tracked", "5.weight", "5.bias"));
}

TEST_F(Models, TheSmallNetHasTheTutorialsSize) {
  const Envelope envelope = store.envelope(save_artifact(store, SmallNet()));
  EXPECT_EQ(envelope.type, "model<small-net>");
  EXPECT_EQ(envelope.preview, "SmallNet, 62006 weights");
  EXPECT_ERROR(SmallNet({.channels = 0}), "at least 1");
}

TEST_F(Models, RefuseWeightsThatDoNotFitAndStayAsTheyWere) {
  Sequential model{layers::linear(2, 3)};
  const Sequential before = copy_of(model);
  EXPECT_ERROR(load_weights(model, weights_of(Sequential{layers::linear(4, 3)})),
               "'0.weight' the shape [3, 4], but the model needs [3, 2]");
  EXPECT_ERROR(load_weights(model, {}), "no tensor called '0.weight'");
  EXPECT_ERROR(
      load_weights(model, weights_of(Sequential({layers::linear(2, 3), layers::linear(3, 3)}))),
      "'1.weight', which the model does not have");
  EXPECT_EQ(distance(model, before), 0);
}

TEST_F(Models, RefuseBadLayersByPosition) {
  EXPECT_ERROR(Sequential({layers::relu(), Layer{"Relu"}}), "layer 1 (Relu) is of no known kind");
  EXPECT_ERROR(Sequential({layers::linear(0, 3)}), "layer 0 (Linear) has the sizes [0, 3]");
  EXPECT_ERROR(Sequential({Layer{"Conv2d", {3}}}), "has the sizes [3]");
  EXPECT_ERROR(Sequential({layers::dropout(1.5)}), "not between 0 and 1");
}

TEST_F(Models, AreTracedWithTheirSkipConnections) {
  const ResidualImpl model({4});
  const ModelGraph graph = trace_graph(model, {.dataset = {torch::rand({2, 4}), torch::arange(2)}});

  std::map<std::string, ModelGraph::Node> nodes;
  for (const auto& node : graph.nodes) {
    for (const auto& input : node.inputs) EXPECT_TRUE(nodes.contains(input)) << input;
    EXPECT_TRUE(nodes.emplace(node.name, node).second) << node.name;
  }
  EXPECT_THAT(nodes["inner/Addmm"].inputs, ElementsAre("inner/bias", "input", "inner/T"));
  EXPECT_THAT(nodes["Add"].inputs, ElementsAre("input", "Mul"));
  EXPECT_THAT(nodes["Add"].shape, ElementsAre(1, 4));
  EXPECT_THAT(nodes["output"].inputs, ElementsAre("Add"));
}

}  // namespace
}  // namespace flowrun::steps
