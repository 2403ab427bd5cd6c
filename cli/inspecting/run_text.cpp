#include "inspecting/run_text.hpp"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/formats/export.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "console.hpp"
#include "inspecting/trial_table.hpp"
#include "model/parameter_text.hpp"
#include "model/state.hpp"
#include "running/launch.hpp"
#include "store/catalog.hpp"

namespace flowrun::cli {
namespace {

/// In the overview of a run. Showing one step gives them all.
constexpr std::size_t most_rows_per_step = 20;

std::string joined(const std::vector<std::string>& words, std::string_view separator = ", ") {
  return fmt::to_string(fmt::join(words, separator));
}

std::string status_of(const TaskRecord& task) {
  std::string status(task.reused() && task.status == Status::succeeded ? "reused"
                                                                       : name_of(task.status));
  if (task.caught && task.status == Status::failed) status += ", caught";
  return task.older_code ? status + ", older code" : status;
}

std::vector<std::string> attempt_cells(const AttemptRecord& attempt, bool may_be_running) {
  return {attempt.finished || may_be_running ? elapsed(attempt.started, attempt.finished) : "",
          attempt.finished ? format_size(attempt.peak_memory) : "", joined(attempt.devices, ","),
          attempt.job.empty() ? "" : attempt.executor + " " + attempt.machine};
}

std::string describe_cost(const Cost& cost) {
  return fmt::format("{} for {}", cost.describe(), format_duration(Seconds(cost.seconds)));
}

std::string cost_of_task(const Bill& bill, TaskId task) {
  return bill.tasks.contains(task) ? describe_cost(bill.tasks.at(task)) : "";
}

std::string task_table(Browser& browser, const RunRecord& run, const std::vector<TaskRecord>& tasks,
                       const Bill& bill) {
  Table rows{
      {"TASK", "STATUS", "ATTEMPTS", "TIME", "MEMORY", "GPUS", "WHERE", "COST", "ARTIFACTS"}};
  std::map<std::string, std::size_t> seen;
  for (const TaskRecord& task : tasks) {
    if (task.trial || ++seen[task.step()] > most_rows_per_step) continue;
    std::vector<std::string> cells(4);
    if (const auto last = browser.last_attempt(task))
      cells = attempt_cells(*last, task.status == Status::running);
    std::vector<std::string> artifacts;
    for (const auto& [name, artifact] : state::made_by(task)) {
      const std::string preview = browser.preview(artifact);
      artifacts.push_back(display_width(preview) <= 20 ? fmt::format("{} = {}", name, preview)
                                                       : name);
    }
    rows.push_back({task.name, status_of(task),
                    task.attempts > 1 ? std::to_string(task.attempts) : "", cells[0], cells[1],
                    cells[2], cells[3], cost_of_task(bill, task.location.task), joined(artifacts)});
  }
  std::string text = rows.size() > 1 ? format_table(rows) : "";
  for (const auto& [step, count] : seen) {
    if (count <= most_rows_per_step) continue;
    text += fmt::format("{} has {} tasks; for all: {}\n", step, count,
                        command_to_type("show " + run.name() + "/" + step));
  }
  return text;
}

/// The names of a step's results. Those of a step that passes a state are known only from a task.
std::vector<std::string> results_of(const Plan& plan, const Plan::Node& step,
                                    const std::vector<TaskRecord>& tasks) {
  std::vector<std::string> names;
  if (!state::is_passed_by(plan, step)) {
    for (const ValueId output : step.outputs) names.push_back(plan.values[output].name);
    return names;
  }
  const auto sample = std::ranges::find_if(tasks, [&](const TaskRecord& task) {
    return task.status == Status::succeeded && task.step() == step.name;
  });
  if (sample == tasks.end()) return names;
  for (const NamedArtifact& each : state::made_by(*sample)) names.push_back(each.name);
  return names;
}

/// A row for each pass through `body`, and a column for each result of its steps.
std::string item_table(Browser& browser, const Plan& plan, ScopeId body,
                       const std::vector<TaskRecord>& tasks, const std::string& index_prefix,
                       std::size_t most_rows) {
  std::vector<std::string> heading{"#", plan.values[plan.scopes[body].argument].name};
  std::map<std::string, std::size_t> first_column;
  std::map<std::string, std::vector<std::string>> columns;
  std::size_t depth = 0;
  for (const Plan::Node& node : plan.nodes) {
    const std::vector<ScopeId> scopes = plan.indexed_scopes(node);
    if (!node.is_step() || scopes.empty() || scopes.back() != body) continue;
    depth = scopes.size();
    first_column[node.name] = heading.size();
    const std::vector<std::string>& names = columns[node.name] = results_of(plan, node, tasks);
    for (const std::string& name : names) heading.push_back(node.name + "/" + name);
    if (names.empty()) heading.push_back(node.name);
  }
  std::map<std::vector<std::size_t>, std::vector<std::string>> by_indices;
  for (const TaskRecord& task : tasks) {
    const std::string index = task.name.substr(task.step().size());
    if (!first_column.contains(task.step()) || task.items.size() != depth ||
        !(index + ".").starts_with(index_prefix + "."))
      continue;
    if (by_indices.size() >= most_rows && !by_indices.contains(task.indices())) continue;
    std::vector<std::string>& row = by_indices[task.indices()];
    if (row.empty()) row = {index.substr(1), browser.describe_items(task)};
    row.resize(heading.size());
    const std::size_t column = first_column[task.step()];
    row[column] = "(" + status_of(task) + ")";
    const std::vector<std::string>& names = columns[task.step()];
    for (std::size_t i = 0; task.status == Status::succeeded && i < names.size(); ++i) {
      const auto found = std::ranges::find(task.artifacts, names[i], &NamedArtifact::name);
      row[column + i] =
          found == task.artifacts.end() ? "" : one_line(browser.preview(found->artifact), 44);
    }
  }
  Table rows{heading};
  for (auto& [indices, row] : by_indices) rows.push_back(std::move(row));
  return rows.size() > 1 ? format_table(rows) : "";
}

void add_facts_of_code(Catalog& catalog, RunId run, Table& facts) {
  if (const auto steps = catalog.steps_from_older_code(run); !steps.empty())
    facts.push_back({"older code", joined(steps) + ": kept by --reuse, or made from what was"});
  const auto kept = catalog.kept_code(run);
  const auto scripts = std::views::keys(kept);
  if (!kept.empty())
    facts.push_back({"sources", list_briefly({scripts.begin(), scripts.end()}, 8)});
}

std::string section(std::string_view title, const Table& rows) {
  if (rows.empty()) return "";
  return fmt::format("\n{}\n{}", title, format_table(rows, "  "));
}

Table parameter_table(Browser& browser, const Plan& plan, const RunInputs& inputs) {
  Table rows;
  for (const Plan::Parameter& parameter : plan.parameters) {
    const auto& [value, paths] = inputs.parameters.at(parameter.name);
    const bool is_input = addressed_type(plan.values[parameter.value].type) && !paths.empty();
    rows.push_back({parameter.name, browser.preview(value), is_input ? "from " + paths[0] : ""});
  }
  return rows;
}

}  // namespace

std::string elapsed(double started, std::optional<double> finished) {
  return format_duration(Seconds(std::max(0.0, finished.value_or(unix_time()) - started)));
}

std::string describe_run(Browser& browser, const RunRecord& run) {
  const RunInputs inputs = browser.catalog().inputs_of(run.id);
  const Plan plan = plan_from_text(inputs.plan);
  const std::vector<TaskRecord> tasks = browser.tasks(run);

  std::string code = fmt::format("{} ({:.12})", run.source, run.code.hex());
  if (!run.git_commit.empty())
    code += fmt::format(", git {:.12}{}", run.git_commit, run.git_dirty ? " with changes" : "");
  Table facts{{"started", fmt::format("{} by {} on {}", format_time(run.started), run.owner.user,
                                      run.owner.host)},
              {"time", elapsed(run.started, run.finished)},
              {"code", code},
              {"seed", std::to_string(run.seed)}};
  const Bill bill = browser.catalog().bill(run);
  if (bill.total)
    facts.push_back({"cost", describe_cost(*bill.total) + " of machine time, estimated"});
  Table machines;
  for (const auto& [machine, cost] : bill.machines)
    machines.push_back({machine.name, machine.machine_type, describe_cost(cost)});
  if (run.resumed_from)
    facts.push_back({"resumes", browser.catalog().run(*run.resumed_from).name()});
  add_facts_of_code(browser.catalog(), run.id, facts);
  if (!run.tags.empty()) facts.push_back({"tags", joined(run.tags)});
  if (!inputs.overrides.empty()) facts.push_back({"with", joined(inputs.overrides, " ")});
  if (!run.error.empty()) facts.push_back({"error", run.error});

  std::string text =
      fmt::format("{} {}\n{}{}{}\n{}", run.name(), name_of(run.status), format_table(facts, "  "),
                  section("Parameters", parameter_table(browser, plan, inputs)),
                  section("Machines", machines), task_table(browser, run, tasks, bill));
  for (ScopeId scope = 0; scope < plan.scopes.size(); ++scope) {
    if (plan.scopes[scope].argument == no_id) continue;
    if (plan.nodes[plan.scopes[scope].block].kind == NodeKind::study) continue;
    if (const std::string table = item_table(browser, plan, scope, tasks, "", most_rows_per_step);
        !table.empty())
      text += "\n" + table;
  }
  if (std::vector<TrialRow> trials = read_trials(browser, run, ""); !trials.empty()) {
    sort_best_first(trials);
    text += fmt::format("\nThe best of {}; for all: {}\n", counted(trials.size(), "trial"),
                        command_to_type("trials " + run.name()));
    trials.resize(std::min<std::size_t>(trials.size(), 5));
    text += as_table(sheet_of(trials));
  }
  for (std::size_t shown = 0; const TaskRecord& task : tasks) {
    if (task.status == Status::failed && shown++ < 5)
      text += "\n" + describe_failure(browser, task);
  }
  if (run.status != Status::succeeded && run.status != Status::running) {
    text += "\nResume it with: " + command_to_type("resume " + run.name()) + "\n";
  }
  return text;
}

std::string describe_foreach(Browser& browser, const RunRecord& run, const std::string& prefix) {
  const Plan plan = browser.plan(run);
  const std::string step = prefix.substr(0, prefix.find('.'));
  if (plan.is_trial(*plan.find_step(step)))
    return as_table(sheet_of(read_trials(browser, run, prefix)));
  const std::vector<ScopeId> scopes = plan.indexed_scopes(*plan.find_step(step));
  const std::string table = scopes.empty()
                                ? ""
                                : item_table(browser, plan, scopes.back(), browser.tasks(run),
                                             prefix.substr(step.size()), SIZE_MAX);
  return table.empty() ? fmt::format("{} has no task in {}\n", step, run.name()) : table;
}

std::string describe_task(Browser& browser, const RunRecord& run, const TaskRecord& task) {
  const Plan plan = browser.plan(run);
  std::string text = fmt::format("{}/{} {}", run.name(), task.name, name_of(task.status));
  if (task.reused()) text += ", reused from " + browser.catalog().run(task.origin.run).name();
  if (task.older_code) text += " (older code)";
  text += task.items.empty() ? "\n" : "\n  item  " + browser.describe_items(task) + "\n";
  if (task.trial) text += "  with  " + describe_point(point_of(task.trial->suggestions)) + "\n";
  const Bill bill = browser.catalog().bill(run);
  if (const std::string cost = cost_of_task(bill, task.location.task); !cost.empty())
    text += "  cost  " + cost + ", estimated\n";

  const auto row = [&](const std::string& name, const Artifact& artifact) {
    const Envelope envelope = browser.outline(artifact);
    return std::vector{name, one_line(envelope.type, 30), envelope.preview};
  };
  Table inputs;
  for (const Artifact& input : task.inputs) {
    const std::string& name = plan.values[plan.find_step(task.step())->inputs[inputs.size()]].name;
    inputs.push_back(row(name.empty() ? "(constant)" : name, input));
  }
  for (const auto& [name, artifact] :
       browser.inherited_by(browser.catalog().run(task.location.run), task.name))
    inputs.push_back(row("self." + name, artifact));
  Table artifacts;
  for (const auto& [name, artifact] : task.artifacts) artifacts.push_back(row(name, artifact));
  if (task.checkpoint) artifacts.push_back(row("checkpoint", *task.checkpoint));

  Table metrics;
  browser.catalog().visit_metrics(task.origin, [&](const Metric& point) {
    if (metrics.empty() || metrics.back()[0] != point.name) metrics.emplace_back();
    metrics.back() = {point.name, fmt::format("{:.6g}", point.value),
                      fmt::format("at step {}", point.step)};
  });
  Table attempts{{"#", "STARTED", "EXECUTOR", "TIME", "MEMORY", "GPUS", "FAILURE"}};
  for (const AttemptRecord& attempt : browser.catalog().attempts(task.origin)) {
    const auto cells = attempt_cells(attempt, task.status == Status::running);
    attempts.push_back({std::to_string(attempt.number), format_time(attempt.started),
                        attempt.job.empty() ? attempt.executor : cells[3], cells[0], cells[1],
                        cells[2], attempt.failure.value_or(Failure{}).cause});
  }
  text += section("Inputs", inputs) + section("Artifacts", artifacts) + section("Metrics", metrics);
  if (task.attempts > 0) text += section("Attempts", attempts);
  return task.status == Status::failed ? text + "\n" + describe_failure(browser, task) : text;
}

std::string describe_artifact(Browser& browser, const Artifact& artifact) {
  const Envelope envelope = browser.artifacts().envelope(artifact);
  Table facts{
      {"type", envelope.type}, {"preview", envelope.preview}, {"digest", artifact.digest().hex()}};
  if (envelope.references.empty()) facts.push_back({"size", format_size(envelope.size)});
  if (const auto formats = export_formats(envelope); !formats.empty())
    facts.push_back({"exports as", joined(formats)});
  return format_table(facts);
}

}  // namespace flowrun::cli
