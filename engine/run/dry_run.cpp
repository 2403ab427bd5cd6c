#include "run/dry_run.hpp"

#include <limits>

#include <fmt/format.h>

#include "run/reuse.hpp"
#include "run/studies.hpp"

namespace flowrun {
namespace {

using Action = Forecast::Action;

/// Says how a task differs from its namesake in the run that is resumed.
class Comparison {
 public:
  Comparison(const Job& job, Catalog& catalog)
      : job_(&job),
        run_(catalog.run(*job.run.resumed_from)),
        plan_(plan_from_text(catalog.inputs_of(run_.id).plan)) {
    for (const TaskRecord& task : catalog.tasks(run_)) tasks_[task.name] = task;
  }

  std::string explain(const std::string& name, const Dataflow::Ready& task) const {
    const Plan::Node& step = job_->plan.nodes[task.step];
    const Plan::Node* before = plan_.find_step(step.name);
    if (!before) return "the step is new";
    if (before->options.version.text != step.options.version.text) return "its version changed";
    if (before->options.environment != step.options.environment ||
        recipe_for(plan_, *before) != recipe_for(job_->plan, step))
      return "its environment changed";
    if (definition_of(plan_, *before) != definition_of(job_->plan, step))
      return "its signature changed";
    if (run_.seed != job_->run.seed) return "the seed changed";

    const auto found = tasks_.find(name);
    if (found == tasks_.end()) return fmt::format("{} had no such task", run_.name());
    const TaskRecord& earlier = found->second;
    for (std::size_t i = 0; i < earlier.inputs.size(); ++i) {
      const bool is_folders_copy = job_->command && i + 1 == earlier.inputs.size();
      if (earlier.inputs[i] == task.inputs[i] || is_folders_copy) continue;
      const std::string& input = job_->plan.values[step.inputs[i]].name;
      return input.empty() ? fmt::format("its argument {} changed", i + 1)
                           : fmt::format("its input '{}' changed", input);
    }
    if (earlier.status == Status::succeeded) return "what it comes after changed";
    return fmt::format("it did not finish in {} ({})", run_.name(), name_of(earlier.status));
  }

 private:
  const Job* job_;
  RunRecord run_;
  Plan plan_;
  std::map<std::string, TaskRecord> tasks_;
};

/// Unfolds a job as far as reused results carry it.
class Forecaster {
 public:
  Forecaster(const Job& job, Catalog& catalog, ArtifactStore& store)
      : job_(&job),
        catalog_(&catalog),
        dataflow_(job.plan, store, job.inputs.parameter_values()),
        code_(job, catalog, store),
        reuse_(job, catalog, store, code_),
        studies_(dataflow_, store, catalog),
        by_step_(job.plan.nodes.size()) {
    if (!job.run.resumed_from) return;
    comparison_.emplace(job, catalog);
    for (auto& [step, what] : code_.changes_since(*job.run.resumed_from))
      changes_[step] = std::move(what);
  }

  std::vector<Forecast> run() && {
    do {
      while (const auto event = dataflow_.next())
        std::visit([&](const auto& each) { handle(each); }, *event);
    } while (studies_.advance([&](TaskId trial) { withdraw(trial); }));
    std::vector<Forecast> ordered;
    for (NodeId id = 0; id < by_step_.size(); ++id) {
      const Plan::Node& node = job_->plan.nodes[id];
      for (const TaskId task : by_step_[id]) ordered.push_back(tasks_[task]);
      if (node.is_step() && by_step_[id].empty() && !dataflow_.finished())
        ordered.push_back(waiting(node.name, node));
    }
    return ordered;
  }

 private:
  Forecast waiting(const std::string& name, const Plan::Node& step) const {
    if (job_->inputs.forced_steps.contains(step.name))
      return {name, Action::run, "--from reaches it"};
    if (changes_.contains(step.name) && !job_->reuse.contains(step.name))
      return {name, Action::run, changes_.at(step.name)};
    if (!comparison_ && !step.options.cache) return {name, Action::run, "the run is new"};
    return {name, Action::undecided, "it waits for a task that runs"};
  }

  void handle(const Dataflow::Appeared& task) {
    by_step_[task.step].push_back(task.task);
    tasks_[task.task] = waiting(task.name, job_->plan.nodes[task.step]);
  }

  void handle(const Dataflow::Ready& task) {
    const Reuse::Decision decision = reuse_.decide(task);
    Forecast& entry = tasks_[task.task];
    entry.action = decision.result ? Action::reuse : Action::run;
    TaskRecord record{
        .location = {job_->run.id, task.task}, .caught = task.caught, .key = decision.key};
    if (task.study) studies_.enrol(task, record, decision.earlier());
    if (const auto& result = decision.result) {
      entry.reason =
          fmt::format("same inputs as in {}{}", catalog_->run(result->origin.run).name(),
                      decision.ancestry.older_code ? ", and marked as from older code" : "");
      const Plan::Node& step = job_->plan.nodes[task.step];
      take_over(job_->plan, step, *result, record);
      record.status = result->status;
      if (task.study) studies_.settled(record);
      if (record.status == Status::succeeded) {
        dataflow_.succeed(task.task, outputs_of(step, record), decision.key, decision.ancestry);
      } else {
        dataflow_.fail(task.task, "", decision.ancestry);
      }
    } else if (!decision.objection.empty()) {
      entry.reason = decision.objection;
    } else {
      entry.reason = comparison_ ? comparison_->explain(entry.task, task) : "the run is new";
    }
    if (decision.unfinished && decision.unfinished->checkpoint)
      entry.reason += "; it continues from its checkpoint";
    if (decision.checkpoint_left_in) entry.reason += "; its checkpoint is passed over";
    if (decision.job) entry.reason += "; it adopts its job on " + decision.job->executor;
    if (task.study && !decision.earlier()) entry.reason += "; the study goes on from here";
  }

  void handle(const Dataflow::StudyReady& study) { studies_.begin(study); }

  void withdraw(TaskId trial) {
    tasks_[trial].action = Action::skip;
    tasks_[trial].reason = "the study's time is up";
    TaskRecord record{.location = {job_->run.id, trial}, .status = Status::skipped, .caught = true};
    studies_.settled(record);
    dataflow_.fail(trial, "", {});
  }

  void handle(const Dataflow::Skipped& task) {
    tasks_[task.task].action = Action::skip;
    tasks_[task.task].reason = "its arm of a switch is not taken";
  }

  static void handle(const Dataflow::Remark& /*remark*/) {}

  const Job* job_;
  Catalog* catalog_;
  Dataflow dataflow_;
  RunCode code_;
  Reuse reuse_;
  Studies studies_;
  std::optional<Comparison> comparison_;
  std::map<std::string, std::string> changes_;
  std::map<TaskId, Forecast> tasks_;
  std::vector<std::vector<TaskId>> by_step_;
};

}  // namespace

std::vector<Forecast> forecast(Job job, Catalog& catalog, ArtifactStore& store) {
  job.run.id = std::numeric_limits<RunId>::max();
  return Forecaster(job, catalog, store).run();
}

}  // namespace flowrun
