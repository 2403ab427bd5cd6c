#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <flowrun/support/text.hpp>

#include "commands/commands.hpp"
#include "console.hpp"
#include "inspecting/browser.hpp"

namespace flowrun::cli::commands {
namespace {

/// A flow's name selects the changes of all its runs, and no address those of the whole store.
void print_tag_history(Browser& browser, const std::string& text, bool json) {
  const Address address = Address::parse(text);
  const std::string run = address.run.empty() ? "" : browser.run_only(text).name();
  std::vector<TagChange> changes;
  if (browser.store().exists()) changes = browser.catalog().tag_history(address.flow);
  if (changes.empty() && !address.flow.empty()) browser.run(address);  // Refuses an unknown flow.

  Table rows{{"TIME", "USER", "TAG", "CHANGE"}};
  Document entries = Document::array();
  for (const auto& [time, user, host, action, tag, target, taken_from] : changes) {
    if (!run.empty() && target != run && std::ranges::count(taken_from, run) == 0) continue;
    std::string change =
        fmt::format("{} {} {}", action, action == "removed" ? "from" : "to", target);
    if (!taken_from.empty()) change += fmt::format(", from {}", fmt::join(taken_from, ", "));
    rows.push_back({format_time(time), fmt::format("{}@{}", user, host), tag, change});
    entries.push_back({{"time", json_time(time)},
                       {"user", user},
                       {"host", host},
                       {"tag", tag},
                       {"action", action},
                       {"run", target},
                       {"taken_from", taken_from}});
  }
  if (json) {
    print_json(entries);
  } else {
    entries.empty() ? tell("No tag has been changed.\n") : print(format_table(rows));
  }
}

}  // namespace

int tag(Arguments arguments) {
  CommandLine line("tag RUN [TAG]... [OPTION]...\ntag [FLOW|RUN] --history [--json]",
                   "Adds tags to a run, moves them there or removes them, and prints those that it "
                   "then has. FLOW/@TAG is the address of the newest run with a tag.");
  std::string address;
  Catalog::TagEdit edit;
  bool history = false;
  bool json = false;
  line.positional("RUN", address, run_help, false);
  line.rest("TAG", edit.added, "A tag to add");
  line.option("--move", "TAG", into(edit.moved),
              "A tag to add, and to take off the flow's other runs");
  line.option("--remove", "TAG", into(edit.removed), "A tag to remove");
  line.flag("--history", history, "List who added, moved and removed which tags, newest first");
  line.flag("--json", json, "Print JSON");
  line.parse(arguments);
  const bool changes = !edit.added.empty() || !edit.moved.empty() || !edit.removed.empty();

  Browser browser;
  if (history && changes) throw UsageError("--history takes no tags");
  if (history) {
    print_tag_history(browser, address, json);
    return 0;
  }
  if (address.empty()) throw UsageError("name the run, as in: tag FLOW/NUMBER --move TAG");
  const RunRecord run = browser.run_only(address);
  if (std::ranges::count(edit.added, "") + std::ranges::count(edit.moved, "") > 0)
    throw UsageError("a tag cannot be empty");
  for (const std::string& name : edit.removed) {
    if (std::ranges::count(run.tags, name) == 0) {
      throw UsageError(
          fmt::format("{} has no tag '{}'{}", run.name(), name, suggest(name, run.tags)));
    }
  }
  if (!edit.moved.empty() && Address::parse(address).run.empty())
    throw UsageError(fmt::format("name the run in full, such as {}", run.name()));
  if (!edit.moved.empty() && run.status != Status::succeeded)
    tell(fmt::format("flowrun: {} gets the tag, though its status is {}\n", run.name(),
                     name_of(run.status)));
  if (changes) browser.catalog().change_tags(run.id, edit);

  const std::vector<std::string> tags = browser.catalog().run(run.id).tags;
  if (json) {
    print_json(tags);
  } else {
    for (const std::string& name : tags) print(one_line(name) + "\n");
  }
  return 0;
}

}  // namespace flowrun::cli::commands
