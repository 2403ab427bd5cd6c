#include <fmt/format.h>

#include "catalog/store_users.hpp"
#include "commands/commands.hpp"
#include "console.hpp"
#include "inspecting/browser.hpp"
#include "running/launch.hpp"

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

  const Config config = Config::load();
  const StoreFolder store = StoreFolder::locate(config);
  if (store.exists()) use_store(store);
  const RunRecord earlier = Browser(store).run_only(scanned.target.value_or(""));
  if (earlier.status == Status::running) {
    throw UsageError(fmt::format("{} is still running; to stop it: {}", earlier.name(),
                                 command_to_type("cancel " + earlier.name())));
  }
  Launcher launcher(config, find_flow_of(earlier, store));
  if (launcher.plan().flow != earlier.flow) {
    throw UsageError(fmt::format("{} now holds the flow {}, not {}", earlier.source,
                                 launcher.plan().flow, earlier.flow));
  }
  const SortedArguments sorted = sort_arguments(arguments, line, &launcher.plan());
  line.parse(sorted.own);
  return launcher.launch(launcher.plan_job(options, earlier), options, sorted.parameters,
                         detachment);
}

}  // namespace flowrun::cli::commands
