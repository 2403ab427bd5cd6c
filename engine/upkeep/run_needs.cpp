#include "upkeep/run_needs.hpp"

#include <unordered_set>

namespace flowrun::upkeep {

RunNeeds RunNeeds::of(Catalog& catalog, const RunRecord& run) {
  RunNeeds needs{.programs = {run.code}};
  std::unordered_set<Digest> named;
  const auto add = [&](const std::string& owner, std::string_view name, const Artifact& artifact) {
    if (artifact.inline_envelope()) return;
    named.insert(artifact.digest());
    needs.artifacts.push_back({owner + std::string(name), artifact});
  };

  for (const auto& [name, parameter] : catalog.inputs_of(run.id).parameters)
    add("parameters/", name, parameter.value);
  for (const Code& code : catalog.codes_of(run.id)) {
    for (const auto& [name, file] : code.kept) add("code/", name, file);
  }
  const std::vector<TaskRecord> tasks = catalog.tasks(run);
  for (const TaskRecord& task : tasks) {
    for (const auto& [name, artifact] : task.artifacts) add(task.name + "/", name, artifact);
    if (task.checkpoint) add(task.name, "/checkpoint", *task.checkpoint);
    needs.programs.insert(task.code);
    if (task.reused()) needs.origins.push_back(task.origin);
  }
  for (const TaskRecord& task : tasks) {
    for (const auto* taken : {&task.items, &task.inputs}) {
      for (const Artifact& input : *taken) {
        if (!named.contains(input.digest())) add(task.name, " (an input)", input);
      }
    }
  }
  return needs;
}

}  // namespace flowrun::upkeep
