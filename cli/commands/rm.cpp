#include <fmt/format.h>

#include "commands/commands.hpp"
#include "console.hpp"
#include "inspecting/browser.hpp"
#include "store/upkeep/removal.hpp"

namespace flowrun::cli::commands {

int rm(Arguments arguments) {
  CommandLine line("rm RUN... [--force]",
                   "Removes runs from the store. Runs that reused their tasks stay whole. "
                   "`flowrun gc` then frees the space.");
  std::string first;
  std::vector<std::string> addresses;
  bool force = false;
  line.positional("RUN", first, "FLOW/NUMBER, FLOW/latest or FLOW/@TAG");
  line.rest(addresses);
  line.flag("--force", force, "Also remove a run that is tagged, or that left jobs behind");
  line.parse(arguments);
  addresses.insert(addresses.begin(), first);

  Browser browser;
  std::map<RunId, RunRecord> named;
  for (const std::string& address : addresses) {
    const RunRecord run = browser.run_only(address);
    // To other commands a flow's name means its latest run, but here it could be meant as all.
    if (Address::parse(address).run.empty())
      throw UsageError(fmt::format("name the run in full, such as {}", run.name()));
    named.emplace(run.id, run);
  }
  std::vector<RunRecord> runs;
  runs.reserve(named.size());
  for (const auto& [id, run] : named) runs.push_back(run);

  upkeep::remove_runs(browser.store(), runs, force);
  for (const RunRecord& run : runs) tell(fmt::format("Removed {}\n", run.name()));
  tell(fmt::format("Free the space with: {}\n", command_to_type("gc")));
  return 0;
}

}  // namespace flowrun::cli::commands
