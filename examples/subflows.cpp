// A sub-flow is a plain function. `group` keeps the steps of its two uses apart.

#include <flowrun/flow.hpp>

namespace {

using flowrun::Flow;
using flowrun::Value;

double fit(double rate) { return 100 * rate; }
double error_of(double model) { return (model - 3) * (model - 3); }
bool is_lower(double candidate, double baseline) { return candidate < baseline; }

Value<double> fit_and_score(Flow& flow, Value<double> rate) {
  auto model = flow.step("fit", fit)(rate).as("model");
  return flow.step("score", error_of)(model).as("error");
}

void subflows(Flow& flow) {
  auto rate = flow.param("rate", 0.04);
  auto baseline = flow.group("baseline", [&] { return fit_and_score(flow, flow.constant(0.01)); });
  auto candidate = flow.group("candidate", [&] { return fit_and_score(flow, rate); });
  flow.step("compare", is_lower)(candidate, baseline).as("improved");
}

}  // namespace

int main(int argc, char** argv) { return flowrun::main(argc, argv, "subflows", subflows); }
