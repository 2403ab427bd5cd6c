#include "scheduling/listing.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>
#include <flowrun/support/user.hpp>

#include "console.hpp"
#include "model/cron.hpp"
#include "scheduling/crontab.hpp"
#include "scheduling/ticks.hpp"

namespace flowrun::cli {
namespace {

struct ShownTick {
  Tick tick;
  /// The status of its run, or else its outcome.
  std::string status;
  std::string run{};
};

/// Newest first. What is overdue shows as missed even before a tick has recorded it.
std::vector<ShownTick> history_of(const Schedule& schedule, Schedules& schedules,
                                  Catalog& catalog) {
  std::vector<ShownTick> shown;
  for (const Tick& tick : ticks_due(schedule, catalog, unix_time()) | std::views::reverse) {
    if (tick.outcome == Tick::missed || !tick.trigger.empty())
      shown.push_back({tick, tick.trigger.empty() ? Tick::missed : "due"});
  }
  for (const Tick& tick : schedules.ticks_of(schedule.name)) {
    const auto run = tick.run ? catalog.find_run(*tick.run) : std::nullopt;
    shown.push_back(
        {tick, run ? std::string(name_of(run->status)) : tick.outcome, run ? run->name() : ""});
  }
  return shown;
}

std::optional<double> next_time_of(const Schedule& schedule) {
  if (!schedule.timing.after.empty()) return std::nullopt;
  const Cron cron(schedule.timing.cron, schedule.timing.timezone);
  return cron.next_after(static_cast<std::int64_t>(unix_time()));
}

bool is_stalled(const Schedule& schedule) { return unix_time() - schedule.last_look >= 3 * 60; }

Document json_of(const Schedule& schedule, const std::vector<ShownTick>& history) {
  Document ticks = Document::array();
  for (const auto& [tick, status, run] : history) {
    ticks.push_back({{"due", json_time(tick.due)},
                     {"status", status},
                     {"run", or_null(run)},
                     {"note", or_null(tick.note)},
                     {"after", split(tick.trigger, ' ')}});
  }
  return {{"name", schedule.name},
          {"flow", schedule.flow},
          {"source", schedule.launch.request.flow},
          {"folder", schedule.launch.request.folder},
          {"code", schedule.code.hex()},
          {"cron", or_null(schedule.timing.cron)},
          {"timezone", or_null(schedule.timing.timezone)},
          {"after", schedule.timing.after},
          {"user", schedule.user},
          {"host", schedule.host},
          {"next", json_time(next_time_of(schedule))},
          {"last_checked", json_time(schedule.last_look)},
          {"is_stalled", is_stalled(schedule)},
          {"ticks", ticks}};
}

std::string details_of(const Schedule& schedule, const std::vector<ShownTick>& history,
                       const StoreFolder& store) {
  const RunRequest& request = schedule.launch.request;
  std::vector<std::string> given;
  given.reserve(request.parameters.size());
  for (const auto& [name, text] : request.parameters)
    given.push_back(fmt::format("--{} {}", name, one_line(text.value_or(""), 60)));
  for (const std::string& file : request.parameter_files) given.push_back("--params " + file);
  for (const std::string& change : request.overrides) given.push_back("--with " + change);
  Table facts{{"source", request.flow},
              {"code", schedule.code.hex().substr(0, 12)},
              {"given", fmt::to_string(fmt::join(given, " "))},
              {"folder", request.folder},
              {"setup", schedule.launch.setup},
              {"log", fs::exists(log_of(store, schedule)) ? log_of(store, schedule).native() : ""}};
  std::erase_if(facts, [](const auto& row) { return row[1].empty(); });

  constexpr std::size_t most_shown = 20;
  Table rows{{"DUE", "STATUS", "RUN", "AFTER", "NOTE"}};
  for (const auto& [tick, status, run] : history | std::views::take(most_shown))
    rows.push_back({format_time(tick.due), status, run, tick.trigger, tick.note});
  std::string text = "\n" + format_table(facts);
  if (!history.empty()) text += "\n" + format_table(rows);
  if (history.size() > most_shown)
    text += fmt::format("and {} more, which --json lists\n", history.size() - most_shown);
  return text;
}

void warn_if_stalled(const Schedule& schedule, const StoreFolder& store) {
  if (!is_stalled(schedule)) return;
  const std::string printed = one_line(trim(try_read_file(tick_log(store)).value_or("")), 300);
  tell(fmt::format("flowrun: cron on {} has not looked at {} since {}; {}\n", schedule.host,
                   schedule.name, format_time(schedule.last_look),
                   printed.empty() ? "is it running?" : "its last tick said: " + printed));
}

std::string table_of(const StoreFolder& store, const std::vector<Schedule>& listed, bool in_full) {
  Schedules schedules(store.catalog());
  Catalog catalog(store.catalog());
  Table rows{{"NAME", "FLOW", "WHEN", "BY", "NEXT", "LAST", "STATUS"}};
  std::string details;
  for (const Schedule& schedule : listed) {
    const std::vector<ShownTick> history = history_of(schedule, schedules, catalog);
    const std::optional<double> next = next_time_of(schedule);
    auto& row = rows.emplace_back(
        std::vector{schedule.name, schedule.flow, describe(schedule.timing),
                    schedule.user + "@" + schedule.host, next ? format_time(*next) : ""});
    if (!history.empty()) {
      const auto& [tick, status, run] = history[0];
      const std::string more = run + one_line(tick.note, 60);
      row.insert(row.end(), {format_time(tick.due),
                             more.empty() ? status : fmt::format("{}: {}", status, more)});
    }
    if (in_full) details += details_of(schedule, history, store);
  }
  return format_table(rows) + details;
}

}  // namespace

std::string describe(const Timing& timing) {
  if (!timing.after.empty()) return fmt::format("after {}", fmt::join(timing.after, " and "));
  return timing.timezone.empty() ? timing.cron
                                 : fmt::format("{} ({})", timing.cron, timing.timezone);
}

Document schedules_json(const StoreFolder& store, const std::vector<Schedule>& listed) {
  Schedules schedules(store.catalog());
  Catalog catalog(store.catalog());
  Document entries = Document::array();
  for (const Schedule& schedule : listed)
    entries.push_back(json_of(schedule, history_of(schedule, schedules, catalog)));
  return entries;
}

void print_schedules(const StoreFolder& store, const std::vector<Schedule>& listed, bool in_full,
                     bool json) {
  if (listed.empty()) {
    json ? print_json(Document::array()) : tell("There are no schedules.\n");
    return;
  }
  json ? print_json(schedules_json(store, listed)) : print(table_of(store, listed, in_full));
  for (const Schedule& schedule : listed) warn_if_stalled(schedule, store);
}

}  // namespace flowrun::cli
