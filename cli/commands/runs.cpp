#include <nlohmann/json.hpp>

#include "commands/commands.hpp"
#include "console.hpp"
#include "inspecting/run_json.hpp"
#include "inspecting/run_text.hpp"

namespace flowrun::cli::commands {

int runs(Arguments arguments) {
  CommandLine line("runs [FLOW] [OPTION]...", "Lists runs, newest first.");
  std::string flow;
  std::optional<std::int64_t> limit;
  bool json = false;
  line.positional("FLOW", flow, "Only this flow's", false);
  line.option("--limit", "N", into(limit, 1), "Only the newest so many");
  line.flag("--json", json, "Print JSON");
  line.parse(arguments);

  Browser browser;
  const std::vector<RunRecord> found = browser.runs(flow, limit.value_or(-1));
  if (found.empty()) {
    const auto guess =
        browser.store().exists() ? nearest(flow, browser.catalog().flows()) : std::nullopt;
    tell("There are no runs" + (flow.empty() ? "" : " of " + flow) + " in " +
         browser.store().root().native() + (guess ? "; did you mean " + *guess + "?\n" : ".\n"));
  }
  if (json) {
    Document entries = Document::array();
    for (const RunRecord& run : found) entries.push_back(run_json(run));
    print_json(entries);
  } else if (!found.empty()) {
    Table rows{{"RUN", "STATUS", "STARTED", "TIME", "TAGS"}};
    for (const RunRecord& run : found) {
      rows.push_back({run.name(), std::string(name_of(run.status)), format_time(run.started),
                      elapsed(run.started, run.finished), list_briefly(run.tags, 5)});
    }
    print(format_table(rows));
  }
  return 0;
}

}  // namespace flowrun::cli::commands
