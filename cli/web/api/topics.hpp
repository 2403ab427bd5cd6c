#pragma once

#include "web/api/request.hpp"

// Each comment names what the query may hold. All but `runs` and `schedules` take an `address`.

namespace flowrun::web {

namespace topics {

/// A page of runs with their results: `flow`, `status`, `tag`, `where`, `sort`, `reverse`,
/// `offset`.
Document runs(Request& request);
/// A run with its graph, results and first failures.
Document run(Request& request);
/// A page of a run's tasks: `step`, `status`, `order` ("slowest"), `offset`, `limit`.
Document tasks(Request& request);
/// A page of the branches of a foreach or loop, each with its tasks and curves: `scope`, `offset`.
Document branches(Request& request);
/// The report items of the first tasks of each step.
Document items(Request& request);
/// A run's attempts in rows: `from` and `to`, in seconds since its start.
Document timeline(Request& request);
/// The trials of the study at a `step`.
Document study(Request& request);
/// The metrics of one task, or of the first tasks of each step of a run.
Document curves(Request& request);
/// A task with its attempts, inputs and outputs.
Document task(Request& request);
/// A window on a task's log, by default the last: `attempt`, `rank`, and `from`, `until` or `hit`.
Document log(Request& request);
/// The `hit`, which is where the next line with some text starts: `attempt`, `rank`, `find`,
/// `after`.
Document search(Request& request);
/// An artifact in the view that suits its type. `Request::artifact` explains the query.
Document artifact(Request& request);
/// What an artifact was made from, one step back.
Document lineage(Request& request);
/// The files that are kept with a run, and how its code differs from that of the run `against`.
Document code(Request& request);
/// The store's schedules with their latest ticks.
Document schedules(Request& request);

}  // namespace topics

/// The same query as for an artifact, and a `format` among its `download_formats`.
Download download_of(Request& request);
std::vector<std::string> download_formats(const Envelope& envelope);

/// The steps as nodes, the blocks as frames around them, and the artifacts as edges.
Document graph_json(const Plan& plan);
/// A task as a table shows it.
Document task_row(Request& request, const RunIndex::Entry& entry);
/// What tells a task from its siblings: its foreach items, or a trial's hyperparameters.
std::string items_of(Request& request, const TaskRecord& task);
/// Adds an entry to `curves` for each of the task's metrics, thinned to about `most_points`.
void add_curves(Request& request, const TaskRecord& task, std::size_t most_points,
                Document& curves);
/// Nothing if the attempt printed nothing, or if its log is a link that leads out of the store.
std::optional<fs::path> log_in_store(Request& request, const TaskRecord& task, int attempt);
inline bool is_report_item(const Document& link) {
  return link.at("type").get<std::string>().starts_with("report-");
}
/// Says how many of a step's tasks `RunIndex::first_tasks` gives, and how many there are.
Document step_cut(const RunIndex& index, std::size_t most, NodeId step, const Indices& prefix = {});
/// The artifact that a task only picked from its inputs, as a join picks a model. A number or a
/// short text does not count, since they may be equal by chance.
std::optional<Document> original_of(Request& request, const TaskRecord& task,
                                    const Artifact& result);
/// Each input with the parameters and artifacts that it came from.
Document inputs_json(Request& request, const TaskRecord& task);

/// The start of a value, however large it is. Each node is one of
///
///     {"text", "kind"}          a number, string, bool or null, as it is to be shown
///     {"children", "length"}    a list's first [key, node] pairs; an object's with "is_object"
///     {"part", "type", ...}     an artifact of its own, at that JSON pointer
Document value_tree(Request& request, const Document& value);

/// The artifact that is a field of a struct. Throws if there is none.
Artifact field_artifact(const Document& fields, const std::string& name);

}  // namespace flowrun::web
