// The flow of the `Shape` in the variable SHAPE. A task fails once if there is a file faults/TASK,
// and adds its name to the file `journal` when it succeeds.

#include <fstream>

#include <flowrun/flow.hpp>
#include <flowrun/support/process.hpp>

#include "flows/shape.hpp"

namespace flowrun::testing {
namespace {

std::string begin_work(const Task& task) {
  if (fs::remove("faults/" + task.name())) throw Error("a fault was injected");
  std::ofstream("journal", std::ios::app) << task.name() + "\n";
  return task.name().substr(0, task.name().find('.'));
}

Number transform(Task& task, Number input) { return mix(begin_work(task), {input}); }

Number merge(Task& task, Number left, Number right) { return mix(begin_work(task), {left, right}); }

Number gather(Task& task, Number input, std::vector<Number> results) {
  results.push_back(input);
  return mix(begin_work(task), results);
}

std::vector<Number> split(Task& task, Number input, int count) {
  begin_work(task);
  return items_of(input, count);
}

Number select_arm(Task& task, Number input, Number arms) {
  begin_work(task);
  return input % arms;
}

Value<Number> wire(Flow& flow, const Shape& shape, Value<Number> input) {
  const auto body = [&](Value<Number> argument) { return wire(flow, shape.parts[0], argument); };
  const auto arm = [&](std::size_t index) {
    return when(index, [&, index] { return wire(flow, shape.parts[index], input); });
  };
  switch (shape.kind) {
    case Shape::Kind::step:
      return flow.step(shape.name("step"), transform)(input).as("value");
    case Shape::Kind::branches: {
      const auto left = wire(flow, shape.parts[0], input);
      const auto right = wire(flow, shape.parts[1], input);
      return flow.step(shape.name("join"), merge)(left, right).as("value");
    }
    case Shape::Kind::choice: {
      const auto selector =
          flow.step(shape.name("select"), select_arm)(input, shape.parts.size()).as("value");
      return shape.parts.size() == 2 ? flow.switch_on(selector, arm(0), arm(1))
                                     : flow.switch_on(selector, arm(0), arm(1), arm(2));
    }
    case Shape::Kind::foreach: {
      const auto items = flow.step(shape.name("split"), split)(input, shape.count).as("items");
      const auto results = flow.foreach(items, body);
      return flow.step(shape.name("join"), gather)(input, results).as("value");
    }
    case Shape::Kind::loop:
      return flow.loop(input, shape.count, body);
    case Shape::Kind::sequence:
      break;
  }
  for (const Shape& part : shape.parts) input = wire(flow, part, input);
  return input;
}

}  // namespace
}  // namespace flowrun::testing

int main(int argc, char** argv) {
  using namespace flowrun::testing;
  return flowrun::main(argc, argv, "shapes", [](flowrun::Flow& flow) {
    wire(flow, Shape::parse(flowrun::variable("SHAPE").value()), flow.param<Number>("input", 1));
  });
}
