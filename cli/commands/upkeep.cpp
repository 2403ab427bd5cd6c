#include <array>
#include <ranges>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "commands/commands.hpp"
#include "console.hpp"
#include "inspecting/browser.hpp"
#include "runtime/host_upkeep.hpp"
#include "store/reserve.hpp"
#include "store/upkeep/census.hpp"
#include "store/upkeep/garbage.hpp"
#include "store/upkeep/reports.hpp"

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

using upkeep::Space;

std::uint64_t total_of(const Space& space) {
  std::uint64_t total = 0;
  for (const Space::Part& part : space.parts) total += part.size;
  return total;
}

Document holders_json(const std::vector<Space::Holder>& holders, const char* key) {
  Document list = Document::array();
  for (const auto& [name, size, alone] : holders)
    list.push_back({{key, name}, {"bytes", size}, {"bytes_alone", alone}});
  return list;
}

Document space_json(const Space& space) {
  Document parts = Document::array();
  for (const auto& [kind, place, size] : space.parts)
    parts.push_back({{"kind", kind}, {"place", place}, {"bytes", size}});
  return {{"bytes", total_of(space)},
          {"bytes_unneeded", space.unneeded},
          {"parts", parts},
          {"flows", holders_json(space.flows, "flow")},
          {"runs", holders_json(space.runs, "run")}};
}

std::string holders_text(const std::vector<Space::Holder>& holders, const char* heading,
                         std::size_t limit) {
  if (holders.empty()) return "";
  Table rows{{heading, "SIZE", "ALONE"}};
  for (const auto& [name, size, alone] : holders | std::views::take(limit))
    rows.push_back({name, format_size(size), format_size(alone)});
  return "\n" + format_table(rows) +
         (holders.size() > limit ? fmt::format("and {} more\n", holders.size() - limit) : "");
}

std::string space_text(const Space& space, std::size_t limit) {
  Table rows{{"KIND", "SIZE", "PLACE"}};
  for (const auto& [kind, place, size] : space.parts) {
    if (size > 0) rows.push_back({kind, format_size(size), place});
  }
  rows.push_back({"total", format_size(total_of(space)), ""});
  std::string text = format_table(rows) + holders_text(space.flows, "FLOW", limit) +
                     holders_text(space.runs, "RUN", limit);
  if (space.unneeded > 0)
    text += fmt::format("\nNo run here needs {} of the blobs.\n", format_size(space.unneeded));
  return text;
}

}  // namespace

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

  const OpenReserve room(StoreFolder::locate());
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

int gc(Arguments arguments) {
  CommandLine line("gc [FLOW] [OPTION]...",
                   "Frees all that no run needs. With limits, it first removes the runs that none "
                   "of them keeps. It is safe beside running flows.");
  upkeep::Retention retention;
  std::vector<std::string> executors;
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
  line.option("--on", "EXECUTOR", into(executors),
              "Also clean this executor's hosts, even if no stored run used them");
  line.flag("--dry-run", dry_run, "Say what would be removed, and remove nothing");
  line.flag("--json", json, "Print JSON");
  line.parse(arguments);
  if (!retention.older_than && !retention.keep_last &&
      (!retention.flow.empty() || retention.expires_tagged))
    throw UsageError("say which runs to remove, with --older-than or --keep-last");

  const Config config = Config::load();
  for (const std::string& name : executors) {
    config.check_executor(name);
    if (name == "local" || config.executors.at(name)->cloud_settings())
      throw UsageError(
          fmt::format("--on takes an executor of type ssh or slurm, and {} is none", name));
  }
  const auto with_hosts = [&](upkeep::Cleanup& cleanup) { tidy_hosts(cleanup, config, executors); };
  const OpenReserve room(StoreFolder::locate());
  Browser browser;
  if (!retention.flow.empty()) browser.run({retention.flow, "", "", ""});  // Refuses unknown flows.
  const upkeep::Collection done =
      browser.store().exists()
          ? upkeep::collect_garbage(browser.store(), retention, dry_run, with_hosts)
          : upkeep::Collection();
  print_collection(done, dry_run, json);
  for (const std::string& problem : done.problems) tell("flowrun: " + problem + "\n");
  return done.problems.empty() ? 0 : 1;
}

int du(Arguments arguments) {
  CommandLine line(
      "du [OPTION]...",
      "Shows what holds the store's space. SIZE counts the blobs and logs of a flow or "
      "a run, and ALONE those of them that no other needs.");
  std::optional<std::size_t> limit;
  bool json = false;
  line.option("--limit", "N", into(limit, 1), "List at most so many flows and runs (default: 20)");
  line.flag("--json", json, "Print JSON, with all flows and runs");
  line.parse(arguments);

  const StoreFolder store = StoreFolder::locate();
  const Space space = store.exists() ? upkeep::measure_space(store) : Space();
  json ? print_json(space_json(space)) : print(space_text(space, limit.value_or(20)));
  for (const std::string& problem : space.problems) tell("flowrun: " + problem + "\n");
  return space.problems.empty() ? 0 : 1;
}

int verify(Arguments arguments) {
  CommandLine line("verify [--json]",
                   "Checks the catalog, and reads all that the store's runs need. If anything is "
                   "missing or damaged, it names the artifacts that are hit, and exits with 1.");
  bool json = false;
  line.flag("--json", json, "Print JSON");
  line.parse(arguments);

  const StoreFolder store = StoreFolder::locate();
  if (!store.exists()) throw UsageError("there is no store at " + store.root().native());
  const upkeep::Verdict verdict = upkeep::verify_store(store);
  if (json) {
    Document damage = Document::array();
    for (const auto& [subject, cause] : verdict.damage)
      damage.push_back({{"subject", subject}, {"cause", cause}});
    print_json({{"runs", verdict.runs}, {"blobs", verdict.blobs}, {"damage", damage}});
  } else {
    for (const auto& [subject, cause] : verdict.damage)
      print(one_line(fmt::format("{}: {}", subject, cause)) + "\n");
    tell(fmt::format(
        "Checked {} and {}: {}\n", counted(verdict.runs, "run"), counted(verdict.blobs, "blob"),
        verdict.damage.empty() ? "all is sound" : counted(verdict.damage.size(), "fault")));
  }
  return verdict.damage.empty() ? 0 : 1;
}

}  // namespace flowrun::cli::commands
