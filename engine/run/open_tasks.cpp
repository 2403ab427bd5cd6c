#include "run/open_tasks.hpp"

#include <fmt/format.h>

namespace flowrun {

OpenTasks::OpenTasks(const Job& job, Catalog& catalog, ArtifactStore& store, Dataflow& dataflow,
                     Studies& studies, Recorder& recorder, RunObserver& observer, Notices& notices)
    : job_(&job),
      catalog_(&catalog),
      dataflow_(&dataflow),
      studies_(&studies),
      recorder_(&recorder),
      observer_(&observer),
      notices_(&notices),
      code_(job, catalog, store),
      reuse_(job, catalog, store, code_) {}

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
  record.fingerprint = decision.fingerprint;
  record.older_code = decision.ancestry.older_code;
  record.inputs = std::move(event.inputs);
  if (const auto& command = job_->command;
      command && command->new_copy && command->step == record.step())
    record.inputs.back() = decision.job ? decision.unfinished->inputs.back() : *command->new_copy;
  record_code(decision.fingerprint);
  if (const auto run = decision.checkpoint_left_in) {
    notices_->tell(
        fmt::format("{0} {2} is from older code. That stays with {1}; to continue from it all the "
                    "same: flowrun "
                    "resume {1} --reuse {0}",
                    record.step(), catalog_->run(*run).name(),
                    job_->pass_through ? "finds only the outputs that are in your folder (remove "
                                         "them for a fresh start), since its saved copy"
                                       : "starts afresh, since its checkpoint"));
  }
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
    if (record.checkpoint) {
      record.metric_steps = earlier->metric_steps;
      recorder_->copy_metrics(earlier->origin, record.location);
    }
  }
  if (decision.job) task.active().adopted = decision.job;
  recorder_->save(record);
  return true;
}

void OpenTasks::record_code(const Digest& fingerprint) {
  if (!recorded_code_.insert(fingerprint).second) return;
  Code code = code_.at(fingerprint);
  try {
    code_.keep_files(code);
  } catch (const std::exception& error) {
    notices_->tell(fmt::format("no copy of the command's code is kept: {}", error.what()));
  }
  recorder_->save(std::move(code));
}

std::optional<std::string> OpenTasks::check_code(TaskId id) {
  OpenTask& task = at(id);
  const bool succeeded = !task.pruned && !task.active().attempt->failure;
  auto edited = code_.check_after_attempt(task.step, succeeded, task.record.fingerprint);
  if (task.record.fingerprint) record_code(*task.record.fingerprint);
  return edited;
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
