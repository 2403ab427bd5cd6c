#include "commands/commands.hpp"
#include "running/flow_arguments.hpp"
#include "running/launch.hpp"
#include "running/signals.hpp"

namespace flowrun::cli::commands {

int resume(Arguments arguments) {
  CommandLine line("resume [RUN] [--PARAMETER VALUE]... [OPTION]...",
                   "Starts a new run that takes over an earlier one's parameters, seed and "
                   "options, and reuses every finished task whose inputs and code are the same.");
  std::string address;
  RunOptions options;
  line.positional("RUN", address, optional_run_help, false);
  line.option("--from", "STEP", into(options.from), "Run this step again, and all that follows it");
  line.option("--reuse", "STEP|all", into(options.reuse),
              "Keep this step's results and checkpoints though its code has changed");
  line.flag("--strict", options.strict, "Run again what an earlier --reuse kept from older code");
  options.declare_upload_limit(line);
  options.declare_for_flow(line);

  const SortedArguments scanned = sort_arguments(arguments, line);
  if (scanned.wants_help()) line.parse(std::vector<std::string>{"--help"});
  Detachment detachment(scanned.has("--detach"));

  options.run = scanned.target.value_or("");
  Launcher launcher(options);
  const SortedArguments sorted = sort_arguments(arguments, line, &launcher.plan());
  line.parse(sorted.own);
  options.parameters = sorted.parameters;
  return launch(launcher, options, detachment);
}

}  // namespace flowrun::cli::commands
