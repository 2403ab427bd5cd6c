#include "run/open_tasks.hpp"

namespace flowrun {

OpenTasks::OpenTasks(const Job& job, Catalog& catalog, const ArtifactStore& store,
                     Dataflow& dataflow, Studies& studies, Recorder& recorder,
                     RunObserver& observer)
    : job_(&job),
      dataflow_(&dataflow),
      studies_(&studies),
      recorder_(&recorder),
      observer_(&observer),
      reuse_(job, catalog, store) {}

void OpenTasks::open(Dataflow::Appeared& event) {
  const TaskLocation here{job_->run.id, event.task};
  OpenTask& task = tasks_[event.task];
  task.step = event.step;
  task.record = {.location = here,
                 .origin = here,
                 .name = std::move(event.name),
                 .code = job_->run.code,
                 .items = std::move(event.items)};
  recorder_->save(task.record);
  observer_->appeared(task.record);
}

bool OpenTasks::make_ready(Dataflow::Ready& event) {
  const Reuse::Decision decision = reuse_.decide(event);
  OpenTask& task = at(event.task);
  TaskRecord& record = task.record;
  task.ancestry = decision.ancestry;
  record.key = decision.key;
  record.caught = event.caught;
  record.inputs = std::move(event.inputs);
  if (decision.warning) observer_->notice(*decision.warning);
  if (decision.loss) observer_->notice(record.name + " starts afresh: " + *decision.loss);
  if (event.study) studies_->enrol(event, record, decision.earlier());
  if (const auto& earlier = decision.result) {
    take_over(job_->plan, job_->plan.nodes[task.step], *earlier, record);
    close(event.task, earlier->status);
    return false;
  }
  if (const auto& earlier = decision.unfinished) {
    record.checkpoint = earlier->checkpoint;
    if (record.checkpoint) recorder_->copy_metrics(earlier->origin, record.location);
  }
  if (decision.job) task.active().adopted = decision.job;
  recorder_->save(record);
  return true;
}

void OpenTasks::close(TaskId id, Status status) {
  OpenTask& task = at(id);
  TaskRecord& record = task.record;
  record.status = status;
  if (record.trial) observer_->studied(studies_->settled(record));
  recorder_->settle(record, task.activity ? task.activity->attempt : std::nullopt);
  if (status == Status::succeeded) {
    dataflow_->succeed(id, outputs_of(job_->plan.nodes[task.step], record), *record.key,
                       task.ancestry);
  } else if (record.trial && record.caught && status != Status::cancelled) {
    dataflow_->fail(id, "", status == Status::skipped ? Ancestry{} : task.ancestry);
  } else if (record.caught && status == Status::failed) {
    dataflow_->fail(id, record.name + " " + task.active().attempt->failure->cause, task.ancestry);
  }
  tasks_.erase(id);
}

}  // namespace flowrun
