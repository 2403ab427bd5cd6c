#include <fcntl.h>

#include <fmt/format.h>

#include "commands/commands.hpp"
#include "console.hpp"
#include "model/options.hpp"

namespace flowrun::cli::commands {
namespace {

constexpr std::string_view starter_before_name = R"(#include <iostream>
#include <numeric>
#include <vector>

#include <flowrun/flow.hpp>

// A step is a plain function. Each call runs in its own process, and what it returns is stored.
double square(double number) { return number * number; }

double add_up(const std::vector<double>& squares) {
  const double total = std::accumulate(squares.begin(), squares.end(), 0.0);
  std::cout << "The squares add up to " << total << "\n";
  return total;
}

// Wiring passes each step's results to the next. It runs no step itself.
void wire(flowrun::Flow& flow) {
  auto numbers = flow.param("numbers", std::vector{1.0, 2.0, 3.0}, "The numbers to square");

  auto squares = flow.foreach(numbers, [&](flowrun::Value<double> number) {
    return flow.step("square", square, {.retries = 1})(number).as("square");
  });

  flow.step("join", add_up)(squares).as("total");
}

int main(int argc, char** argv) { return flowrun::main(argc, argv, ")";
constexpr std::string_view starter_after_name = "\", wire); }\n";

}  // namespace

int create(Arguments arguments) {
  CommandLine line("new NAME", "Writes NAME.cpp, a small flow to start from.");
  std::string given;
  line.positional("NAME", given, "The flow's name, with a folder before it if you like");
  line.parse(arguments);

  const fs::path file = given.ends_with(".cpp") ? given : given + ".cpp";
  const std::string name = file.stem();
  if (!is_valid_name(name))
    throw UsageError(
        fmt::format("'{}' cannot be the name of a flow: use letters, digits, '_' and '-'", name));
  if (fs::exists(file)) throw UsageError(file.native() + " exists already");
  create_folders(fs::absolute(file).parent_path());
  write_all(open_file(file, O_WRONLY | O_CREAT | O_EXCL).get(),
            fmt::format("{}{}{}", starter_before_name, name, starter_after_name), file.native());
  print(fmt::format("Wrote {}. Run it with: {}\n", file.native(),
                    command_to_type(shell_quoted(file.native()))));
  return 0;
}

}  // namespace flowrun::cli::commands
