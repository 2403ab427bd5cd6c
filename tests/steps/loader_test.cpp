#include "steps/fixture.hpp"

namespace flowrun::steps {
namespace {

using Loaders = StepsTest;

TEST_F(Loaders, ScaleBytesAndNormaliseEachChannel) {
  const DataLoader loader{.dataset = coloured_images(9), .normalization = cifar10_normalization()};
  const torch::Tensor indices = torch::tensor({7, 0, 7, 2});
  const Batch batch = loader.batch(indices);

  const torch::Tensor mean = torch::tensor(loader.normalization.mean).view({3, 1, 1});
  const torch::Tensor deviation = torch::tensor(loader.normalization.deviation).view({3, 1, 1});
  const torch::Tensor bytes = loader.dataset.inputs().index_select(0, indices);
  EXPECT_TRUE(batch.inputs.allclose((bytes / 255.0 - mean) / deviation, 0, 1e-5));
  EXPECT_TRUE(batch.labels.equal(torch::tensor({1, 0, 1, 2})));
}

TEST_F(Loaders, NormaliseFloatsAndLeaveTokensAlone) {
  const torch::Tensor values = torch::tensor({{1, 10}, {3, 30}});
  const DataLoader floats{.dataset = {values.to(at::kDouble), torch::arange(2)},
                          .normalization = {.mean = {1, 10}, .deviation = {2, 5}}};
  EXPECT_TRUE(floats.batch(torch::tensor({1})).inputs.allclose(torch::tensor({{1.0, 4.0}})));

  const DataLoader tokens{.dataset = {values, torch::arange(2)}};
  EXPECT_TRUE(tokens.batch(torch::arange(2)).inputs.equal(values));
}

TEST_F(Loaders, ShuffleBySeedAndEpochAlone) {
  const DataLoader loader{.dataset = coloured_images(50), .shuffle = true};
  const torch::Tensor order = loader.order(5, 0);
  EXPECT_TRUE(std::get<0>(order.sort()).equal(torch::arange(50)));

  at::manual_seed(2);
  EXPECT_TRUE(loader.order(5, 0).equal(order));
  EXPECT_FALSE(loader.order(5, 1).equal(order));
  EXPECT_FALSE(loader.order(6, 0).equal(order));
  EXPECT_FALSE(loader.order(5 + (std::uint64_t{1} << 32U), 0).equal(order));
}

TEST_F(Loaders, GiveTheSameBatchesWithAnyNumberOfThreads) {
  const DataLoader loader{.dataset = coloured_images(1003), .batch_size = 500, .shuffle = true};
  const auto batches_with = [&](int threads) {
    at::set_num_threads(threads);
    std::vector<torch::Tensor> batches;
    for (const auto& indices : loader.order(1, 0).split(loader.batch_size)) {
      batches.push_back(loader.batch(indices).inputs);
    }
    return batches;
  };
  const auto serial = batches_with(1);
  ASSERT_EQ(serial.size(), 3);
  EXPECT_EQ(serial.back().size(0), 3);
  EXPECT_TRUE(std::ranges::equal(serial, batches_with(3), at::equal));
}

TEST_F(Loaders, WithALimitDrawEachEpochFromAllSamples) {
  DataLoader loader{
      .dataset = coloured_images(100), .batch_size = 8, .shuffle = true, .max_batches = 2};
  EXPECT_EQ(loader.order(1, 0).numel(), 16);
  EXPECT_GE(loader.order(1, 0).max().item<int>(), 16);
  loader.max_batches = 13;
  EXPECT_EQ(loader.samples_per_epoch(), 100);
}

TEST_F(Loaders, AreArtifactsThatStoreTheirDataOnce) {
  DataLoader loader{.dataset = coloured_images(1000), .batch_size = 4, .shuffle = true};
  const DataLoader loaded = round_trip(loader);
  EXPECT_EQ(loaded.preview(), "1000 samples of [3, 8, 8] in batches of 4, shuffled");
  EXPECT_TRUE(
      loaded.batch(loaded.order(1, 0)).inputs.equal(loader.batch(loader.order(1, 0)).inputs));

  const std::size_t blobs = temporary.blob_count();
  loader.batch_size = 8;
  save_artifact(store, loader);
  EXPECT_EQ(temporary.blob_count(), blobs + 1);
}

TEST_F(Loaders, RefuseDataThatIsNotLabelledSamples) {
  const torch::Tensor inputs = torch::rand({3, 2});
  EXPECT_ERROR(Dataset(inputs, torch::arange(2)), "needs labels of shape [3], not [2]");
  EXPECT_ERROR(Dataset(inputs, torch::rand({3})), "labels must be integers");
  EXPECT_ERROR(Dataset(inputs, torch::tensor({0, -1, 2})), "sample 1 has the label -1");
  EXPECT_ERROR(Dataset(torch::empty({0, 2}), torch::arange(0)), "one or more samples");
  EXPECT_ERROR(coloured_images(3).slice(3, 5), "samples 3 up to 5 of a data set of 3");
}

TEST_F(Loaders, RefuseBadSettingsAndIndices) {
  const Dataset images = coloured_images(3);
  const auto check = [](const DataLoader& loader) { loader.check(); };
  EXPECT_ERROR(check({}), "no samples");
  EXPECT_ERROR(check({.dataset = images, .batch_size = 0}), "batch size of 0");
  EXPECT_ERROR(check({.dataset = images, .normalization = {{0, 0}, {1, 1}}}), "3 channels");
  EXPECT_ERROR(check({.dataset = images, .normalization = {{0}, {0}}}), "the deviation 0");
  EXPECT_ERROR(DataLoader{images}.batch(torch::tensor({3})), "outside a data set of 3");
}

}  // namespace
}  // namespace flowrun::steps
