#include "run/reuse.hpp"

#include "run/attempts.hpp"

namespace flowrun {

Reuse::Reuse(const Job& job, Catalog& catalog, const ArtifactStore& store)
    : job_(&job),
      catalog_(&catalog),
      keys_(job.plan, job.run.seed),
      losses_(store, LossCheck::Depth::nearby) {
  for (std::optional<RunId> id = job.run.resumed_from; id;) {
    const RunRecord earlier = catalog.run(*id);
    remember(earlier);
    id = earlier.resumed_from;
  }
}

// Runs come newest first, and the newest word on a key stands.
void Reuse::remember(const RunRecord& run) {
  const bool is_removed = !catalog_->find_run(run.flow, run.number);
  for (TaskRecord& task : is_removed ? std::vector<TaskRecord>() : catalog_->tasks(run)) {
    if (!task.key || task.status == Status::skipped || voided_.contains(task.step())) continue;
    const Digest key = *task.key;
    // A study that got by with a failed trial does not run it again when it is extended.
    const bool is_final = task.status == Status::succeeded || task.status == Status::pruned ||
                          (task.trial && task.status == Status::failed &&
                           run.status == Status::succeeded && task.code == job_->run.code);
    const bool has_begun =
        task.checkpoint || task.attempts > 0 || (task.trial && !task.trial->suggestions.empty());
    if (is_final) {
      results_.try_emplace(key, std::move(task));
    } else if (has_begun && !results_.contains(key)) {
      // A run that never started it has only a copy of what it had.
      const auto [known, is_new] = unfinished_.try_emplace(key, task);
      if (!is_new && known->second.attempts == 0) known->second = std::move(task);
    }
  }
  voided_.merge(catalog_->inputs_of(run.id).forced_steps);
}

std::optional<TaskRecord> Reuse::find_result(const Plan::Node& step, const Digest& key) {
  if (const auto found = results_.find(key); found != results_.end()) return found->second;
  if (!step.options.cache || voided_.contains(step.name)) return std::nullopt;
  return catalog_->find_result(key, job_->run.code);
}

void Reuse::drop_lost_result(Decision& decision) {
  for (const NamedArtifact& named : decision.result->artifacts) {
    if (auto loss = losses_.loss_in(named.artifact); !decision.loss)
      decision.loss = std::move(loss);
  }
  if (!decision.loss) return;
  decision.objection = "its stored result is damaged or missing";
  if (decision.result->trial) {  // It is tried again with the same values.
    decision.unfinished = decision.result;
    decision.unfinished->checkpoint.reset();
  }
  decision.result.reset();
}

Reuse::Decision Reuse::decide(const Dataflow::Ready& task) {
  const Plan::Node& step = job_->plan.nodes[task.step];
  const auto is_trusted = [&](const TaskRecord& earlier) {
    return !job_->strict || earlier.code == job_->run.code;
  };
  const bool had_outage = losses_.outage().has_value();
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
  if (decision.result) drop_lost_result(decision);

  const auto unfinished = unfinished_.find(decision.key);
  if (!decision.result && !decision.ancestry.forced && unfinished != unfinished_.end() &&
      is_trusted(unfinished->second)) {
    decision.unfinished = unfinished->second;
    if (std::optional<Artifact>& checkpoint = decision.unfinished->checkpoint) {
      decision.loss = losses_.loss_in(*checkpoint);
      if (decision.loss) checkpoint.reset();
    }
    const std::vector<AttemptRecord> attempts = catalog_->attempts(unfinished->second.origin);
    if (!attempts.empty() && attempts.back().may_be_running() &&
        attempts.back().executor == step.options.executor)
      decision.job = attempts.back();
  }
  if (const auto& outage = losses_.outage(); outage && !had_outage)
    decision.warning = "results that are out of reach are reused unchecked: " + *outage;
  decision.ancestry.absorb(
      {.newest_run = decision.result ? decision.result->origin.run : job_->run.id});
  return decision;
}

void take_over(const Plan& plan, const Plan::Node& step, const TaskRecord& earlier,
               TaskRecord& task) {
  task.origin = earlier.origin;
  task.code = earlier.code;
  task.attempts = earlier.attempts;
  const std::vector<Artifact> outputs =
      earlier.status == Status::succeeded ? outputs_of(step, earlier) : std::vector<Artifact>();
  task.artifacts =
      name_artifacts(plan, step, outputs, std::span(earlier.artifacts).subspan(outputs.size()));
}

std::vector<Artifact> outputs_of(const Plan::Node& step, const TaskRecord& task) {
  std::vector<Artifact> outputs(step.outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i] = task.artifacts.at(i).artifact;
  return outputs;
}

}  // namespace flowrun
