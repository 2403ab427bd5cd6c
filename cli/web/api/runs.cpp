#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "inspecting/run_json.hpp"
#include "inspecting/run_selection.hpp"
#include "model/graph.hpp"
#include "model/state.hpp"
#include "store/logs.hpp"
#include "store/schedules.hpp"
#include "web/api/topics.hpp"

namespace flowrun::web {
namespace {

constexpr std::size_t runs_per_page = 50;
constexpr std::size_t most_failures = 5;

/// It takes one run more than a page, which tells whether there is another.
cli::RunSelection selection_of(Request& request) {
  cli::RunSelection selection{
      .filter = {.flow = request.text("flow"),
                 .tags = request.texts("tag"),
                 .limit = runs_per_page + 1,
                 .offset = request.number<std::uint32_t>("offset").value_or(0)},
      .conditions = request.texts("where"),
      .reverse = !request.text("reverse").empty()};
  for (const std::string& name : request.texts("status"))
    selection.filter.statuses.push_back(parse_run_status(name));
  if (const std::string column = request.text("sort"); !column.empty())
    selection.order = cli::RunColumn::parse(column);
  return selection;
}

/// To take what a switch gives is to take it from the arms.
void add_consumed(const Plan& plan, ValueId id, std::set<ValueId>& consumed) {
  const NodeId producer = plan.values[id].producer;
  if (!consumed.insert(id).second || producer == no_id) return;
  const Plan::Node& block = plan.nodes[producer];
  for (std::size_t i = 0; i < block.outputs.size(); ++i) {
    if (block.kind != NodeKind::switch_on || block.outputs[i] != id) continue;
    for (const ScopeId arm : block.bodies)
      add_consumed(plan, plan.scopes[arm].results[i], consumed);
  }
}

/// What no other step took of a task's artifacts. What it only kept counts if its step is a last
/// one, as that of `exec` is, and then even if the task failed.
std::vector<NamedArtifact> results_of(const Plan::Node& step, const TaskRecord& task,
                                      const std::set<ValueId>& consumed) {
  const auto is_consumed = [&](ValueId value) { return consumed.contains(value); };
  const bool is_last = std::ranges::none_of(step.outputs, is_consumed);
  const std::size_t outputs = task.status == Status::succeeded ? step.outputs.size() : 0;
  std::vector<NamedArtifact> results;
  for (std::size_t i = 0; i < task.artifacts.size(); ++i) {
    if (i < outputs ? !is_consumed(step.outputs[i]) : is_last) results.push_back(task.artifacts[i]);
  }
  return results;
}

/// The state that a task has at its end.
std::vector<NamedArtifact> final_state_of(const ArtifactStore& store, const TaskRecord& task) {
  if (task.status != Status::succeeded) return {};
  std::vector<NamedArtifact> last = state::inherited_by(store, task);
  std::ranges::copy(state::made_by(task), std::back_inserter(last));
  return last;
}

/// The results of the steps outside any foreach, but for report items, which have a place of their
/// own. `add` is called for each.
void visit_results(Request& request, const RunRecord& run, const Plan& plan,
                   const std::function<void(const TaskRecord&, const Artifact&, Document)>& add) {
  std::set<ValueId> consumed;
  for (const Plan::Node& node : plan.nodes) {
    for (const ValueId input : node.inputs) add_consumed(plan, input, consumed);
  }
  for (const Plan::Node& step : plan.nodes) {
    const bool passes_state = state::is_passed_by(plan, step);
    if (!step.is_step() || !plan.indexed_scopes(step).empty() ||
        (passes_state && &step != &plan.nodes.back()))
      continue;
    const auto task = request.catalog().find_task(run, step.name);
    if (!task) continue;
    for (const auto& [name, artifact] : passes_state ? final_state_of(request.store(), *task)
                                                     : results_of(step, *task, consumed)) {
      Document link = request.link(run, step.name, name, artifact);
      if (!is_report_item(link)) add(*task, artifact, std::move(link));
    }
  }
}

/// With `with_origins`, a result that was only picked says which task made it.
Document run_heading(Request& request, const RunRecord& run, bool with_origins) {
  const RunInputs inputs = request.catalog().inputs_of(run.id);
  Document json = cli::run_json(run);
  json["address"] = run.name();
  json["overrides"] = inputs.overrides;
  for (const char* list : {"parameters", "results", "resumed_by"}) json[list] = Document::array();
  for (const auto& [name, value] : inputs.parameter_values())
    json["parameters"].push_back(request.link(run, "parameters", name, value));
  visit_results(request, run, plan_from_text(inputs.plan),
                [&](const TaskRecord& task, const Artifact& artifact, Document link) {
                  const auto original =
                      with_origins ? original_of(request, task, artifact) : std::nullopt;
                  if (original) link["original"] = *original;
                  json["results"].push_back(std::move(link));
                });
  if (run.status == Status::succeeded) return json;
  for (const RunBrief& later : request.catalog().briefs({.resumed_from = run.id}))
    json["resumed_by"].push_back({{"run", later.name}, {"status", name_of(later.status)}});
  return json;
}

Document step_json(const RunIndex& index, NodeId id) {
  const Plan::Node& step = index.plan().nodes[id];
  std::map<std::string_view, std::size_t> counts;
  std::size_t reused = 0;
  double seconds = 0;
  double longest = 0;
  for (const RunIndex::Entry& task : index.tasks(id)) {
    ++counts[name_of(task.status)];
    reused += task.reused ? 1 : 0;
    if (task.reused) continue;
    seconds += task.seconds;
    longest = std::max(longest, task.seconds);
  }
  return {{"name", step.name},
          {"is_single", index.plan().indexed_scopes(step).empty()},
          {"is_trial", index.plan().is_trial(step)},
          {"gpus", step.options.gpus},
          {"total", index.tasks(id).size()},
          {"counts", counts},
          {"reused", reused},
          {"seconds", seconds},
          {"longest", longest}};
}

Document failures_json(Request& request) {
  const auto has_failed = [](const RunIndex::Entry& task) { return task.status == Status::failed; };
  Document failures = Document::array();
  for (const RunIndex::Entry& entry :
       request.index().tasks() | std::views::filter(has_failed) | std::views::take(most_failures)) {
    Document& failure = failures.emplace_back(task_row(request, entry));
    const TaskRecord task = request.record_of(entry);
    const auto log = log_in_store(request, task, task.attempts);
    failure["last_lines"] = log ? last_lines(*log, 10) : std::vector<std::string>();
  }
  return failures;
}

/// Unlike any step's name.
Document frame_id(ScopeId scope) {
  return scope == Plan::root ? Document() : Document(fmt::format("/{}", scope));
}

}  // namespace

Document topics::runs(Request& request) {
  cli::Browser& browser = request.browser();
  Document json{{"store", browser.store().root().native()},
                {"flows", Document::array()},
                {"runs", Document::array()},
                {"has_more", false}};
  if (!browser.store().exists()) return json;
  json["flows"] = request.catalog().flows();
  const std::vector<RunRecord> found = cli::select_runs(browser, selection_of(request));
  for (const RunRecord& each : found | std::views::take(runs_per_page))
    json["runs"].push_back(run_heading(request, each, false));
  json["has_more"] = found.size() > runs_per_page;
  return json;
}

Document topics::run(Request& request) {
  const RunRecord& record = request.run();
  const RunIndex& index = request.index();
  Document json = run_heading(request, record, true);
  json["resumed_from"] = record.resumed_from
                             ? Document(request.catalog().run(*record.resumed_from).name())
                             : Document();
  json["schedule"] = or_null(Schedules(request.catalog().path()).starter_of(record.id));
  json["progress"] = request.progress();
  if (const auto cost = request.bill().total) json["cost"] = cost->describe();
  json["machines"] = Document::array();
  for (const auto& [machine, cost] : request.bill().machines) {
    json["machines"].push_back({{"name", machine.name},
                                {"type", machine.machine_type},
                                {"seconds", cost.seconds},
                                {"cost", cost.describe()}});
  }
  json["older_code"] = request.catalog().steps_from_older_code(record.id);
  json["graph"] = graph_json(index.plan());
  json["steps"] = Document::array();
  for (const NodeId step : index.steps_in(Plan::root))
    json["steps"].push_back(step_json(index, step));
  json["failures"] = failures_json(request);
  return json;
}

Document graph_json(const Plan& plan) {
  Document nodes = Document::array();
  Document frames = Document::array();
  Document edges = Document::array();
  for (const Plan::Node& node : plan.nodes) {
    if (node.is_step()) nodes.push_back({{"id", node.name}, {"frame", frame_id(node.scope)}});
    for (const ScopeId body : node.bodies) {
      if (plan.scopes[body].nodes.empty()) continue;
      frames.push_back({{"id", frame_id(body)},
                        {"frame", frame_id(node.scope)},
                        {"scope", body},
                        {"kind", name_of(node.kind)},
                        {"title", title_of(plan, node, plan.scopes[body])}});
    }
  }
  for (const auto& [ends, names] : arrows_of(plan)) {
    edges.push_back(
        {{"from", plan.nodes[ends.first].name},
         {"to", plan.nodes[ends.second].name},
         {"label", state::is_passed_in(plan) ? "self" : fmt::to_string(fmt::join(names, ", "))}});
  }
  return {{"nodes", nodes}, {"frames", frames}, {"edges", edges}};
}

}  // namespace flowrun::web
