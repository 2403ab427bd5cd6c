#include <fmt/format.h>
#include <fmt/ranges.h>

#include "console.hpp"
#include "core/tuning/study.hpp"
#include "inspecting/trial_table.hpp"
#include "model/state.hpp"
#include "web/api/topics.hpp"

namespace flowrun::web {
namespace {

constexpr std::size_t branches_per_page = 8;
constexpr std::size_t most_tasks_per_branch = 8;
constexpr std::size_t most_reporting_tasks_per_step = 24;

Document artifact_links(Request& request, const TaskRecord& task) {
  Document links = Document::array();
  for (const auto& [name, artifact] : state::made_by(task))
    links.push_back(request.link(task.name, name, artifact));
  return links;
}

Document task_heading(Request& request, const TaskRecord& task) {
  Document json{{"task", task.name},
                {"address", request.run().name() + "/" + task.name},
                {"step", task.step()},
                {"status", name_of(task.status)},
                {"caught", task.caught && task.status == Status::failed},
                {"older_code", task.older_code},
                {"attempts", task.attempts},
                {"items", items_of(request, task)},
                {"artifacts", artifact_links(request, task)}};
  if (task.reused()) json["origin"] = request.catalog().run(task.origin.run).name();
  if (task.status == Status::running)
    json["progress"] = request.progress().value(task.name, Document());
  if (const auto& costs = request.bill().tasks; costs.contains(task.location.task))
    json["cost"] = costs.at(task.location.task).describe();
  return json;
}

Document attempt_row(const AttemptRecord& attempt) {
  Document json{{"number", attempt.number},
                {"executor", attempt.executor},
                {"machine", attempt.machine},
                {"devices", attempt.devices},
                {"started", cli::json_time(attempt.started)},
                {"peak_memory", attempt.peak_memory}};
  if (attempt.finished) json["seconds"] = *attempt.finished - attempt.started;
  if (attempt.failure) json["error"] = attempt.failure->cause;
  return json;
}

/// The indices of each branch of the scope, in order.
std::vector<Indices> branches_of(const RunIndex& index, ScopeId scope) {
  const Plan& plan = index.plan();
  const std::size_t depth = plan.indexed_scopes(Plan::Node{.scope = scope}).size();
  std::vector<Indices> branches;
  for (const NodeId step : index.steps_in(scope)) {
    for (const RunIndex::Entry& task : index.tasks(step)) {
      if (task.indices.size() >= depth) branches.emplace_back(task.indices).resize(depth);
    }
  }
  std::ranges::sort(branches);
  branches.erase(std::ranges::unique(branches).begin(), branches.end());
  return branches;
}

Document branch_json(Request& request, ScopeId scope, const Indices& branch) {
  const RunIndex& index = request.index();
  Document json{{"branch", fmt::to_string(fmt::join(branch, "."))},
                {"tasks", Document::array()},
                {"curves", Document::array()},
                {"cuts", Document::array()}};
  for (const NodeId step : index.steps_in(scope)) {
    json["cuts"].push_back(step_cut(index, most_tasks_per_branch, step, branch));
    for (const auto& task : index.first_tasks(most_tasks_per_branch, step, branch)) {
      json["tasks"].push_back(task_row(request, task));
      add_curves(request, request.record_of(task), 400, json["curves"]);
    }
  }
  return json;
}

}  // namespace

std::string items_of(Request& request, const TaskRecord& task) try {
  if (task.trial) return cli::describe_point(point_of(task.trial->suggestions));
  return request.browser().describe_items(task);
} catch (const Error&) {
  return "unreadable";
}

Document step_cut(const RunIndex& index, std::size_t most, NodeId step, const Indices& prefix) {
  return {{"step", index.plan().nodes[step].name},
          {"shown", index.first_tasks(most, step, prefix).size()},
          {"total", index.tasks(step, prefix).size()}};
}

Document task_row(Request& request, const RunIndex::Entry& entry) {
  const TaskRecord task = request.record_of(entry);
  Document json = task_heading(request, task);
  if (task.attempts > 0) json["seconds"] = entry.seconds;
  if (const auto last = request.browser().last_attempt(task)) json["last"] = attempt_row(*last);
  return json;
}

Document topics::tasks(Request& request) {
  const RunIndex& index = request.index();
  const std::string step = request.text("step");
  const std::string status = request.text("status");
  std::vector<const RunIndex::Entry*> chosen;
  for (const auto& entry : step.empty() ? index.tasks() : index.tasks(index.step_named(step))) {
    if (status.empty() || name_of(entry.status) == status) chosen.push_back(&entry);
  }
  if (request.text("order") == "slowest")
    std::ranges::stable_sort(chosen, std::greater(), &RunIndex::Entry::seconds);
  Document rows = Document::array();
  for (const auto* entry : request.page_of(chosen, 50)) rows.push_back(task_row(request, *entry));
  return {{"total", chosen.size()}, {"tasks", rows}};
}

Document topics::branches(Request& request) {
  const RunIndex& index = request.index();
  const ScopeId scope = request.number<ScopeId>("scope").value_or(no_id);
  if (scope >= index.plan().scopes.size()) throw UsageError("the run has no such block");
  const std::vector<Indices> all = branches_of(index, scope);
  Document rows = Document::array();
  for (const Indices& branch : request.page_of(all, branches_per_page))
    rows.push_back(branch_json(request, scope, branch));
  return {{"total", all.size()}, {"branches", rows}};
}

Document topics::items(Request& request) {
  const RunIndex& index = request.index();
  Document rows = Document::array();
  Document cuts = Document::array();
  for (const NodeId step : index.steps_in(Plan::root)) {
    const std::size_t before = rows.size();
    for (const auto& entry : index.first_tasks(most_reporting_tasks_per_step, step)) {
      Document row = task_heading(request, request.record_of(entry));
      Document found = Document::array();
      for (const Document& link : row["artifacts"]) {
        if (is_report_item(link)) found.push_back(link);
      }
      if (found.empty()) continue;
      row["artifacts"] = std::move(found);
      rows.push_back(std::move(row));
    }
    if (rows.size() > before) cuts.push_back(step_cut(index, most_reporting_tasks_per_step, step));
  }
  return {{"tasks", rows}, {"cuts", cuts}};
}

Document topics::task(Request& request) {
  const TaskRecord record = request.task();
  const RunIndex& index = request.index();
  const Plan::Node& step = index.plan().nodes[index.step_named(record.step())];
  Document json = task_heading(request, record);
  json["is_live"] = request.run().status == Status::running &&
                    (record.status == Status::pending || record.status == Status::running);
  json["declared"] =
      fmt::format("{}:{}", fs::path(step.place.file).filename().native(), step.place.line);
  json["asked"] = {
      {"cpus", step.options.cpus},       {"memory", step.options.memory},
      {"gpus", step.options.gpus},       {"nodes", step.options.nodes},
      {"retries", step.options.retries}, {"timeout", Seconds(step.options.timeout).count()}};
  json["is_temporary"] = step.options.temporary;
  // The inputs of a Metaflow step are layers of state, and its author knows them only as `self`.
  json["inputs"] =
      state::is_passed_in(index.plan()) ? Document::array() : inputs_json(request, record);
  json["inherited"] = Document::array();
  for (const auto& [name, artifact] : request.browser().inherited_by(request.run(), record.name))
    json["inherited"].push_back(request.link(record.name, name, artifact));
  if (record.checkpoint)
    json["artifacts"].push_back(request.link(record.name, "checkpoint", *record.checkpoint));
  json["history"] = Document::array();
  for (const AttemptRecord& attempt : request.catalog().attempts(record.origin))
    json["history"].push_back(attempt_row(attempt));
  return json;
}

}  // namespace flowrun::web
