#include "store/run_needs.hpp"

#include <unordered_set>

namespace flowrun {
namespace {

class NeedsCollector {
 public:
  NeedsCollector(const RunRecord& run, const std::string& plan)
      : is_running_(run.status == Status::running),
        plan_(plan_from_text(plan)),
        temporaries_(plan_) {}

  void add(std::string address, const Artifact& artifact, ValueId value = no_id,
           bool is_unsettled = false) {
    if (artifact.inline_envelope()) return;
    named_.insert(artifact.digest());
    const Temporaries::Result* temporary = temporaries_.in(value);
    needs.push_back({std::move(address), artifact,
                     temporary ? std::optional(*temporary) : std::nullopt,
                     is_running_ && (temporary || is_unsettled)});
  }

  void add_made_by(const TaskRecord& task) {
    const bool is_done = task.status == Status::succeeded;
    const std::vector<ValueId> outputs = is_done ? step_of(task).outputs : std::vector<ValueId>();
    for (std::size_t i = 0; const auto& [name, artifact] : task.artifacts)
      add(task.name + "/" + name, artifact, value_at(outputs, i++), !is_done);
    if (task.checkpoint) add(task.name + "/checkpoint", *task.checkpoint, no_id, true);
  }

  void add_taken_by(const TaskRecord& task) {
    const auto add_each = [&](const std::vector<Artifact>& taken, const std::vector<ValueId>& as) {
      for (std::size_t i = 0; i < taken.size(); ++i) {
        if (!named_.contains(taken[i].digest()))
          add(task.name + " (an input)", taken[i], value_at(as, i));
      }
    };
    std::vector<ValueId> arguments = plan_.indexed_scopes(step_of(task));
    for (ValueId& each : arguments) each = plan_.scopes[each].argument;
    add_each(task.items, arguments);
    add_each(task.inputs, step_of(task).inputs);
  }

  std::vector<RunNeeds::Need> needs;

 private:
  static ValueId value_at(const std::vector<ValueId>& values, std::size_t index) {
    return index < values.size() ? values[index] : no_id;
  }

  const Plan::Node& step_of(const TaskRecord& task) const {
    static const Plan::Node unknown;
    const Plan::Node* step = plan_.find_step(task.step());
    return step ? *step : unknown;
  }

  bool is_running_;
  Plan plan_;
  Temporaries temporaries_;
  std::unordered_set<Digest> named_;
};

}  // namespace

std::set<Digest> RunNeeds::Need::blobs(
    const ArtifactStore& store, bool with_bulk,
    const std::function<void(const Digest&)>& before_reading) const {
  if (!temporary) return blobs_of(store, {&artifact, 1}, before_reading);
  TemporaryBlobs parts(store, artifact, temporary->is_unfolded, before_reading);
  for (const Digest& digest : parts.bulk) {
    if (with_bulk && store.blobs().contains(digest)) parts.outline.insert(digest);
  }
  return std::move(parts.outline);
}

bool RunNeeds::Need::was_dropped(const ArtifactStore& store) const try {
  return temporary &&
         !TemporaryBlobs(store, artifact, temporary->is_unfolded).is_whole(store.blobs());
} catch (const LostBlob&) {  // An outline is never dropped.
  return false;
}

RunNeeds RunNeeds::of(Catalog& catalog, const RunRecord& run) {
  RunNeeds needs{.programs = {run.code}};
  const RunInputs inputs = catalog.inputs_of(run.id);
  NeedsCollector collector(run, inputs.plan);
  for (const auto& [name, parameter] : inputs.parameters)
    collector.add("parameters/" + name, parameter.value);
  for (const Code& code : catalog.codes_of(run.id)) {
    for (const auto& [name, file] : code.kept) collector.add("code/" + name, file);
  }
  const std::vector<TaskRecord> tasks = catalog.tasks(run);
  for (const TaskRecord& task : tasks) {
    collector.add_made_by(task);
    needs.programs.insert(task.code);
    if (task.reused()) needs.origins.push_back(task.origin);
  }
  for (const TaskRecord& task : tasks) collector.add_taken_by(task);
  needs.artifacts = std::move(collector.needs);
  return needs;
}

}  // namespace flowrun
