#include <fmt/format.h>

#include "commands/commands.hpp"
#include "console.hpp"
#include "runtime/flow_source.hpp"

namespace flowrun::cli::commands {

int check(Arguments arguments) {
  CommandLine line(
      "check FLOW",
      "Reports all of a flow's wiring errors, each with its file and line. It runs no step.");
  std::string flow;
  line.positional("FLOW", flow, flow_help);
  line.parse(arguments);

  const Plan plan = checked_plan(find_flow(flow));
  print(fmt::format("{} is wired correctly: {}, {}\n", plan.flow,
                    counted(plan.step_names().size(), "step"),
                    counted(plan.parameters.size(), "parameter")));
  return 0;
}

}  // namespace flowrun::cli::commands
