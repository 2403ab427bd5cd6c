// Two branches that run side by side, a join, and a step that only comes after.

#include <iostream>

#include <flowrun/flow.hpp>

namespace {

int begin_with(int number) { return number; }
int twice(int number) { return 2 * number; }
int negated(int number) { return -number; }
int sum(int left, int right) { return left + right; }
void say_done() { std::cout << "Done\n"; }

void diamond(flowrun::Flow& flow) {
  auto number = flow.step("a", begin_with)(flow.param("number", 21)).as("number");
  auto left = flow.step("b", twice)(number).as("left");
  auto right = flow.step("c", negated)(number).as("right");
  auto total = flow.step("d", sum)(left, right).as("total");
  flow.step("end", say_done)().after(total);
}

}  // namespace

int main(int argc, char** argv) { return flowrun::main(argc, argv, "diamond", diamond); }
