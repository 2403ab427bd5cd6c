#include "steps/fixture.hpp"

namespace flowrun::steps {
namespace {

class RealData : public StepsTest {
 protected:
  SmallNet train_small_net(const Dataset& images, std::uint64_t seed, int epochs) {
    at::manual_seed(seed);
    FakeTask seeded(store, {.seed = seed});
    SmallNet net;
    fit(seeded, net,
        {.dataset = images,
         .batch_size = 32,
         .shuffle = true,
         .normalization = cifar10_normalization()},
        {.epochs = epochs, .optimizer = {.learning_rate = 0.01, .momentum = 0.9}});
    return net;
  }
};

TEST_F(RealData, TheSmallNetLearnsFromASliceOfCifar10) {
  const ImageData cifar = load_cifar10(task);
  EXPECT_EQ(cifar.train.preview(), "50000 samples of [3, 32, 32]");
  EXPECT_EQ(cifar.classes.at(3), "cat");

  const DataLoader test{.dataset = cifar.test.slice(0, 1000),
                        .normalization = cifar10_normalization()};
  EXPECT_LT(evaluate(task, SmallNet(), test).accuracy, 20);
  EXPECT_GT(evaluate(task, train_small_net(cifar.train.slice(0, 5000), 1, 3), test).accuracy, 30);
}

TEST_F(RealData, ASeedRepeatsTheWeights) {
  const Dataset images = load_cifar10(task).train.slice(0, 200);
  const SmallNet net = train_small_net(images, 7, 1);
  EXPECT_EQ(distance(train_small_net(images, 7, 1), net), 0);
  EXPECT_GT(distance(train_small_net(images, 8, 1), net), 0);
}

TEST_F(RealData, ALayerListLearnsFashionMnist) {
  using namespace layers;
  const ImageData fashion = load_fashion_mnist(task);
  Sequential model{flatten(), linear(784, 64), relu(), dropout(0.2), linear(64, 10)};
  fit(task, model,
      {.dataset = fashion.train, .batch_size = 128, .shuffle = true, .max_batches = 30},
      {.epochs = 3, .optimizer = {.kind = OptimizerKind::adam, .learning_rate = 0.003}});
  EXPECT_GT(evaluate(task, model, {.dataset = fashion.test, .batch_size = 1000}).accuracy, 70);
}

}  // namespace
}  // namespace flowrun::steps
