// A foreach and its join: one task per number.

#include <numeric>

#include <flowrun/flow.hpp>

namespace {

std::vector<std::int64_t> count_up(unsigned width) {
  std::vector<std::int64_t> numbers(width);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::int64_t square(std::int64_t number) { return number * number; }

std::int64_t add_up(const std::vector<std::int64_t>& squares) {
  return std::reduce(squares.begin(), squares.end());
}

void fanout(flowrun::Flow& flow) {
  auto width = flow.param("width", 4U, "How many numbers to square");
  auto numbers = flow.step("start", count_up)(width).as("numbers");
  auto squares = flow.foreach(numbers, [&](flowrun::Value<std::int64_t> number) {
    return flow.step("square", square)(number).as("square");
  });
  flow.step("join", add_up)(squares).as("total");
}

}  // namespace

int main(int argc, char** argv) { return flowrun::main(argc, argv, "fanout", fanout); }
