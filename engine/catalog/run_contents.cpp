#include "catalog/run_contents.hpp"

#include <algorithm>

#include <flowrun/support/error.hpp>

namespace flowrun {
namespace {

void add_artifacts_of(const TaskRecord& task, std::vector<Artifact>& all) {
  all.insert(all.end(), task.items.begin(), task.items.end());
  all.insert(all.end(), task.inputs.begin(), task.inputs.end());
  for (const NamedArtifact& named : task.artifacts) all.push_back(named.artifact);
  if (task.checkpoint) all.push_back(*task.checkpoint);
}

}  // namespace

RunContents contents_of(Catalog& catalog, RunId id) {
  RunContents contents;
  for (std::set<RunId> unread{id}; !unread.empty();) {
    const RunId next = unread.extract(unread.begin()).value();
    const RunRecord& run = contents.runs.emplace_back(catalog.run(next));
    const auto need = [&](RunId other) {
      if (std::ranges::count(contents.runs, other, &RunRecord::id) == 0) unread.insert(other);
    };

    if (run.resumed_from >= run.id) throw Error(run.name() + " resumes a later run");
    if (run.resumed_from) need(*run.resumed_from);
    if (!catalog.find_run(run.flow, run.number)) continue;  // It is removed.
    contents.programs.insert(run.code);
    for (const auto& [name, value] : catalog.inputs_of(run.id).parameter_values())
      contents.artifacts.push_back(value);
    for (const Code& code : catalog.codes_of(run.id)) {
      for (const auto& [name, file] : code.kept) contents.artifacts.push_back(file);
    }
    for (const TaskRecord& task : catalog.tasks(run)) {
      need(task.origin.run);
      add_artifacts_of(task, contents.artifacts);
    }
  }
  std::ranges::sort(contents.runs, {}, &RunRecord::id);
  return contents;
}

}  // namespace flowrun
