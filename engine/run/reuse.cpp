#include "run/reuse.hpp"

namespace flowrun {

Reuse::Reuse(const Job& job, Catalog& catalog)
    : job_(&job), catalog_(&catalog), keys_(job.plan, job.run.seed) {
  for (std::optional<RunId> id = job.run.resumed_from; id;) {
    const RunRecord earlier = catalog.run(*id);
    remember(earlier);
    id = earlier.resumed_from;
  }
}

// Runs come newest first, and the newest word on a key stands.
void Reuse::remember(const RunRecord& run) {
  for (TaskRecord& task : catalog_->tasks(run)) {
    if (!task.key || voided_.contains(task.step())) continue;
    const Digest key = *task.key;
    if (task.status == Status::succeeded) {
      results_.try_emplace(key, std::move(task));
    } else if (task.checkpoint && !results_.contains(key)) {
      checkpoints_.try_emplace(key, std::move(task));
    }
  }
  voided_.merge(catalog_->inputs_of(run.id).forced_steps);
}

std::optional<TaskRecord> Reuse::find_result(const Plan::Node& step, const Digest& key) {
  if (const auto found = results_.find(key); found != results_.end()) return found->second;
  if (!step.options.cache || voided_.contains(step.name)) return std::nullopt;
  return catalog_->find_result(key, job_->run.code);
}

Reuse::Decision Reuse::decide(const Dataflow::Ready& task) {
  const Plan::Node& step = job_->plan.nodes[task.step];
  const auto is_trusted = [&](const TaskRecord& earlier) {
    return !job_->strict || earlier.code == job_->run.code;
  };
  Decision decision{.key = keys_.assign(task), .ancestry = task.ancestry};
  decision.ancestry.forced |= job_->from.contains(step.name);

  if (decision.ancestry.forced) {
    decision.objection =
        task.ancestry.forced ? "it follows a step that --from names" : "--from names it";
  } else if (auto earlier = find_result(step, decision.key); earlier && !is_trusted(*earlier)) {
    decision.objection = "its result is from other code, and --strict is set";
  } else if (earlier && step.outputs.empty() && earlier->origin.run < task.ancestry.newest_run) {
    decision.objection = "it has no results, and a step before it ran again";
  } else {
    decision.result = std::move(earlier);
  }

  const auto unfinished = checkpoints_.find(decision.key);
  if (!decision.result && !decision.ancestry.forced && unfinished != checkpoints_.end() &&
      is_trusted(unfinished->second)) {
    decision.unfinished = unfinished->second;
  }
  decision.ancestry.absorb(
      {.newest_run = decision.result ? decision.result->origin.run : job_->run.id});
  return decision;
}

std::vector<Artifact> outputs_of(const Plan::Node& step, const TaskRecord& task) {
  std::vector<Artifact> outputs(step.outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i] = task.artifacts.at(i).artifact;
  return outputs;
}

}  // namespace flowrun
