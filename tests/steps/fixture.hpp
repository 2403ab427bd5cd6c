#pragma once

#include <ATen/Parallel.h>
#include <gmock/gmock.h>

#include <flowrun/steps.hpp>

#include "common/temporary_store.hpp"
#include "common/throws.hpp"
#include "steps/fake_task.hpp"

namespace flowrun::steps {

using ::testing::ElementsAre;
using testing::FakeTask;
using ::testing::HasSubstr;

class StepsTest : public ::testing::Test {
 protected:
  StepsTest() {
    at::set_num_threads(1);
    at::manual_seed(1);
  }

  template <class T>
  T round_trip(const T& value) {
    return load_artifact<T>(store, save_artifact(store, value));
  }

  testing::TemporaryStore temporary;
  ArtifactStore& store = temporary.store;
  const fs::path& folder = temporary.folder.path();
  FakeTask task{store};
};

/// Noisy 3x8x8 images of three classes, each brighter in a channel of its own.
inline Dataset coloured_images(std::int64_t count) {
  const torch::Tensor labels = torch::arange(count) % 3;
  const torch::Tensor tint = at::one_hot(labels, 3).view({count, 3, 1, 1}) * 100;
  return {(torch::randint(156, {count, 3, 8, 8}) + tint).to(torch::kUInt8), labels};
}

/// For those images. Its results depend on neither the batch nor chance.
inline Sequential plain_model() {
  using namespace layers;
  return {conv2d(3, 4, 3), relu(), max_pool2d(2), flatten(), linear(36, 3)};
}

/// For those images, with buffers to update and random numbers to draw.
inline Sequential stateful_model() {
  using namespace layers;
  return {conv2d(3, 4, 3), batch_norm2d(4), relu(), flatten(), dropout(0.3), linear(144, 3)};
}

/// A model that shares no weights with the original.
template <StorableModel T>
T copy_of(const T& model) {
  T copy(model.config());
  load_weights(copy, weights_of(model));
  return copy;
}

/// The largest difference between any two corresponding weights, or NaN if there is one.
inline double distance(const torch::nn::Module& a, const torch::nn::Module& b) {
  const Weights others = weights_of(b);
  std::vector<torch::Tensor> differences;
  for (const auto& [name, tensor] : weights_of(a).tensors) {
    differences.push_back((tensor - others.at(name)).abs().flatten());
  }
  return torch::cat(differences).max().item<double>();
}

}  // namespace flowrun::steps
