// A bounded loop: Newton's method, one task per round, until the estimate stops moving.

#include <cmath>

#include <flowrun/flow.hpp>

namespace {

std::tuple<double, bool> refine(double number, double estimate) {
  const double better = (estimate + number / estimate) / 2;
  return {better, std::abs(better - estimate) < 1e-9};
}

double keep(double root) { return root; }

void looping(flowrun::Flow& flow) {
  auto number = flow.param("number", 2.0, "What to take the square root of");
  auto rounds = flow.param("rounds", 20, "Give up after so many");
  auto root = flow.loop(number, rounds, [&](flowrun::Value<double> estimate) {
    return flow.step("refine", refine)(number, estimate).as("estimate", "converged");
  });
  flow.step("end", keep)(root).as("root");
}

}  // namespace

int main(int argc, char** argv) { return flowrun::main(argc, argv, "looping", looping); }
