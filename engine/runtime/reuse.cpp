#include "runtime/reuse.hpp"

#include "model/state.hpp"
#include "runtime/run_spec.hpp"

namespace flowrun {

Reuse::Reuse(const RunSpec& spec, Catalog& catalog, ArtifactStore& store, RunCode& code)
    : spec_(&spec),
      catalog_(&catalog),
      store_(&store),
      code_(&code),
      files_(spec.run, store),
      keys_(spec.plan, spec.run.seed),
      losses_(store, LossCheck::Depth::nearby) {
  for (std::optional<RunId> id = spec.run.resumed_from; id;) {
    const RunRecord earlier = catalog.run(*id);
    id = earlier.resumed_from;
    for (const std::string& step : catalog.forced_steps_of(earlier.id))
      forced_in_.emplace(step, earlier.id);
    if (!catalog.find_run(earlier.flow, earlier.number)) continue;
    if (earlier.status == Status::succeeded) succeeded_.insert(earlier.id);
    for (TaskRecord& task : newest_ ? catalog.unfinished_tasks(earlier) : catalog.tasks(earlier)) {
      if (task.key && task.status != Status::skipped) known_[*task.key].push_back(std::move(task));
    }
    if (newest_) older_.push_back(earlier.id);
    newest_ = newest_.value_or(earlier.id);
  }
}

// A study that got by with a failed trial does not run it again when it is extended.
bool Reuse::is_final(const TaskRecord& task) const {
  return task.status == Status::succeeded || task.status == Status::pruned ||
         (task.trial && task.status == Status::failed && succeeded_.contains(task.location.run));
}

bool Reuse::is_void(const Plan::Node& step, const TaskRecord& task) const {
  return forced_in_.contains(step.name) && task.location.run < forced_in_.at(step.name);
}

// For each key and version of the code, the newest run's record counts.
std::vector<Reuse::Past> Reuse::pasts_with(const Digest& key, const Plan::Node& step,
                                           const Digest& fingerprint, const Fits& fits) {
  auto found = known_.extract(key);
  std::vector<TaskRecord> tasks = found ? std::move(found.mapped()) : std::vector<TaskRecord>();
  std::erase_if(tasks, std::not_fn(fits));
  const bool has_result = !tasks.empty() && tasks[0].location.run == newest_ &&
                          is_final(tasks[0]) && !objection_to(tasks[0], fingerprint);
  if (!has_result && !older_.empty()) {
    std::ranges::copy_if(catalog_->results_in(older_, key), std::back_inserter(tasks), fits);
    std::ranges::sort(tasks, {}, [](const TaskRecord& task) { return -task.location.run; });
  }

  std::vector<Past> pasts;
  for (TaskRecord& task : tasks) {
    const bool has_begun =
        task.checkpoint || task.attempts > 0 || (task.trial && !task.trial->suggestions.empty());
    if (is_void(step, task) || (!is_final(task) && !has_begun)) continue;
    const auto same = std::ranges::find_if(pasts, [&](const Past& past) {
      return past.task().fingerprint == task.fingerprint &&
             past.task().older_code == task.older_code &&
             FilesRead::list_of(past.task()) == FilesRead::list_of(task);
    });
    auto& [result, unfinished] = same == pasts.end() ? pasts.emplace_back() : *same;
    if (result) continue;
    if (is_final(task)) {
      result = std::move(task);
    } else if (!unfinished || unfinished->attempts == 0) {
      unfinished = std::move(task);  // A run that never started the task has only an older copy.
    }
  }
  return pasts;
}

std::vector<Reuse::Past> Reuse::pasts_of(const Plan::Node& step, const TaskKeys::Keys& keys,
                                         const Digest& fingerprint, const Fits& fits) {
  std::vector<Past> pasts = pasts_with(keys.key, step, fingerprint, fits);
  const bool has_result =
      !pasts.empty() && pasts[0].result && !objection_to(pasts[0].task(), fingerprint);
  if (has_result) return pasts;
  for (Past& past :
       keys.laneless ? pasts_with(*keys.laneless, step, fingerprint, fits) : std::vector<Past>()) {
    if (!past.task().fingerprint || past.task().older_code) pasts.push_back(std::move(past));
  }
  if (step.options.cache && !forced_in_.contains(step.name)) {
    for (TaskRecord& cached : catalog_->find_results(keys.key)) {
      if (fits(cached)) pasts.push_back({std::move(cached)});
    }
  }
  return pasts;
}

bool Reuse::holds_work(const Past& past) {
  return past.result || past.unfinished->checkpoint || running_job_of(*past.unfinished);
}

std::optional<AttemptRecord> Reuse::running_job_of(const TaskRecord& task) {
  const std::vector<AttemptRecord> attempts = catalog_->attempts(task.origin);
  if (attempts.empty() || !attempts.back().may_be_running()) return std::nullopt;
  return attempts.back();
}

std::optional<std::string> Reuse::change_since(const TaskRecord& earlier,
                                               const Digest& fingerprint) {
  if (auto change = code_->change(earlier.fingerprint, fingerprint)) return change;
  return files_.change_since(earlier);
}

std::optional<std::string> Reuse::objection_to(const TaskRecord& earlier,
                                               const Digest& fingerprint) {
  if (auto change = change_since(earlier, fingerprint)) return change;
  if (spec_->strict && earlier.older_code) return "it is from older code, and --strict is set";
  return std::nullopt;
}

// The best is a result of today's code, then its unfinished work, and then what `--reuse` accepts.
Reuse::Past* Reuse::choose(const Plan::Node& step, std::vector<Past>& pasts, Decision& decision) {
  Past* current = nullptr;
  Past* older = nullptr;
  for (Past& past : pasts) {
    if (objection_to(past.task(), decision.fingerprint)) {
      if (!older && holds_work(past)) older = &past;
    } else if (past.result) {
      return &past;
    } else if (!current) {
      current = &past;
    }
  }
  if (pasts.empty() || (current && holds_work(*current))) return current;
  if (older && spec_->reuse.contains(step.name)) {
    // Today's code may well get through a trial that failed.
    if (older->result && older->result->status == Status::failed)
      older->unfinished = std::exchange(older->result, std::nullopt);
    return older;
  }
  if (!current) decision.objection = *objection_to(pasts[0].task(), decision.fingerprint);
  if (older && !older->result && older->unfinished->checkpoint)
    decision.checkpoint_left_in = older->unfinished->location.run;
  return current;
}

std::set<std::size_t> Reuse::dropped_results_of(NodeId step, const TaskRecord& earlier) const try {
  std::set<std::size_t> dropped;
  if (earlier.status != Status::succeeded) return dropped;
  const BlobStore& store = store_->blobs();
  for (const Temporaries::Result& result : spec_->temporaries.made_by(step)) {
    const TemporaryBlobs blobs(*store_, earlier.artifacts.at(result.output).artifact,
                               result.is_unfolded);
    if (!std::ranges::all_of(blobs.outline, std::bind_front(&BlobStore::contains, &store)))
      continue;
    // The run that has made the result may be about to drop it.
    if (blobs.is_whole(store))
      std::ranges::for_each(blobs.bulk, std::bind_front(&BlobStore::claim, &store));
    if (!blobs.is_whole(store)) dropped.insert(result.output);
  }
  return dropped;
} catch (const Error&) {  // The check for losses comes next, and says what is wrong.
  return {};
}

void Reuse::take_result(const Dataflow::Ready& task, const TaskRecord& earlier,
                        Decision& decision) {
  const Plan::Node& step = spec_->plan.nodes[task.step];
  const bool has_results = state::is_passed_by(spec_->plan, step) ? state::has_set_anything(earlier)
                                                                  : !step.outputs.empty();
  if (!has_results && earlier.origin.run < task.ancestry.newest_run) {
    decision.objection = "it has no results, and a step before it ran again";
    return;
  }
  std::set<std::size_t> dropped = dropped_results_of(task.step, earlier);
  for (std::size_t i = 0; i < earlier.artifacts.size(); ++i) {
    if (dropped.contains(i)) continue;
    if (auto loss = losses_.loss_in(earlier.artifacts[i].artifact); !decision.loss)
      decision.loss = std::move(loss);
  }
  const auto& spared = spec_->not_made_again;
  if (!decision.loss && (dropped.empty() || !spared || spared->contains(*earlier.key))) {
    decision.result = earlier;
    decision.dropped = std::move(dropped);
    return;
  }
  decision.objection = decision.loss ? "its stored result is damaged or missing"
                                     : "its temporary result was dropped, and may be needed";
  if (earlier.trial) {  // The trial is tried again with the same values.
    decision.unfinished = earlier;
    decision.unfinished->checkpoint.reset();
  }
}

void Reuse::take_unfinished(const Dataflow::Ready& task, const TaskRecord& earlier,
                            Decision& decision) {
  const Plan::Node& step = spec_->plan.nodes[task.step];
  decision.unfinished = earlier;
  if (std::optional<Artifact>& checkpoint = decision.unfinished->checkpoint) {
    decision.loss = losses_.loss_in(*checkpoint);
    if (decision.loss) checkpoint.reset();
  }
  decision.job = running_job_of(earlier);
  if (decision.job && decision.job->executor != step.options.executor) decision.job.reset();
  // Since its checkpoint, the job may have read any part of its state.
  if (state::is_passed_by(spec_->plan, step) && earlier.inputs != task.inputs) decision.job.reset();
}

void Reuse::take_identity(Decision& decision) {
  TaskRecord& earlier = decision.result ? *decision.result : *decision.unfinished;
  decision.key = *earlier.key;
  const bool has_changed = change_since(earlier, decision.fingerprint).has_value();
  decision.ancestry.older_code |= has_changed || earlier.older_code;
  // The earlier fingerprint leaves out the files that the command turned out to write.
  if (decision.result && !has_changed) decision.fingerprint = *earlier.fingerprint;
  if (has_changed) files_.renew(earlier);
}

Reuse::Decision Reuse::decide(const Dataflow::Ready& task, const std::string& name) {
  const Plan::Node& step = spec_->plan.nodes[task.step];
  const bool had_outage = losses_.outage().has_value();
  const TaskKeys::Keys keys = keys_.assign(task);
  Decision decision{
      .key = keys.key, .fingerprint = code_->of_task(task), .ancestry = task.ancestry};
  decision.ancestry.forced |= spec_->from.contains(step.name);
  const Fits fits = [&](const TaskRecord& earlier) {
    if (!state::is_passed_by(spec_->plan, step)) return true;
    const auto change = state::change_since(*store_, earlier, name, task.inputs);
    if (change && decision.objection.empty()) decision.objection = *change;
    return !change;
  };

  if (decision.ancestry.forced) {
    decision.objection =
        task.ancestry.forced ? "it follows a step that --from names" : "--from names it";
  } else if (auto pasts = pasts_of(step, keys, decision.fingerprint, fits);
             const Past* past = choose(step, pasts, decision)) {
    if (past->result) take_result(task, *past->result, decision);
    if (!decision.result && past->unfinished) take_unfinished(task, *past->unfinished, decision);
  }

  bool& older_code = decision.ancestry.older_code;
  if (decision.earlier()) take_identity(decision);
  if (task.study && older_code) mixed_studies_.insert(*task.study);
  older_code |= task.study && mixed_studies_.contains(*task.study);

  if (const auto& outage = losses_.outage(); outage && !had_outage)
    decision.warning = "results that are out of reach are reused unchecked: " + *outage;
  decision.ancestry.absorb(
      {.newest_run = decision.result ? decision.result->origin.run : spec_->run.id});
  return decision;
}

void take_over(const Plan& plan, const Plan::Node& step, const TaskRecord& earlier,
               TaskRecord& task) {
  task.status = earlier.status;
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
