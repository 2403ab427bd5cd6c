// As many distinct steps as the variable STEPS says, each of which follows one from the first half.

#include <flowrun/flow.hpp>
#include <flowrun/support/process.hpp>

namespace {

int increment(int number) { return number + 1; }

void many_steps(flowrun::Flow& flow) {
  const std::size_t count = std::stoul(flowrun::variable("STEPS").value_or("2"));
  std::vector<flowrun::Value<int>> results{flow.step("s0", increment)(0).as("n")};
  for (std::size_t step = 1; step < count; ++step)
    results.push_back(flow.step("s" + std::to_string(step), increment)(results[step / 2]).as("n"));
}

}  // namespace

int main(int argc, char** argv) { return flowrun::main(argc, argv, "many_steps", many_steps); }
