#include "inspecting/run_json.hpp"

#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>

#include "console.hpp"
#include "store/catalog.hpp"

namespace flowrun::cli {
namespace {

Document attempt_json(const std::optional<AttemptRecord>& attempt) {
  const AttemptRecord shown = attempt.value_or(AttemptRecord{});
  return {{"executor", or_null(shown.executor)},
          {"machine", or_null(shown.machine)},
          {"devices", shown.devices},
          {"started", attempt ? json_time(shown.started) : Document()},
          {"finished", json_time(shown.finished)},
          {"peak_memory", shown.finished ? Document(shown.peak_memory) : Document()},
          {"error", or_null(shown.failure.value_or(Failure{}).cause)}};
}

Document cost_json(const std::optional<Cost>& cost) {
  if (!cost) return {};
  return {{"machine_seconds", cost->seconds},
          {"dollars", cost->is_complete ? Document(cost->dollars) : Document()}};
}

Document task_cost_json(const Bill& bill, TaskId task) {
  return bill.tasks.contains(task) ? cost_json(bill.tasks.at(task)) : Document();
}

Document envelope_json(const Envelope& envelope, const Artifact& artifact) {
  return {{"type", envelope.type},
          {"preview", envelope.preview},
          {"digest", artifact.digest().hex()},
          {"bytes", envelope.size}};
}

Document parameter_json(Browser& browser, const Artifact& value) try {
  return as_json(browser.artifacts(), value);
} catch (const Error& error) {
  Document json = envelope_json(browser.outline_of_unreadable(value, error), value);
  json["error"] = error.what();
  return json;
}

Document artifacts_json(Browser& browser, const std::vector<Artifact>& artifacts) {
  Document list = Document::array();
  for (const Artifact& artifact : artifacts) list.push_back(artifact_json(browser, artifact));
  return list;
}

}  // namespace

Document run_json(const RunRecord& run) {
  return {{"run", run.name()},
          {"flow", run.flow},
          {"status", name_of(run.status)},
          {"error", or_null(run.error)},
          {"started", json_time(run.started)},
          {"finished", json_time(run.finished)},
          {"seed", run.seed},
          {"tags", run.tags},
          {"user", run.owner.user},
          {"host", run.owner.host},
          {"process", run.owner.process},
          {"folder", run.folder},
          {"source", run.source},
          {"code", run.code.hex()},
          {"git_commit", or_null(run.git_commit)},
          {"git_dirty", run.git_dirty}};
}

Document run_with_tasks_json(Browser& browser, const RunRecord& run) {
  const RunInputs inputs = browser.catalog().inputs_of(run.id);
  Document json = run_json(run);
  json["resumed_from"] =
      run.resumed_from ? Document(browser.catalog().run(*run.resumed_from).name()) : Document();
  json["overrides"] = inputs.overrides;
  json["environments"] = plan_from_text(inputs.plan).environments;
  json["parameters"] = Document::object();
  for (const auto& [name, value] : inputs.parameter_values())
    json["parameters"][name] = parameter_json(browser, value);
  const Bill bill = browser.catalog().bill(run);
  json["cost"] = cost_json(bill.total);
  json["machines"] = Document::array();
  for (const auto& [machine, cost] : bill.machines) {
    json["machines"].push_back(
        {{"machine", machine.name}, {"type", machine.machine_type}, {"cost", cost_json(cost)}});
  }
  json["older_code"] = browser.catalog().steps_from_older_code(run.id);
  json["tasks"] = Document::array();
  for (const TaskRecord& task : browser.tasks(run)) {
    json["tasks"].emplace_back(task_json(browser, task))["cost"] =
        task_cost_json(bill, task.location.task);
  }
  return json;
}

Document task_json(Browser& browser, const TaskRecord& task) {
  Document json = attempt_json(browser.last_attempt(task));
  json.update({{"task", task.name},
               {"id", task.location.task},
               {"step", task.step()},
               {"status", name_of(task.status)},
               {"reused", task.reused()},
               {"origin", task.reused() ? Document(browser.catalog().run(task.origin.run).name())
                                        : Document()},
               {"origin_id", task.reused() ? Document(task.origin.task) : Document()},
               {"code", task.code.hex()},
               {"fingerprint", task.fingerprint ? Document(task.fingerprint->hex()) : Document()},
               {"older_code", task.older_code},
               {"caught", task.caught && task.status == Status::failed},
               {"attempts", task.attempts},
               {"items", artifacts_json(browser, task.items)},
               {"artifacts", Document::object()}});
  for (const auto& [name, artifact] : task.artifacts)
    json["artifacts"][name] = artifact_json(browser, artifact);
  return json;
}

void print_task_details_json(Browser& browser, const TaskRecord& task) {
  Document json = task_json(browser, task);
  const RunRecord run = browser.catalog().run(task.location.run);
  json["cost"] = task_cost_json(browser.catalog().bill(run), task.location.task);
  json["inherited"] = Document::object();
  for (const auto& [name, artifact] : browser.inherited_by(run, task.name))
    json["inherited"][name] = artifact_json(browser, artifact);
  json["inputs"] = artifacts_json(browser, task.inputs);
  json["checkpoint"] = task.checkpoint ? artifact_json(browser, *task.checkpoint) : Document();
  json["history"] = Document::array();
  for (const AttemptRecord& attempt : browser.catalog().attempts(task.origin))
    json["history"].push_back(attempt_json(attempt));

  // The metrics come last, a piece at a time, since there may be millions of points.
  std::string text = json_text(json, 2);
  text.replace(text.size() - 2, 2, ",\n  \"metrics\": {");
  std::optional<std::string> series;
  browser.catalog().visit_metrics(task.origin, [&](const Metric& point) {
    if (series == point.name) {
      text += ',';
    } else {
      text += fmt::format("{}\n    {}: [", series ? "\n    ]," : "", json_text(point.name));
      series = point.name;
    }
    text += fmt::format(R"({}{{"step": {}, "time": {}, "value": {}}})", "\n      ", point.step,
                        json_text(json_time(point.time)),
                        json_text(as_json(browser.artifacts(), Document(point.value))));
    if (text.size() > (1U << 16)) print(std::exchange(text, {}));
  });
  print(text + (series ? "\n    ]\n  }\n}\n" : "}\n}\n"));
}

Document artifact_json(Browser& browser, const Artifact& artifact) {
  return envelope_json(browser.outline(artifact), artifact);
}

}  // namespace flowrun::cli
