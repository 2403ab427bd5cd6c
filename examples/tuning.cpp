// A study over a conditional space, with pruning: which descent gets closest to the bottom of a
// bowl.

#include <iostream>

#include <flowrun/flow.hpp>

namespace {

/// Gives the score, and where the descent ended.
std::tuple<double, double> descend(flowrun::Trial& trial, double start) {
  const double rate = trial.log_real("rate", 1e-4, 2);
  const bool has_momentum = trial.choice("method", {"plain", "momentum"}) == "momentum";
  const double momentum = has_momentum ? trial.real("momentum", 0.1, 0.9, 0.1) : 0;

  double position = start;
  double velocity = 0;
  for (int step = 0; step < 10; ++step) {
    velocity = (momentum * velocity) - (rate * 2 * position);
    position += velocity;
    trial.report(position * position);
    if (trial.should_prune()) throw flowrun::Pruned();
  }
  return {position * position, position};
}

double announce(const flowrun::Point& parameters, double position) {
  std::cout << "The best method is " << std::get<std::string>(parameters.at("method")) << "\n";
  return position;
}

void tuning(flowrun::Flow& flow) {
  const flowrun::Point usual{{"rate", 0.01}, {"method", "plain"}};
  const flowrun::StudyOptions search{.direction = "minimize",
                                     .trials = flow.param("trials", 40),
                                     .sampler = flow.choice("sampler", {"auto", "tpe", "random"}),
                                     .pruner = flow.choice("pruner", {"median", "halving", "none"}),
                                     .first = std::vector{usual}};
  auto [score, parameters, position] =
      flow.study("trial", descend, search)(flow.param("start", 5.0))
          .as("score", "parameters", "position");
  flow.step("best", announce)(parameters, position).as("position");
}

}  // namespace

int main(int argc, char** argv) { return flowrun::main(argc, argv, "tuning", tuning); }
