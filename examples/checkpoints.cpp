// Metrics, progress, and a checkpoint. The step breaks down halfway; `flowrun resume` continues it.

#include <iostream>
#include <stdexcept>

#include <flowrun/flow.hpp>

namespace {

struct State {
  unsigned epoch = 0;
  double loss = 1;

  void serialize(auto& archive) { archive(CEREAL_NVP(epoch), CEREAL_NVP(loss)); }
};

double train(flowrun::Task& task, unsigned epochs) {
  State state = task.restore<State>().value_or(State{});
  std::cout << "Starting at epoch " << state.epoch << "\n";
  while (state.epoch < epochs) {
    state = {state.epoch + 1, state.loss / 2};
    task.metric("loss", state.loss, state.epoch);
    task.progress(state.epoch, epochs, "epochs");
    task.checkpoint(state);
    if (state.epoch == epochs / 2) throw std::runtime_error("the power went out");
  }
  return state.loss;
}

void checkpoints(flowrun::Flow& flow) {
  flow.step("train", train)(flow.param("epochs", 6U)).as("loss");
}

}  // namespace

int main(int argc, char** argv) { return flowrun::main(argc, argv, "checkpoints", checkpoints); }
