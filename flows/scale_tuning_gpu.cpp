// Trains the small net on CIFAR-10 once per learning rate, and keeps the most accurate model.

#include <iostream>

#include <flowrun/flow.hpp>
#include <flowrun/steps.hpp>

namespace {

using namespace flowrun::steps;
using namespace std::chrono_literals;
using flowrun::Ref;
using flowrun::Task;

std::tuple<DataLoader, DataLoader, Classes> load_data(Task& task, const std::string& data,
                                                      int train_images, int test_images) {
  const auto [train, test, classes] = load_cifar10(task, data);
  const Normalization centred{.mean = {0.5}, .deviation = {0.5}};
  return {{.dataset = train.slice(0, train_images),
           .batch_size = 4,
           .shuffle = true,
           .normalization = centred},
          {.dataset = test.slice(0, test_images), .batch_size = 4, .normalization = centred},
          classes};
}

SmallNet train(Task& task, const DataLoader& loader, double rate, int epochs) {
  SmallNet net;
  fit(task, net, loader,
      {.epochs = epochs,
       .optimizer = {.learning_rate = rate, .momentum = 0.9},
       .checkpoint_interval = 30s});
  return net;
}

double test(Task& task, const SmallNet& net, const DataLoader& loader, const Classes& classes) {
  return evaluate_by_class(task, net, loader, classes, {.pass_size = 200}).accuracy;
}

std::tuple<Ref<SmallNet>, double> pick_best(const std::vector<Ref<SmallNet>>& models,
                                            const std::vector<double>& accuracies) {
  const std::size_t best = index_of_best(accuracies);
  std::cout << "Best model accuracy was " << static_cast<int>(accuracies[best]) << "%.\n";
  return {models[best], accuracies[best]};
}

void say_done() { std::cout << "Done\n"; }

void scale_tuning_gpu(flowrun::Flow& flow) {
  auto rates =
      flow.param("learning-rates", std::vector{0.01, 0.001}, "One model per rate", valid_rates);
  auto epochs = flow.param("epochs", 1, "Passes over the training set", at_least(1));
  auto data = flow.param("data", "", "Where CIFAR-10 is; fetched if not given", existing_path);
  auto train_images = flow.param("train-images", 50'000, "Train on at most so many", at_least(1));
  auto test_images = flow.param("test-images", 10'000, "Test on at most so many", at_least(1));

  auto [trainloader, testloader, classes] =
      flow.step("start", load_data)(data, train_images, test_images)
          .as("trainloader", "testloader", "classes");

  auto [models, accuracies] = flow.foreach(rates, [&](flowrun::Value<double> rate) {
    auto model = flow.step("train", train, {.gpus = 1})(trainloader, rate, epochs).as("model");
    auto accuracy = flow.step("evaluate_model", test)(model, testloader, classes).as("accuracy");
    return std::tuple{model, accuracy};
  });

  auto [best_model, best_score] =
      flow.step("join", pick_best)(models, accuracies).as("best_model", "best_score");
  flow.step("end", say_done)().after(best_score);
}

}  // namespace

int main(int argc, char** argv) {
  return flowrun::main(argc, argv, "scale_tuning_gpu", scale_tuning_gpu);
}
