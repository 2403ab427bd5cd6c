// A failure caught as a value, so that the join can work with the branches that survived.

#include <iostream>
#include <stdexcept>

#include <flowrun/flow.hpp>

namespace {

double train(double rate) {
  if (rate >= 1) throw std::runtime_error("the loss diverged");
  return rate;
}

double evaluate(double model) { return 1 - model; }

double pick_best(const std::vector<flowrun::Outcome<double>>& scores) {
  double best = 0;
  for (const auto& score : scores) {
    if (score) {
      best = std::max(best, *score);
    } else {
      std::cout << "Left out: " << score.error() << "\n";
    }
  }
  return best;
}

void survivors(flowrun::Flow& flow) {
  auto rates = flow.param("rates", std::vector{0.5, 2.0, 0.25});
  auto scores = flow.foreach(rates, [&](flowrun::Value<double> rate) {
    return flow.catching([&] {
      auto model = flow.step("train", train)(rate).as("model");
      return flow.step("evaluate", evaluate)(model).as("score");
    });
  });
  flow.step("join", pick_best)(scores).as("best");
}

}  // namespace

int main(int argc, char** argv) { return flowrun::main(argc, argv, "survivors", survivors); }
