// A foreach in a foreach. Row N has N items, so the inner lists are ragged and the first is empty.

#include <numeric>

#include <flowrun/flow.hpp>

namespace {

using flowrun::Value;
using Numbers = std::vector<int>;

Numbers below(int limit) {
  Numbers numbers(static_cast<std::size_t>(std::max(limit, 0)));
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

int times(int row, int column) { return row * column; }
std::vector<Numbers> keep(std::vector<Numbers> table) { return table; }

void nested(flowrun::Flow& flow) {
  auto rows = flow.step("start", below)(flow.param("rows", 4)).as("rows");
  auto table = flow.foreach(rows, [&](Value<int> row) {
    auto columns = flow.step("outer", below)(row).as("columns");
    return flow.foreach(columns, [&](Value<int> column) {
      return flow.step("inner", times)(row, column).as("product");
    });
  });
  flow.step("join", keep)(table).as("table");
}

}  // namespace

int main(int argc, char** argv) { return flowrun::main(argc, argv, "nested", nested); }
