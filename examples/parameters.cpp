// Every kind of parameter. Try --help, and --params with a JSON or TOML file.

#include <stdexcept>

#include <flowrun/flow.hpp>

namespace {

struct Schedule {
  double rate = 0.1;
  std::vector<int> milestones{10, 20};

  void serialize(auto& archive) { archive(CEREAL_NVP(rate), CEREAL_NVP(milestones)); }
};

void not_negative(int epochs) {
  if (epochs < 0) throw std::invalid_argument("it cannot be negative");
}

auto echo(const std::string& name, int epochs, bool shuffle, const std::string& optimizer,
          const std::vector<std::string>& labels, const Schedule& schedule) {
  return std::tuple{name, epochs, shuffle, optimizer, labels, schedule};
}

void parameters(flowrun::Flow& flow) {
  auto name = flow.required<std::string>("name", "What to call the experiment");
  auto epochs = flow.param("epochs", 3, "Passes over the data", not_negative);
  auto shuffle = flow.param("shuffle", true, "Whether to shuffle");
  auto optimizer = flow.choice("optimizer", {"sgd", "adam", "rmsprop"});
  auto labels = flow.param("labels", std::vector<std::string>{"cat", "dog"});
  auto schedule = flow.param("schedule", Schedule{}, "When to lower the rate");
  flow.step("echo", echo)(name, epochs, shuffle, optimizer, labels, schedule)
      .as("name", "epochs", "shuffle", "optimizer", "labels", "schedule");
}

}  // namespace

int main(int argc, char** argv) { return flowrun::main(argc, argv, "parameters", parameters); }
