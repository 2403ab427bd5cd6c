// A study with two objectives and a constraint: how many terms of a series are worth their cost.

#include <algorithm>
#include <cmath>
#include <iostream>

#include <flowrun/flow.hpp>

namespace {

/// Sums the series of exp(x / 2^halvings), and squares the result so many times. Gives the correct
/// digits, the multiplications, and the length of the table of factorials.
std::tuple<double, int, int> approximate(flowrun::Trial& trial) {
  const int terms = trial.integer("terms", 1, 20);
  const int halvings = trial.integer("halvings", 0, 12);
  const int cost = terms + halvings;
  double digits = 16;
  for (const double x : {0.5, 2.0, 8.0}) {
    double sum = 1;
    for (int term = terms; term > 0; --term) sum = 1 + (sum * std::ldexp(x, -halvings) / term);
    for (int i = 0; i < halvings; ++i) sum *= sum;
    digits = std::min(digits, -std::log10(std::abs((sum / std::exp(x)) - 1)));
    trial.report({digits, static_cast<double>(cost)});
    if (trial.should_prune()) throw flowrun::Pruned();
  }
  return {digits, cost, terms + 1};
}

/// The front is sorted by its first objective, so the cheapest that is good enough comes last.
flowrun::Point cheapest(const std::vector<double>& digits,
                        const std::vector<flowrun::Point>& points, double wanted) {
  std::size_t pick = 0;
  while (pick + 1 < digits.size() && digits[pick + 1] >= wanted) ++pick;
  std::cout << "Picked one with " << digits[pick] << " digits, of " << digits.size()
            << " on the front\n";
  return points[pick];
}

void pareto(flowrun::Flow& flow) {
  const flowrun::StudyOptions search{.direction = "maximize digits, minimize cost",
                                     .trials = flow.param("trials", 40),
                                     .constraints = flow.param("constraints", "table <= 12"),
                                     .start_from = flow.param("start-from", "")};
  auto [digits, points, costs, tables] =
      flow.study("trial", approximate, search).front().as("digits", "parameters", "cost", "table");
  flow.step("pick", cheapest)(digits, points, flow.param("digits", 6.0)).as("parameters");
}

}  // namespace

int main(int argc, char** argv) { return flowrun::main(argc, argv, "pareto", pareto); }
