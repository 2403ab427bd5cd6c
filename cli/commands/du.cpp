#include <ranges>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/support/units.hpp>

#include "commands/commands.hpp"
#include "console.hpp"
#include "store/upkeep/space.hpp"

namespace flowrun::cli::commands {
namespace {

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

}  // namespace flowrun::cli::commands
