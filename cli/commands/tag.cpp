#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "commands/commands.hpp"
#include "console.hpp"
#include "inspecting/browser.hpp"

namespace flowrun::cli::commands {

int tag(Arguments arguments) {
  CommandLine line("tag RUN [TAG]... [OPTION]...",
                   "Adds tags to a run or removes them, and prints those that it then has. "
                   "FLOW/@TAG is the address of the newest run with a tag.");
  std::string address;
  std::vector<std::string> added;
  std::vector<std::string> removed;
  bool json = false;
  line.positional("RUN", address, run_help);
  line.rest("TAG", added, "A tag to add");
  line.option("--remove", "TAG", into(removed), "A tag to remove");
  line.flag("--json", json, "Print JSON");
  line.parse(arguments);

  Browser browser;
  const RunRecord run = browser.run_only(address);
  if (std::ranges::count(added, "") > 0) throw UsageError("a tag cannot be empty");
  for (const std::string& name : removed) {
    if (std::ranges::count(run.tags, name) == 0) {
      throw UsageError(
          fmt::format("{} has no tag '{}'{}", run.name(), name, suggest(name, run.tags)));
    }
  }
  if (!added.empty() || !removed.empty()) browser.catalog().change_tags(run.id, added, removed);

  const std::vector<std::string> tags = browser.catalog().run(run.id).tags;
  if (json) {
    print_json(tags);
  } else {
    for (const std::string& name : tags) print(one_line(name) + "\n");
  }
  return 0;
}

}  // namespace flowrun::cli::commands
