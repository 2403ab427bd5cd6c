#include "run/studies.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "scheduler/task_keys.hpp"

namespace flowrun {

void Studies::begin(const Dataflow::StudyReady& event) try {
  std::vector<Document> inputs;
  inputs.reserve(event.settings.size());
  for (const Artifact& setting : event.settings) inputs.push_back(as_json(*store_, setting));
  const StudySettings settings = StudySettings::from(inputs);
  studies_.emplace(event.study,
                   Open{Study(settings), {.name = event.name, .limit = settings.trials}});
} catch (const UsageError& error) {
  dataflow_->fail_study(event.study, fmt::format("the study {}: {}", event.name, error.what()));
}

bool Studies::advance(const std::function<void(TaskId)>& withdraw) {
  for (auto& [id, open] : studies_) {
    const double limit = open.study.settings().seconds;
    if (open.waiting && limit > 0 && open.seconds >= limit) {
      open.is_out_of_time = true;
      withdraw(*std::exchange(open.waiting, std::nullopt));
    } else if (!open.waiting && !open.is_out_of_time && open.study.has_room()) {
      dataflow_->add_trial(id);
    } else if (open.unsettled == 0) {
      close(id);
    } else {
      continue;
    }
    return true;
  }
  return false;
}

void Studies::close(StudyId id) {
  const auto closed = studies_.extract(id);
  const StudyProgress& progress = closed.mapped().progress;
  if (progress.best) {
    dataflow_->end_study(id, progress.best->number);
    return;
  }
  dataflow_->fail_study(id, fmt::format("the study {} has no valid trial: {} failed and {} pruned",
                                        progress.name, progress.failed, progress.pruned));
}

void Studies::enrol(const Dataflow::Ready& ready, TaskRecord& task, const TaskRecord* earlier) {
  Open& open = studies_.at(*ready.study);
  task.trial = earlier ? *earlier->trial : TrialRecord{.maximize = open.study.settings().maximize};
  const std::size_t number = open.study.add_trial(seed_of(*task.key), task.trial->suggestions);
  trials_[ready.task] = {&open, number};
  ++open.unsettled;
  open.seconds = std::max(open.seconds, task.trial->study_seconds);
  if (!earlier) {
    open.waiting = ready.task;
    return;
  }
  for (const Metric& metric : catalog_->metrics(earlier->origin)) record(task, metric);
}

void Studies::began(const TaskRecord& task) {
  Open& open = *trials_.at(task.location.task).open;
  if (open.waiting == task.location.task) open.waiting.reset();
}

void Studies::started(const TaskRecord& task) {
  const auto [open, number] = trials_.at(task.location.task);
  if (!open->origin) open->origin = unix_time() - open->seconds;
  open->study.set_status(number, Status::running);
}

Reply Studies::answer(TaskRecord& task, const AskValue& question) try {
  const auto [open, number] = trials_.at(task.location.task);
  Reply reply{.value = open->study.suggest(number, question.name, question.domain)};
  task.trial->suggestions = open->study.trials()[number].suggestions;
  return reply;
} catch (const UsageError& error) {
  return {.error = error.what()};
}

void Studies::record(const TaskRecord& task, const Metric& metric) {
  if (metric.name != Trial::reported_metric) return;
  const auto [open, number] = trials_.at(task.location.task);
  open->study.report(number, metric.step, metric.value);
}

bool Studies::should_prune(const TaskRecord& task) {
  const auto [open, number] = trials_.at(task.location.task);
  return open->study.should_prune(number);
}

const StudyProgress& Studies::settled(TaskRecord& task) {
  const auto [open, number] = trials_.extract(task.location.task).mapped();
  Study& study = open->study;
  StudyProgress& progress = open->progress;
  // One that did not get its chance keeps the study from closing.
  if (task.status == Status::cancelled || !task.caught) return progress;
  if (open->waiting == task.location.task) open->waiting.reset();
  --open->unsettled;
  if (!task.reused() && task.attempts > 0)
    open->seconds = task.trial->study_seconds = unix_time() - *open->origin;

  study.set_status(number, task.status);
  progress.is_over = open->unsettled == 0 && (open->is_out_of_time || !study.has_room());
  if (task.reused()) ++progress.reused;
  if (task.status == Status::pruned) ++progress.pruned;
  if (task.status == Status::failed) ++progress.failed;
  if (task.status != Status::succeeded) return progress;
  ++progress.finished;
  study.succeed(number, load_artifact<double>(*store_, task.artifacts.at(0).artifact));
  if (study.best() == number)
    progress.best = {number, study.score_of(number), point_of(task.trial->suggestions)};
  return progress;
}

}  // namespace flowrun
