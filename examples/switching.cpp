// A switch on a value that a step computes. The arms that are not taken are skipped.

#include <flowrun/flow.hpp>

namespace {

using flowrun::otherwise;
using flowrun::when;

std::string classify(int rows) {
  if (rows == 0) return "empty";
  return rows < 1000 ? "small" : "large";
}

std::string fit_exactly(int rows) { return "an exact fit of " + std::to_string(rows); }
std::string fit_by_sampling(int rows) { return "a sampled fit of " + std::to_string(rows); }
std::string report(const std::string& model) { return "made " + model; }

void switching(flowrun::Flow& flow) {
  auto rows = flow.param("rows", 100);
  auto size = flow.step("classify", classify)(rows).as("size");
  auto model = flow.switch_on(
      size, when("small", [&] { return flow.step("exact", fit_exactly)(rows).as("model"); }),
      when("large", [&] { return flow.step("sampled", fit_by_sampling)(rows).as("model"); }),
      otherwise([&] { return flow.constant<std::string>("nothing"); }));
  flow.step("report", report)(model).as("summary");
}

}  // namespace

int main(int argc, char** argv) { return flowrun::main(argc, argv, "switching", switching); }
