#include "commands/commands.hpp"
#include "running/launch.hpp"
#include "running/parameters.hpp"

namespace flowrun::cli::commands {

int run(Arguments arguments) {
  CommandLine line("[run] FLOW [--PARAMETER VALUE]... [OPTION]...", "Runs a flow.");
  std::string flow;
  RunOptions options;
  line.positional("FLOW", flow, "A name from `flowrun flows`, an executable, or a .cpp file");
  options.declare_for_flow(line);

  const SortedArguments scanned = sort_arguments(arguments, line);
  if (!scanned.target) line.parse(scanned.own);  // It answers --help, or asks for the flow.
  const FlowSource source = find_flow(scanned.target.value_or(flow));
  if (scanned.wants_help()) {
    line.footer(describe_parameters(checked_plan(source)));
    line.parse(std::vector<std::string>{"--help"});
  }

  Detachment detachment(scanned.has("--detach"));
  Launcher launcher(StoreFolder::locate(), source);
  const SortedArguments sorted = sort_arguments(arguments, line, &launcher.plan());
  line.parse(sorted.own);
  return launcher.launch(options, sorted.parameters, std::nullopt, detachment);
}

}  // namespace flowrun::cli::commands
