#include <array>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "commands/commands.hpp"
#include "console.hpp"
#include "inspecting/browser.hpp"
#include "store/upkeep/garbage.hpp"

namespace flowrun::cli::commands {
namespace {

void print_collection(const upkeep::Collection& done, bool dry_run, bool json) {
  const std::array<std::pair<const char*, upkeep::Amount>, 4> kinds{{{"blob", done.blobs},
                                                                     {"program", done.programs},
                                                                     {"log", done.logs},
                                                                     {"leftover", done.leftovers}}};
  if (json) {
    Document summary{{"dry_run", dry_run},
                     {"runs", done.removed_runs},
                     {"bytes", done.bytes()},
                     {"notes", done.notes},
                     {"problems", done.problems}};
    for (const auto& [kind, amount] : kinds)
      summary[std::string(kind) + "s"] = {{"count", amount.count}, {"bytes", amount.bytes}};
    print_json(summary);
    return;
  }
  for (const std::string& run : done.removed_runs)
    print(fmt::format("{} {}\n", dry_run ? "Would remove" : "Removed", run));
  std::string parts;
  for (const auto& [kind, amount] : kinds) {
    if (amount.count > 0) parts += (parts.empty() ? ": " : ", ") + counted(amount.count, kind);
  }
  print(
      fmt::format("{} {}{}\n", dry_run ? "Would free" : "Freed", format_size(done.bytes()), parts));
  for (const std::string& note : done.notes) tell(note + "\n");
}

}  // namespace

int gc(Arguments arguments) {
  CommandLine line("gc [FLOW] [OPTION]...",
                   "Frees all that no run needs. With limits, it first removes the runs that none "
                   "of them keeps. It is safe beside running flows.");
  upkeep::Retention retention;
  bool dry_run = false;
  bool json = false;
  line.positional("FLOW", retention.flow, "Remove only runs of this flow", false);
  line.option(
      "--older-than", "DURATION",
      [&](const std::string& text) {
        if (parse_number<double>(text).value_or(0) != 0)
          throw UsageError(fmt::format("give a unit, as in {}d", text));
        retention.older_than = Seconds(parse_duration(text)).count();
      },
      "Remove runs that ended at least this long ago, such as 30d");
  line.option("--keep-last", "N", into(retention.keep_last, 0),
              "Remove all but the newest N runs of each flow");
  line.flag("--include-tagged", retention.expires_tagged, "Remove tagged runs too");
  line.flag("--dry-run", dry_run, "Say what would be removed, and remove nothing");
  line.flag("--json", json, "Print JSON");
  line.parse(arguments);
  if (!retention.older_than && !retention.keep_last &&
      (!retention.flow.empty() || retention.expires_tagged))
    throw UsageError("say which runs to remove, with --older-than or --keep-last");

  Browser browser;
  if (!retention.flow.empty()) browser.run({retention.flow, "", "", ""});  // Or it is misspelt.
  const upkeep::Collection done = browser.store().exists()
                                      ? upkeep::collect_garbage(browser.store(), retention, dry_run)
                                      : upkeep::Collection();
  print_collection(done, dry_run, json);
  for (const std::string& problem : done.problems) tell("flowrun: " + problem + "\n");
  return done.problems.empty() ? 0 : 1;
}

}  // namespace flowrun::cli::commands
