// A flow that is built twice, with GAIN as 1 and as 100. While the file `broken` exists, its
// training breaks down after six of ten epochs.

#include <flowrun/flow.hpp>

namespace {

int prepare() { return 2 * GAIN; }

int train(flowrun::Task& task) {
  auto [epoch, weight] = task.restore<std::pair<int, int>>().value_or(std::pair{0, 0});
  while (epoch < 10) {
    task.metric("loss", 100 - epoch);
    if (epoch == 6 && std::filesystem::exists("broken")) throw std::runtime_error("a bug");
    task.checkpoint(std::pair{++epoch, weight += GAIN});
  }
  return weight;
}

double objective(flowrun::Trial& trial) { return trial.real("x", 0, 1) * GAIN; }

void wire(flowrun::Flow& flow) {
  const auto prepared = flow.step("prepare", prepare)().as("number");
  const auto weight = flow.step("train", train, {.cache = true})().as("weight");
  flow.step("untouched", [] { return 7; })().as("number");
  flow.step("sum", [](int a, int b) { return a + b; }, {.cache = true})(prepared, weight).as("sum");
  flow.study("trial", objective, {.trials = flow.param("trials", 2)})();
}

}  // namespace

int main(int argc, char** argv) { return flowrun::main(argc, argv, "restarts", wire); }
