#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/artifacts/values.hpp>
#include <flowrun/support/units.hpp>

#include "commands/commands.hpp"
#include "console.hpp"
#include "inspecting/browser.hpp"
#include "inspecting/run_json.hpp"
#include "inspecting/run_selection.hpp"
#include "inspecting/run_text.hpp"
#include "model/options.hpp"
#include "runtime/flow_source.hpp"

namespace flowrun::cli::commands {
namespace {

CommandLine::Handler into_time_ago(std::optional<double>& target) {
  return [&target](const std::string& text) {
    target = unix_time() - Seconds(parse_duration(text)).count();
  };
}

void explain_no_runs(Browser& browser, const std::string& flow) {
  if (!browser.runs(flow, 1).empty()) {
    tell("No run matches.\n");
    return;
  }
  const auto guess =
      browser.store().exists() ? nearest(flow, browser.catalog().flows()) : std::nullopt;
  tell("There are no runs" + (flow.empty() ? "" : " of " + flow) + " in " +
       browser.store().root().native() + (guess ? "; did you mean " + *guess + "?\n" : ".\n"));
}

/// Empty unless it is a run of `exec` or `sweep`.
std::vector<std::string> command_of(Browser& browser, const RunBrief& run) try {
  if (!built_in_flow(run.source)) return {};
  return load_artifact<std::vector<std::string>>(
      browser.artifacts(), browser.catalog().inputs_of(run.id).parameters.at("command").value);
} catch (const Error&) {  // A list of runs is of use also when a blob is lost.
  return {};
}

std::string as_typed(const std::vector<std::string>& command) {
  std::string text;
  for (const std::string& word : command) {
    const bool is_plain = !word.empty() && is_valid_name("_" + word, "./=,:{}+");
    text += (text.empty() ? "" : " ") + (is_plain ? word : shell_quoted(word));
  }
  return one_line(text, 60);
}

void print_runs_json(Browser& browser, const std::vector<RunRecord>& runs,
                     const std::vector<RunColumn>& columns) {
  Document entries = Document::array();
  for (const RunRecord& run : runs) {
    Document& entry = entries.emplace_back(run_json(run));
    if (const auto command = command_of(browser, RunBrief::of(run)); !command.empty())
      entry["command"] = command;
    for (const RunColumn& column : columns) {
      const auto artifact = column.in(browser, run);
      entry["values"][column.name()] =
          artifact ? as_json(browser.artifacts(), *artifact) : Document();
    }
  }
  print_json(entries);
}

Table table_of(Browser& browser, const std::vector<RunBrief>& runs) {
  Table rows{{"RUN", "STATUS", "STARTED", "TIME", "TAGS", "COMMAND"}};
  rows.reserve(runs.size() + 1);
  for (const RunBrief& run : runs) {
    rows.push_back({run.name, std::string(name_of(run.status)), format_time(run.started),
                    elapsed(run.started, run.finished),
                    run.tags.empty() ? "" : list_briefly(run.tags, 5),
                    as_typed(command_of(browser, run))});
  }
  return rows;
}

Table table_of(Browser& browser, const std::vector<RunRecord>& runs,
               const std::vector<RunColumn>& columns) {
  std::vector<RunBrief> briefs(runs.size());
  std::ranges::transform(runs, briefs.begin(), RunBrief::of);
  Table rows = table_of(browser, briefs);
  for (const RunColumn& column : columns) {
    if (std::ranges::none_of(
            runs, [&](const RunRecord& run) { return column.in(browser, run).has_value(); }))
      tell(fmt::format("flowrun: none of these runs has an artifact {}\n", column.name()));
    rows[0].push_back(column.name());
    for (std::size_t i = 0; i < runs.size(); ++i) {
      const auto artifact = column.in(browser, runs[i]);
      rows[i + 1].push_back(artifact ? one_line(browser.preview(*artifact), 40) : "-");
    }
  }
  return rows;
}

/// With no artifact to look up, most of each run's record need not be read.
void print_briefs(Browser& browser, const RunFilter& filter) {
  const auto briefs =
      browser.store().exists() ? browser.catalog().briefs(filter) : std::vector<RunBrief>();
  briefs.empty() ? explain_no_runs(browser, filter.flow)
                 : print(format_table(table_of(browser, briefs)));
}

}  // namespace

int runs(Arguments arguments) {
  CommandLine line("runs [FLOW] [OPTION]...",
                   "Lists runs, newest first. A run must meet all the conditions given.");
  RunSelection selection;
  RunFilter& filter = selection.filter;
  std::vector<RunColumn> columns;
  std::optional<std::int64_t> limit;
  bool json = false;
  const auto add_statuses = [&](const std::string& names) {
    if (names.empty()) throw UsageError("give a status");
    for (const std::string& name : split(names, ','))
      filter.statuses.push_back(parse_run_status(name));
  };
  line.positional("FLOW", filter.flow, "Only runs of this flow", false);
  line.option("--status", "STATUS", add_statuses,
              "With this status, or any of a list such as failed,crashed");
  line.option("--tag", "TAG", into(filter.tags), "With this tag");
  line.option("--user", "NAME", into(filter.user), "Started by this user");
  line.option("-p,--param", "NAME=VALUE", into(selection.conditions),
              "With this parameter, or TASK/ARTIFACT; also !=, <, <=, > and >=");
  line.option("--newer-than", "DURATION", into_time_ago(filter.started_after),
              "Started within so long, such as 2h or 7d");
  line.option("--older-than", "DURATION", into_time_ago(filter.started_before),
              "Started longer ago than this");
  line.option(
      "--column", "TASK/ARTIFACT",
      [&](const std::string& text) { columns.push_back(RunColumn::parse(text)); },
      "Show this artifact, or parameters/NAME, of each run");
  line.option(
      "--sort", "TASK/ARTIFACT",
      [&](const std::string& text) { selection.order = RunColumn::parse(text); },
      "Show this artifact of each run, and sort by it, highest first");
  line.flag("--reverse", selection.reverse, "Reverse the order");
  line.option("--limit", "N", into(limit, 1), "List at most so many");
  line.flag("--json", json, "Print JSON");
  line.parse(arguments);

  Browser browser;
  filter.limit = limit.value_or(-1);
  if (const auto& order = selection.order;
      order && std::ranges::count(columns, order->name(), &RunColumn::name) == 0)
    columns.insert(columns.begin(), *order);
  if (!json && !selection.reverse && columns.empty() && selection.conditions.empty()) {
    print_briefs(browser, filter);
    return 0;
  }
  const std::vector<RunRecord> found = select_runs(browser, selection);
  if (found.empty()) explain_no_runs(browser, filter.flow);
  if (json) {
    print_runs_json(browser, found, columns);
  } else if (!found.empty()) {
    print(format_table(table_of(browser, found, columns)));
  }
  return 0;
}

}  // namespace flowrun::cli::commands
