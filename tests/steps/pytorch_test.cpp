#include <fstream>

#include <flowrun/formats/export.hpp>

#include "common/readers.hpp"
#include "steps/fixture.hpp"

namespace flowrun::steps {
namespace {

class PyTorch : public StepsTest {
 protected:
  template <class T>
  void export_to(const fs::path& name, const T& value) {
    std::ofstream file(folder / name, std::ios::binary);
    export_as(store, save_artifact(store, value), name.extension().string().substr(1),
              [&](std::string_view chunk) { file << chunk; });
  }

  void expect_same_logits(const AnyModel& model, const std::string& weights_file) {
    const torch::Tensor theirs = read_tensor(folder / (weights_file + ".npy"));
    EXPECT_TRUE(predict(task, model, loader).allclose(theirs, 1e-4, 1e-5)) << weights_file;
  }

  DataLoader loader{.dataset = {torch::randn({12, 3, 32, 32}), torch::arange(12) % 3},
                    .batch_size = 4};
};

TEST_F(PyTorch, ExchangesWeightsWithUsAndGivesTheSameLogits) {
  REQUIRE_READERS();
  using namespace layers;
  const SmallNet small_net;
  Sequential every_layer{conv2d(3, 4, 3, 2, 1), batch_norm2d(4), relu(),       max_pool2d(2),
                         avg_pool2d(2),         flatten(),       dropout(0.3), linear(64, 8),
                         batch_norm1d(8),       gelu(),          tanh(),       linear(8, 3)};
  fit(task, every_layer, loader, {.epochs = 2});
  ASSERT_EQ(weights_of(every_layer).at("1.num_batches_tracked").item<int>(), 6);

  export_to("images.npy", loader.dataset.inputs());
  for (const std::string suffix : {".pt", ".safetensors"}) {
    export_to("small_net" + suffix, small_net);
    export_to("every_layer" + suffix, every_layer);
  }
  testing::run_python(STEPS_TEST_FOLDER "/pytorch_logits.py", {folder});
  for (const std::string suffix : {".pt", ".safetensors"}) {
    expect_same_logits(small_net, "small_net" + suffix);
    expect_same_logits(every_layer, "every_layer" + suffix);
  }

  load_weights(every_layer, read_weights(folder / "from_pytorch.safetensors"));
  expect_same_logits(every_layer, "from_pytorch.safetensors");
}

}  // namespace
}  // namespace flowrun::steps
