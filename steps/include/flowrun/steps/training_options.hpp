#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

namespace flowrun::steps {

enum class OptimizerKind : std::uint8_t { sgd, adam, rmsprop };

/// Reads "SGD", "Adam" or "RMSprop", in any case. Anything else is a `UsageError`.
OptimizerKind optimizer_named(std::string_view name);

/// What is not here has PyTorch's default.
struct OptimizerOptions {
  OptimizerKind kind = OptimizerKind::sgd;
  double learning_rate = 0.001;
  /// For SGD and RMSprop.
  double momentum = 0;
  double weight_decay = 0;
};

/// Where the data set stays while a GPU trains on it.
enum class Residence : std::uint8_t {
  /// On the device if it takes up at most a quarter of the free memory there.
  automatic,
  device,
  /// In host memory, from where each batch is uploaded while the GPU works on earlier ones.
  host,
};

struct TrainingOptions {
  int epochs = 1;
  OptimizerOptions optimizer{};

  /// Saves a checkpoint once this much time has passed since the last one. Zero is never. A task
  /// has one checkpoint, so only one training in it can use this or the next option.
  std::chrono::seconds checkpoint_interval{0};
  /// Saves a checkpoint after every so many batches. Zero is never.
  std::int64_t checkpoint_batches = 0;

  /// Bounds memory: a batch goes through the model in passes of at most this many samples, and
  /// their gradients are added up. Zero is no limit.
  std::int64_t pass_size = 0;
  /// How many copies of the model share each batch. Zero is one on each of the task's devices.
  int replicas = 0;

  /// Computes in bfloat16 where libtorch deems that safe. The weights stay float32.
  bool mixed_precision = false;
  /// Trains a `replayable` model through a CUDA graph.
  bool cuda_graphs = true;
  Residence residence = Residence::automatic;
};

}  // namespace flowrun::steps
