#include <nlohmann/json.hpp>

#include "commands/commands.hpp"
#include "console.hpp"
#include "inspecting/run_json.hpp"
#include "inspecting/run_text.hpp"
#include "inspecting/trial_table.hpp"

namespace flowrun::cli::commands {

int show(Arguments arguments) {
  CommandLine line("show [ADDRESS] [--json]",
                   "Describes a run, a task or an artifact. A step in a foreach is shown as a "
                   "table of items and results.");
  std::string text;
  bool json = false;
  line.positional("ADDRESS", text, "FLOW/RUN/TASK/ARTIFACT or its start (default: the newest run)",
                  false);
  line.flag("--json", json, "Print JSON");
  line.parse(arguments);

  Browser browser;
  const Address address = Address::parse(text);
  const RunRecord run = browser.run(address);
  if (address.task.empty()) {
    json ? print_json(run_with_tasks_json(browser, run)) : print(describe_run(browser, run));
  } else if (!address.artifact.empty()) {
    const Artifact artifact = browser.artifact(address);
    browser.artifacts().envelope(artifact);  // Throws if the artifact is lost.
    json ? print_json(artifact_json(browser, artifact))
         : print(describe_artifact(browser, artifact));
  } else if (const auto task = browser.catalog().find_task(run, address.task)) {
    json ? print_task_details_json(browser, *task) : print(describe_task(browser, run, *task));
  } else if (const std::vector<TaskRecord> tasks = browser.tasks(run, address.task); json) {
    Document entries = Document::array();
    for (const TaskRecord& each : tasks) entries.push_back(task_json(browser, each));
    print_json(entries);
  } else {
    print(describe_foreach(browser, run, address.task));
  }
  return 0;
}

int trials(Arguments arguments) {
  CommandLine line(
      "trials [RUN] [OPTION]...",
      "Lists a run's trials. The score of one that did not finish is its last report.");
  std::string text;
  std::string column = "trial";
  std::optional<std::size_t> limit;
  bool reverse = false;
  bool front = false;
  bool importance = false;
  bool json = false;
  bool csv = false;
  line.positional("RUN", text,
                  "A run, or RUN/STEP for one of its studies (default: the newest run)", false);
  line.option(
      "--sort", "COLUMN", into(column),
      "Sort by a column, such as a hyperparameter; an objective or `score` puts the best first");
  line.flag("--reverse", reverse, "Reverse the order");
  line.option("--limit", "N", into(limit, 1), "List at most so many");
  line.flag("--front", front, "List only the Pareto front: the trials that no other beats");
  line.flag("--importance", importance, "List how much each hyperparameter matters, and no trials");
  line.flag("--json", json, "Print JSON");
  line.flag("--csv", csv, "Print CSV");
  line.parse(arguments);
  if (json && csv) throw UsageError("--json and --csv do not go together");

  Browser browser;
  const Address address = Address::parse(text);
  const RunRecord run = browser.run(address);
  std::vector<TrialRow> rows = read_trials(browser, run, address.task);
  if (rows.empty()) tell(run.name() + " has no trials\n");
  const auto print_sheet = [&](const Sheet& sheet) {
    if (csv || sheet.size() > 1) print(csv ? as_csv(sheet) : as_table(sheet));
  };
  const bool is_one_study =
      !rows.empty() && rows.front().task.family() == rows.back().task.family();
  const bool wants_importances = importance || (is_one_study && !json && !csv);
  const auto studies =
      wants_importances ? importances_of(browser, rows) : std::vector<StudyImportances>();
  if (importance) {
    if (studies.empty() && !rows.empty())
      tell("importances need ten trials with a result, and with different values\n");
    json ? print_json(importances_as_json(studies)) : print_sheet(sheet_of(studies));
    return 0;
  }

  sort_trials(rows, column);
  if (front) std::erase_if(rows, std::not_fn(&TrialRow::is_on_front));
  if (reverse) std::ranges::reverse(rows);
  if (limit && *limit < rows.size()) rows.resize(*limit);
  json ? print_json(trials_as_json(browser, rows)) : print_sheet(sheet_of(rows));
  tell(describe_importances(studies));
  return 0;
}

}  // namespace flowrun::cli::commands
