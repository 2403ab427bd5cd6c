// A flow as a user of the training library might write it, with a model and tensors of their own.
// It can kill its training partway, which the shipped flows cannot be made to do at a known point.

#include <csignal>

#include <ATen/Parallel.h>
#include <torch/nn/modules/batchnorm.h>

#include <flowrun/flow.hpp>
#include <flowrun/steps.hpp>
#include <flowrun/support/process.hpp>
#include <flowrun/support/text.hpp>

namespace {

using namespace flowrun::steps;

/// The process dies in the forward pass that OWN_MODEL_DIES_IN counts to, if that is set.
void die_if_due() {
  static const int fatal_pass =
      flowrun::parse_number<int>(flowrun::variable("OWN_MODEL_DIES_IN").value_or("")).value_or(0);
  static int passes = 0;
  if (++passes == fatal_pass) std::raise(SIGKILL);
}

class Perceptron : public torch::nn::Module {
 public:
  struct Config {
    std::int64_t width = 16;

    void serialize(auto& archive) { archive(CEREAL_NVP(width)); }
  };

  explicit Perceptron(Config config)
      : config_(config),
        hidden_(register_module("hidden", torch::nn::Linear(2, config.width))),
        norm_(register_module("norm", torch::nn::BatchNorm1d(config.width))),
        output_(register_module("output", torch::nn::Linear(config.width, 2))) {}

  const Config& config() const { return config_; }

  torch::Tensor forward(const torch::Tensor& points) {
    die_if_due();
    return output_(torch::dropout(norm_(hidden_(points)).relu(), 0.1, is_training()));
  }

 private:
  Config config_;
  torch::nn::Linear hidden_;
  torch::nn::BatchNorm1d norm_;
  torch::nn::Linear output_;
};

/// Ten batches of points, labelled by whether their coordinates have the same sign.
DataLoader make_points() {
  const torch::Tensor points = torch::randn({500, 2});
  return {.dataset = {points, points.prod(1) > 0}, .batch_size = 50, .shuffle = true};
}

Perceptron train(flowrun::Task& task, const DataLoader& loader) {
  Perceptron model({});
  Trainer trainer(task, model, loader,
                  {.epochs = 4,
                   .optimizer = {.kind = OptimizerKind::adam, .learning_rate = 0.05},
                   .checkpoint_batches = 4});
  while (!trainer.finished()) {
    trainer.run_epoch();
    trainer.set_learning_rate(trainer.learning_rate() * 0.8);
  }
  return model;
}

double test(flowrun::Task& task, const Perceptron& model, const DataLoader& loader) {
  return evaluate(task, model, loader).accuracy;
}

int count_threads() { return at::get_num_threads(); }

void own_model(flowrun::Flow& flow) {
  auto loader = flow.step("start", make_points)().as("loader");
  auto model = flow.step("train", train)(loader).as("model");
  flow.step("test", test)(model, loader).as("accuracy");
  flow.step("one_core", count_threads)().as("threads");
  flow.step("two_cores", count_threads, {.cpus = 2})().as("threads");
}

}  // namespace

int main(int argc, char** argv) { return flowrun::main(argc, argv, "own_model", own_model); }
