#include "runtime/planner.hpp"

#include <flowrun/support/user.hpp>

#include "model/state.hpp"

namespace flowrun {

Planner::Planner(const RunSpec& spec, Catalog& catalog, ArtifactStore& store)
    : spec_(&spec),
      store_(&store),
      dataflow_(spec.only_task ? nothing_ : spec.plan, store, spec.inputs.parameter_values()),
      studies_(spec.plan, dataflow_, store, catalog),
      code_(spec, catalog, store),
      reuse_(spec, catalog, store, code_) {
  if (const auto& task = spec.only_task) {
    if (task->trial) studies_.enrol_alone(*task);
    events_.emplace_back(Decided{*task, spec.plan.step_ids.at(task->step())});
  }
}

std::optional<Planner::Event> Planner::next() {
  while (events_.empty()) {
    throw_if_interrupted();
    if (auto event = dataflow_.next()) {
      std::visit([this](auto& each) { this->handle(each); }, *event);
    } else if (!studies_.advance([&](TaskId trial) { events_.emplace_back(Withdrawn{trial}); })) {
      return std::nullopt;
    }
  }
  Event event = std::move(events_.front());
  events_.pop_front();
  return event;
}

void Planner::handle(Dataflow::Appeared& event) {
  const TaskLocation here{spec_->run.id, event.task};
  open_[event.task] = {
      .step = event.step,
      .record = std::make_unique<TaskRecord>(TaskRecord{.location = here,
                                                        .origin = here,
                                                        .name = std::move(event.name),
                                                        .code = spec_->run.code,
                                                        .items = std::move(event.items)})};
  events_.emplace_back(Appeared{event.task, event.step});
}

const TaskRecord* Planner::waiting(TaskId task) const {
  const auto found = open_.find(task);
  return found == open_.end() ? nullptr : found->second.record.get();
}

void Planner::handle(Dataflow::Ready& event) {
  Open& open = open_.at(event.task);
  Reuse::Decision decision = reuse_.decide(event, open.record->name);
  if (event.study && decision.result && studies_.is_outdated(*event.study, *decision.result)) {
    decision.unfinished = std::exchange(decision.result, std::nullopt);  // It keeps its values.
    decision.unfinished->checkpoint.reset();
    decision.objection = "it was pruned under other constraints";
    decision.ancestry.newest_run = spec_->run.id;
  }
  open.ancestry = decision.ancestry;
  TaskRecord task = std::move(*std::exchange(open.record, nullptr));
  task.key = decision.key;
  task.caught = event.caught;
  task.fingerprint = decision.fingerprint;
  task.older_code = decision.ancestry.older_code;
  task.inputs = std::move(event.inputs);
  if (const auto& command = spec_->command;
      command && command->new_copy && command->step == task.step())
    task.inputs.back() = decision.job ? decision.unfinished->inputs.back() : *command->new_copy;
  if (event.study) studies_.enrol(event, task, decision.earlier());

  if (const auto& earlier = decision.result) {
    take_over(spec_->plan, spec_->plan.nodes[event.step], *earlier, task);
    settle(task);
  } else if (decision.unfinished && decision.unfinished->checkpoint) {
    task.checkpoint = decision.unfinished->checkpoint;
    task.metric_steps = decision.unfinished->metric_steps;
    task.artifacts = decision.unfinished->artifacts;
  }
  events_.emplace_back(Decided{std::move(task), event.step, std::move(decision)});
}

void Planner::handle(const Dataflow::StudyReady& event) {
  const Plan::Node& step = spec_->plan.nodes[event.step];
  const bool has_queue =
      step.is_remote() && spec_->config.executors.at(step.options.executor)->has_queue;
  int places = has_queue ? spec_->resources.executor_limits.at(step.options.executor) : 0;
  if (step.options.max_parallel > 0) places = std::min(places, step.options.max_parallel);
  studies_.begin(event, static_cast<std::size_t>(places));
}

void Planner::handle(const Dataflow::Skipped& event) {
  TaskRecord task = std::move(*open_.extract(event.task).mapped().record);
  task.status = Status::skipped;
  events_.emplace_back(Skipped{std::move(task)});
}

void Planner::settle(TaskRecord& task, const std::string& cause) {
  if (spec_->only_task) return;
  const TaskId id = task.location.task;
  const Open open = std::move(open_.extract(id).mapped());
  const Plan::Node& step = spec_->plan.nodes[open.step];
  const bool is_trial = spec_->plan.is_trial(step);
  if (is_trial) events_.emplace_back(studies_.settled(task, cause));
  if (task.status == Status::succeeded) {
    std::vector<Artifact> outputs = outputs_of(step, task);
    if (state::is_passed_by(spec_->plan, step)) outputs[0] = state::layer_after(*store_, task);
    dataflow_.succeed(id, outputs, *task.key, open.ancestry);
  } else if (is_trial && task.caught && task.status != Status::cancelled) {
    dataflow_.fail(id, "", task.status == Status::skipped ? Ancestry{} : open.ancestry);
  } else if (task.caught && task.status == Status::failed) {
    dataflow_.fail(id, task.name + " " + cause, open.ancestry);
  }
}

}  // namespace flowrun
