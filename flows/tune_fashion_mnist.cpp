// Tunes the layers, dropout and optimizer of a small classifier for Fashion-MNIST.

#include <cmath>
#include <iostream>

#include <flowrun/flow.hpp>
#include <flowrun/steps.hpp>

namespace {

using namespace flowrun::steps;
using flowrun::Point;
using flowrun::Ref;
using flowrun::Trial;

std::tuple<DataLoader, DataLoader> load_data(flowrun::Task& task, const std::string& data) {
  const auto [train, test, classes] = load_fashion_mnist(task, data);
  return {{.dataset = train, .batch_size = 128, .shuffle = true, .max_batches = 30},
          {.dataset = test, .batch_size = 128, .shuffle = true, .max_batches = 10}};
}

Sequential define_model(Trial& trial) {
  using namespace layers;
  std::vector<Layer> list{flatten()};
  int inputs = 28 * 28;
  for (int layer = 0; layer < trial.integer("layers", 1, 3); ++layer) {
    const int units = trial.integer("units" + std::to_string(layer), 4, 128);
    const double dropped = trial.real("dropout" + std::to_string(layer), 0.2, 0.5);
    list.insert(list.end(), {linear(inputs, units), relu(), dropout(dropped)});
    inputs = units;
  }
  list.push_back(linear(inputs, 10));
  return Sequential(Sequential::Config{list});
}

std::tuple<double, Sequential> objective(Trial& trial, const DataLoader& train,
                                         const DataLoader& validation, int epochs) {
  Sequential model = define_model(trial);
  const OptimizerOptions optimizer{
      .kind = optimizer_named(trial.choice("optimizer", {"Adam", "RMSprop", "SGD"})),
      .learning_rate = trial.log_real("rate", 1e-5, 1e-1)};

  double accuracy = 0;
  for (Trainer trainer(trial, model, train, {.epochs = epochs, .optimizer = optimizer});
       !trainer.finished();) {
    trainer.run_epoch();
    const EvaluationOptions sample{.epoch = trainer.epoch(), .show_progress = false};
    accuracy = evaluate(trial, model, validation, sample).accuracy / 100;
    trial.report(accuracy, trainer.epoch());
    if (trial.should_prune()) throw flowrun::Pruned();
  }
  return {accuracy, model};
}

auto keep_best(double score, const Point& parameters, const Ref<Sequential>& model) {
  std::cout << "Best validation accuracy was " << score << ".\n";
  return std::tuple{score, parameters, model};
}

void tune_fashion_mnist(flowrun::Flow& flow) {
  const flowrun::StudyOptions search{
      .direction = "maximize",
      .trials = flow.param("trials", 100, "The most trials"),
      .time = flow.param("time", flowrun::Seconds(600), "Start no trial after so long"),
      .sampler = flow.choice("sampler", {"auto", "tpe", "random"}),
      .pruner = flow.choice("pruner", {"median", "halving", "none"})};
  auto epochs = flow.param("epochs", 10, "Each of 30 batches", at_least(1));
  auto data = flow.param("data", "", "Where Fashion-MNIST is; fetched if not given", existing_path);

  auto [train, validation] = flow.step("start", load_data)(data).as("trainloader", "validloader");
  auto [score, parameters, model] =
      flow.study("trial", objective, search, {.gpus = 0.25})(train, validation, epochs)
          .as("score", "parameters", "model");
  flow.step("best", keep_best)(score, parameters, model).as("score", "parameters", "model");
}

}  // namespace

int main(int argc, char** argv) {
  return flowrun::main(argc, argv, "tune_fashion_mnist", tune_fashion_mnist);
}
