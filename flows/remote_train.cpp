// An ordinary program that sends one function to a GPU, and gets the model back on its CPU.
//
//     flowrun remote_train [--on EXECUTOR] [--train-images N]

#include <charconv>
#include <iostream>

#include <flowrun/remote.hpp>
#include <flowrun/steps.hpp>

namespace {

using namespace flowrun::steps;

std::tuple<SmallNet, double> train(flowrun::Task& task, int images) {
  const auto [training, test, classes] = load_cifar10(task);
  SmallNet net;
  fit(task, net,
      {.dataset = training.slice(0, images),
       .batch_size = 4,
       .shuffle = true,
       .normalization = cifar10_normalization()},
      {.optimizer = {.learning_rate = 0.001, .momentum = 0.9}});
  const DataLoader tests{
      .dataset = test, .batch_size = 200, .normalization = cifar10_normalization()};
  return {net, evaluate(task, net, tests).accuracy};
}

/// Zero unless the whole text is a number.
int count_in(std::string_view text) {
  int count = 0;
  return std::from_chars(text.begin(), text.end(), count).ptr == text.end() ? count : 0;
}

}  // namespace

int main(int argc, char** argv) try {
  flowrun::serve_remote_calls(argc, argv, "remote_train");

  flowrun::StepOptions options{.gpus = 1};
  int images = 50'000;
  for (int i = 1; i < argc; i += 2) {
    const std::string flag = argv[i];
    const std::string value = i + 1 < argc ? argv[i + 1] : "";
    if (flag == "--on" && !value.empty()) {
      options.executor = value;
    } else if (flag == "--train-images" && count_in(value) > 0) {
      images = count_in(value);
    } else {
      std::cerr << "Usage: flowrun remote_train [--on EXECUTOR] [--train-images N]\n";
      return flag == "--help" ? 0 : 2;
    }
  }

  const auto [net, accuracy] = flowrun::remote<train>(options)(images);
  std::cout << "Model accuracy was " << accuracy << "%. Its weights are on the "
            << net.parameters().front().device() << ".\n";
} catch (const std::exception& error) {
  std::cerr << "remote_train: " << error.what() << "\n";
  return 1;
}
