#include <nlohmann/json.hpp>

#include "commands/commands.hpp"
#include "console.hpp"
#include "inspecting/trial_table.hpp"

namespace flowrun::cli::commands {

int trials(Arguments arguments) {
  CommandLine line(
      "trials [RUN] [OPTION]...",
      "Lists a run's trials. The score of one that did not finish is its last report.");
  std::string text;
  std::string column = "trial";
  std::optional<std::size_t> limit;
  bool reverse = false;
  bool json = false;
  bool csv = false;
  line.positional("RUN", text,
                  "A run, or RUN/STEP for one of its studies (default: the newest run)", false);
  line.option("--sort", "COLUMN", into(column),
              "Sort by a column, such as a hyperparameter; `score` puts the best first");
  line.flag("--reverse", reverse, "Reverse the order");
  line.option("--limit", "N", into(limit, 1), "List at most so many");
  line.flag("--json", json, "Print JSON");
  line.flag("--csv", csv, "Print CSV");
  line.parse(arguments);
  if (json && csv) throw UsageError("--json and --csv do not go together");

  Browser browser;
  const Address address = Address::parse(text);
  const RunRecord run = browser.run(address);
  std::vector<TrialRow> rows = read_trials(browser, run, address.task);
  if (rows.empty()) tell(run.name() + " has no trials\n");
  sort_trials(rows, column);
  if (reverse) std::ranges::reverse(rows);
  if (limit && *limit < rows.size()) rows.resize(*limit);

  if (json) {
    print_json(trials_as_json(browser, rows));
  } else if (csv || !rows.empty()) {
    print(csv ? trials_as_csv(rows) : trials_as_table(rows));
  }
  return 0;
}

}  // namespace flowrun::cli::commands
