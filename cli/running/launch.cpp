#include "running/launch.hpp"

#include <csignal>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "console.hpp"
#include "inspecting/run_json.hpp"
#include "inspecting/trial_table.hpp"
#include "running/display.hpp"
#include "store/logs.hpp"

namespace flowrun::cli {
namespace {

constexpr std::size_t most_failures_in_full = 3;
constexpr std::size_t log_lines_shown = 10;

std::string counts(const Tally& tally) {
  std::vector<std::string> parts;
  const auto add = [&](std::size_t tasks, std::string_view what) {
    if (tasks > 0) parts.push_back(fmt::format("{} {}", tasks, what));
  };
  add(tally.ran, "ran");
  add(tally.reused, "reused");
  add(tally.skipped, "skipped");
  add(tally.pruned, "pruned");
  add(tally.failed.size(), "failed");
  add(tally.caught, "failed and caught");
  add(tally.cancelled, "cancelled");
  add(tally.known - tally.settled(), "pending");
  return fmt::format("{}: {}", counted(tally.known, "task"), fmt::join(parts, ", "));
}

std::string describe_study(const StudyProgress& study) {
  std::string text = fmt::format("\nThe study {}: {} finished, {} pruned, {} failed\n", study.name,
                                 study.finished, study.pruned, study.failed);
  if (study.infeasible > 0)
    text += fmt::format("  {} of the finished broke a constraint or gave NaN\n", study.infeasible);
  if (study.front)
    text += fmt::format("  {} on the Pareto front\n", counted(*study.front, "trial"));
  if (const auto& best = study.best) {
    text += fmt::format("  best score  {} ({}.{})\n  parameters  {}\n", brief(best->score),
                        study.name, best->number, describe_point(best->parameters));
  }
  return text;
}

/// The exit status that a shell would have seen, or 124 for a timeout.
int exec_status(const Failure& failure) {
  switch (failure.kind) {
    case Failure::Kind::timeout:
      return 124;
    case Failure::Kind::signal:
      return 128 + failure.code;
    case Failure::Kind::out_of_memory:
      return 128 + SIGKILL;
    case Failure::Kind::exit:
      return failure.code == 0 ? 1 : failure.code;
    default:
      return 1;
  }
}

/// A run's closing words: what failed and why, and what to type next. A command gets only one line,
/// since the user has just seen its output.
std::string summarize(Browser& browser, const RunRecord& run, const Tally& tally, bool is_command) {
  std::string text = fmt::format("{} {} in {}", run.name(), name_of(run.status),
                                 format_duration(Seconds(*run.finished - run.started)));
  if (is_command) {
    if (!tally.failed.empty())
      text += ": it " + browser.catalog().attempts(tally.failed[0].origin).back().failure->cause;
    if (tally.failed.empty() && !run.error.empty()) text += ": " + run.error;
    if (tally.reused > 0) {
      text += fmt::format(": its result was reused{}; `resume --from command` runs it again",
                          tally.from_older_code.empty() ? "" : " from older code");
    }
    return "flowrun: " + text + "\n";
  }
  text += " (" + counts(tally) + ")\n";

  std::string lead;
  for (const StudyProgress& study : std::views::values(tally.studies) | std::views::take(10))
    lead += describe_study(study);
  if (tally.failed_trial && !run.error.empty())
    lead += "\n" + describe_failure(browser, *tally.failed_trial);
  for (const TaskRecord& task : tally.failed | std::views::take(most_failures_in_full))
    lead += "\n" + describe_failure(browser, task);
  if (!run.error.empty()) {
    lead += fmt::format("\nThe run {}: {}\n",
                        run.status == Status::cancelled ? "stopped" : "failed", run.error);
  }
  if (!tally.from_older_code.empty()) {
    text += fmt::format("From older code: {} (`resume --strict` runs them again)\n",
                        list_briefly(tally.from_older_code, 20));
  }
  if (!lead.empty()) text = lead + "\n" + text;
  if (run.status != Status::succeeded)
    return text + "Resume it with: " + command_to_type("resume " + run.name()) + "\n";
  const char* command = tally.studies.empty() ? "show " : "trials --sort score ";
  return text + "Inspect it with: " + command_to_type(command + run.name()) + "\n";
}

std::string describe_sending(const Document& sends) {
  const auto pairs = [](const Document& map) {
    std::vector<std::string> parts;
    for (const auto& [name, value] : map.items())
      parts.push_back(name + "=" +
                      (value.is_string() ? value.get<std::string>()
                                         : fmt::format("{:g}", value.get<double>())));
    return parts.empty() ? "none given" : one_line(fmt::to_string(fmt::join(parts, " ")));
  };
  std::string text = fmt::format("\nExecutor: {}\nResources: {}\nVariables: {}\n",
                                 sends["executor"].get<std::string>(), pairs(sends["resources"]),
                                 pairs(sends["variables"]));
  if (!sends["secrets"].empty())
    text += fmt::format("Secrets: {}\n",
                        fmt::join(sends["secrets"].get<std::vector<std::string>>(), " "));
  const std::vector<std::string> recipe =
      split(trim(sends["environment"].get<std::string>()), '\n');
  text += recipe.empty() ? "Environment: the machine's own\n"
                         : fmt::format("Environment:\n  {}\n", fmt::join(recipe, "\n  "));
  if (sends["executor"] == "local") return text;
  Table files;
  std::uint64_t total = 0;
  for (const auto& [name, size] : sends["files"].items()) {
    files.push_back({name, format_size(size)});
    total += size.get<std::uint64_t>();
  }
  text += fmt::format("Files: {}, {}\n", files.size(), format_size(total));
  for (const auto& file : files) text += fmt::format("  {} ({})\n", one_line(file[0]), file[1]);
  return text;
}

void print_forecast(const std::vector<Forecast>& tasks, bool json) {
  constexpr std::array actions{"reuse", "run", "undecided", "skip"};
  Table rows{{"TASK", "ACTION", "WHY"}};
  Document entries = Document::array();
  std::string details;
  for (const auto& [task, action, reason, submits, sends] : tasks) {
    rows.push_back({task, actions.at(static_cast<std::size_t>(action)), reason});
    entries.push_back({{"task", task}, {"action", rows.back()[1]}, {"reason", reason}});
    if (sends) details += describe_sending(entries.back()["sends"] = *sends);
    if (!submits) continue;
    entries.back()["submits"] = *submits;
    details += fmt::format("\nThe step {} would submit:\n{}\n", task.substr(0, task.find('.')),
                           submits->dump(2));
  }
  json ? print_json(entries) : print(format_table(rows) + details);
}

}  // namespace

std::string describe_failure(Browser& browser, const TaskRecord& task) {
  const AttemptRecord last = browser.catalog().attempts(task.origin).back();
  std::string text = fmt::format("Step {} failed", task.step());
  if (task.trial) {
    text += " with " + describe_point(point_of(task.trial->suggestions));
  } else if (!task.items.empty()) {
    text += " on item " + browser.describe_items(task);
  }
  if (last.number > 1) text += fmt::format(", after {} attempts", last.number);
  text += fmt::format(": {} {}\n", task.name, last.failure->cause);
  for (const std::string& line :
       last_lines(browser.store().log(task.origin, last.number), log_lines_shown)) {
    text += "  | " + line + "\n";
  }
  if (last.may_be_running()) {
    text += fmt::format(
        "If its job still runs, resume adopts it. To give up on a host that is gone, add --with "
        "{}.retries=1\n",
        task.step());
  }
  return text;
}

int launch(Launcher& launcher, const RunOptions& options, Detachment& detachment) {
  Display display(options.json, options.run_id_file, detachment);
  if (options.dry_run) {
    print_forecast(launcher.forecast(options, display), options.json);
    return 0;
  }
  const RunRecord run = launcher.run(options, display);
  const bool is_command = run.source == "exec";
  Browser browser(launcher.store());
  std::string summary = summarize(browser, run, display.tally(), is_command);
  if (const auto cost = launcher.catalog().bill(run).total; cost && cost->seconds > 0) {
    summary += fmt::format("Machine time: {}; estimated cost: {}\n",
                           format_duration(Seconds(cost->seconds)), cost->describe());
  }
  const std::string json =
      options.json ? json_text(run_with_tasks_json(browser, run), 2) + "\n" : "";
  const bool is_all_written = display.close(run, summary, json);

  const bool is_cancelled = run.status == Status::cancelled;
  if (!is_all_written || (is_cancelled && display.interrupts() > 0)) return interrupted_status;
  if (display.is_cut_off() && run.status != Status::failed) return 128 + SIGPIPE;
  if (run.status == Status::succeeded) return 0;
  if (is_cancelled) return run.error.empty() ? interrupted_status : 1;
  const std::vector<TaskRecord>& failed = display.tally().failed;
  return is_command && !failed.empty() ? exec_status(*browser.last_attempt(failed[0])->failure) : 1;
}

}  // namespace flowrun::cli
