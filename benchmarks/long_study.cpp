// A study whose trials take no time, to show what the study itself costs.

#include <cmath>

#include <flowrun/flow.hpp>

namespace {

double rastrigin(flowrun::Trial& trial) {
  double sum = 0;
  for (const char* name : {"a", "b", "c", "d", "e"}) {
    const double x = trial.real(name, -3, 7);
    sum += (x * x) + 10 - (10 * std::cos(6.28 * x));
  }
  trial.report(sum);
  if (trial.should_prune()) throw flowrun::Pruned();
  return sum;
}

void long_study(flowrun::Flow& flow) {
  flow.study("trial", rastrigin,
             {.trials = flow.param("trials", 2000), .sampler = flow.param("sampler", "auto")})();
}

}  // namespace

int main(int argc, char** argv) { return flowrun::main(argc, argv, "long_study", long_study); }
