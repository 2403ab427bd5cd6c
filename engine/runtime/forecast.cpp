#include <limits>

#include <fmt/format.h>

#include "runtime/planner.hpp"

namespace flowrun {
namespace {

using Action = Forecast::Action;

/// Says how a task differs from its namesake in the run that is resumed.
class Comparison {
 public:
  Comparison(const RunSpec& spec, Catalog& catalog)
      : spec_(&spec),
        run_(catalog.run(*spec.run.resumed_from)),
        plan_(plan_from_text(catalog.inputs_of(run_.id).plan)) {
    for (const TaskRecord& task : catalog.tasks(run_)) tasks_[task.name] = task;
  }

  std::string explain(const Plan::Node& step, const TaskRecord& task) const {
    const Plan::Node* before = plan_.find_step(step.name);
    if (!before) return "the step is new";
    if (before->options.version.text != step.options.version.text) return "its version changed";
    if (before->options.environment != step.options.environment ||
        recipe_for(plan_, *before) != recipe_for(spec_->plan, step))
      return "its environment changed";
    if (definition_of(plan_, *before) != definition_of(spec_->plan, step))
      return "its signature changed";
    if (run_.seed != spec_->run.seed) return "the seed changed";

    const auto found = tasks_.find(task.name);
    if (found == tasks_.end()) return fmt::format("{} had no such task", run_.name());
    const TaskRecord& earlier = found->second;
    for (std::size_t i = 0; i < earlier.inputs.size(); ++i) {
      const bool is_folders_copy = spec_->command && i + 1 == earlier.inputs.size();
      if (earlier.inputs[i] == task.inputs[i] || is_folders_copy) continue;
      const std::string& input = spec_->plan.values[step.inputs[i]].name;
      return input.empty() ? fmt::format("its argument {} changed", i + 1)
                           : fmt::format("its input '{}' changed", input);
    }
    if (earlier.status == Status::succeeded) return "what it comes after changed";
    return fmt::format("it did not finish in {} ({})", run_.name(), name_of(earlier.status));
  }

 private:
  const RunSpec* spec_;
  RunRecord run_;
  Plan plan_;
  std::map<std::string, TaskRecord> tasks_;
};

/// Unfolds a run as far as reused results carry it.
class Forecaster {
 public:
  Forecaster(const RunSpec& spec, Catalog& catalog, ArtifactStore& store)
      : spec_(&spec),
        catalog_(&catalog),
        planner_(spec, catalog, store),
        by_step_(spec.plan.nodes.size()) {
    if (!spec.run.resumed_from) return;
    comparison_.emplace(spec, catalog);
    for (auto& [step, what] : planner_.code().changes_since(*spec.run.resumed_from))
      changes_[step] = std::move(what);
  }

  std::vector<Forecast> run() {
    while (const auto event = planner_.next())
      std::visit([this](const auto& each) { this->handle(each); }, *event);

    std::vector<Forecast> ordered;
    for (NodeId id = 0; id < by_step_.size(); ++id) {
      const Plan::Node& node = spec_->plan.nodes[id];
      for (const TaskId task : by_step_[id]) ordered.push_back(tasks_[task]);
      if (node.is_step() && by_step_[id].empty() && !planner_.finished())
        ordered.push_back(waiting(node.name, node));
    }
    return ordered;
  }

  /// For each task that is reused without some of its results: its key, and those results, less the
  /// ones that only reused tasks take.
  using Dropped = std::map<TaskId, std::pair<Digest, std::set<std::size_t>>>;
  const Dropped& dropped() const { return dropped_; }

 private:
  Forecast waiting(const std::string& name, const Plan::Node& step) const {
    if (spec_->inputs.forced_steps.contains(step.name))
      return {name, Action::run, "--from reaches it"};
    if (changes_.contains(step.name) && !spec_->reuse.contains(step.name))
      return {name, Action::run, changes_.at(step.name)};
    if (!comparison_ && !step.options.cache) return {name, Action::run, "the run is new"};
    return {name, Action::undecided, "it waits for a task that runs"};
  }

  void handle(const Planner::Appeared& event) {
    by_step_[event.step].push_back(event.task);
    tasks_[event.task] = waiting(planner_.waiting(event.task)->name, spec_->plan.nodes[event.step]);
  }

  void handle(const Planner::Decided& event) {
    const auto& [task, step, decision] = event;
    Forecast& entry = tasks_[task.location.task];
    if (!decision.dropped.empty()) dropped_[task.location.task] = {*task.key, decision.dropped};
    entry.action = decision.result ? Action::reuse : Action::run;
    if (const auto& result = decision.result) {
      entry.reason = fmt::format("same inputs as in {}{}", catalog_->run(result->origin.run).name(),
                                 task.older_code ? ", and marked as from older code" : "");
    } else if (!decision.objection.empty()) {
      entry.reason = decision.objection;
    } else {
      entry.reason =
          comparison_ ? comparison_->explain(spec_->plan.nodes[step], task) : "the run is new";
    }
    if (decision.unfinished && decision.unfinished->checkpoint)
      entry.reason += "; it continues from its checkpoint";
    if (decision.checkpoint_left_in) entry.reason += "; its checkpoint is passed over";
    if (decision.job) entry.reason += "; it adopts its job on " + decision.job->executor;
    if (task.trial && !decision.earlier()) entry.reason += "; the study goes on from here";
  }

  void handle(const Planner::Withdrawn& trial) {
    skip(trial.task, "the study's time is up");
    TaskRecord record{
        .location = {spec_->run.id, trial.task}, .status = Status::skipped, .caught = true};
    planner_.settle(record);
  }

  void handle(const Planner::Skipped& event) {
    skip(event.task.location.task, "its arm of a switch is not taken");
  }

  void skip(TaskId task, const char* reason) {
    tasks_[task] = {tasks_[task].task, Action::skip, reason};
  }

  void handle(const Dataflow::Used& used) {
    if (dropped_.contains(used.task)) dropped_.at(used.task).second.erase(used.result->output);
  }

  static void handle(const StudyProgress& /*study*/) {}
  static void handle(const Dataflow::Remark& /*remark*/) {}

  const RunSpec* spec_;
  Catalog* catalog_;
  Planner planner_;
  std::optional<Comparison> comparison_;
  std::map<std::string, std::string> changes_;
  std::map<TaskId, Forecast> tasks_;
  Dropped dropped_;
  std::vector<std::vector<TaskId>> by_step_;
};

}  // namespace

std::vector<Forecast> forecast_tasks(RunSpec spec, Catalog& catalog, ArtifactStore& store) {
  spec.run.id = std::numeric_limits<RunId>::max();
  return Forecaster(spec, catalog, store).run();
}

// A task that has to run again may need dropped results itself, so this repeats until none does.
void find_dispensable_temporaries(RunSpec& spec, Catalog& catalog, ArtifactStore& store) {
  if (spec.temporaries.empty()) return;
  RunSpec rehearsal = spec;
  rehearsal.run.id = std::numeric_limits<RunId>::max();
  for (bool is_settled = false; !is_settled;) {
    Forecaster forecaster(rehearsal, catalog, store);
    forecaster.run();
    std::set<Digest> dispensable;
    for (const auto& [key, in_doubt] : std::views::values(forecaster.dropped())) {
      if (in_doubt.empty()) dispensable.insert(key);
    }
    is_settled = dispensable.size() == forecaster.dropped().size();
    rehearsal.not_made_again = std::move(dispensable);
  }
  spec.not_made_again = std::move(rehearsal.not_made_again);
}

}  // namespace flowrun
