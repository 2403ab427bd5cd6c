#include "runtime/studies.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <flowrun/artifacts/inspect.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "core/task_keys.hpp"
#include "runtime/earlier_studies.hpp"

namespace flowrun {

void Studies::begin(const Dataflow::StudyReady& event, std::size_t places) try {
  std::vector<Document> inputs;
  inputs.reserve(event.settings.size());
  for (const Artifact& setting : event.settings) inputs.push_back(as_json(*store_, setting));
  const StudySettings settings = StudySettings::from(inputs);
  settings.check_fit(*plan_, plan_->nodes[plan_->scopes[plan_->nodes[event.step].scope].block]);
  Study study(settings, borrow_trials(settings.start_from, settings.goals, *catalog_, *store_));
  studies_.emplace(event.study,
                   Open{std::move(study), {.name = event.name, .limit = settings.trials}, places});
} catch (const UsageError& error) {
  dataflow_->fail_study(event.study, fmt::format("the study {}: {}", event.name, error.what()));
}

bool Studies::advance(const std::function<void(TaskId)>& withdraw) {
  for (auto& [id, open] : studies_) {
    const double limit = open.study.settings().seconds;
    const bool wants_trial = open.waiting.empty() || open.unsettled < open.places;
    if (!open.waiting.empty() && (open.is_ending || (limit > 0 && open.seconds >= limit))) {
      open.is_ending = true;
      std::ranges::for_each(std::exchange(open.waiting, {}), withdraw);
    } else if (wants_trial && !open.is_ending && open.study.has_room()) {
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
  const Open& open = closed.mapped();
  const StudyProgress& progress = open.progress;
  if (!open.mistake.empty()) {
    dataflow_->fail_study(id,
                          fmt::format("the study {} cannot judge {}", progress.name, open.mistake));
  } else if (open.study.front().size() > 0) {
    dataflow_->end_study(id, open.study.front().numbers());
  } else {
    const std::string broken =
        progress.infeasible > 0
            ? fmt::format("{} broke a constraint or gave NaN, ", progress.infeasible)
            : "";
    dataflow_->fail_study(
        id, fmt::format("the study {} has no valid trial: {}{} failed and {} pruned", progress.name,
                        broken, progress.failed, progress.pruned));
  }
}

bool Studies::is_outdated(StudyId study, const TaskRecord& earlier) const {
  return earlier.status == Status::pruned &&
         earlier.trial->goals.constraints != studies_.at(study).study.settings().goals.constraints;
}

void Studies::enrol(const Dataflow::Ready& ready, TaskRecord& task, const TaskRecord* earlier) {
  Open& open = studies_.at(*ready.study);
  task.trial = earlier ? *earlier->trial : TrialRecord();
  task.trial->goals = open.study.settings().goals;
  task.trial->maximize = task.trial->goals.objectives[0].maximize;
  const std::size_t number = open.study.add_trial(seed_of(*task.key), task.trial->suggestions);
  trials_[ready.task] = {&open, number};
  ++open.unsettled;
  open.seconds = std::max(open.seconds, task.trial->study_seconds);
  if (!earlier) {
    open.waiting.insert(ready.task);
    return;
  }
  open.is_resumed = true;
  for (const Metric& metric : catalog_->metrics(earlier->origin)) record(ready.task, metric);
}

void Studies::enrol_alone(const TaskRecord& task) {
  Open& open = alone_.emplace(Open{Study({.goals = task.trial->goals}), {}});
  trials_[task.location.task] = {&open,
                                 open.study.add_trial(seed_of(*task.key), task.trial->suggestions)};
}

const std::vector<Suggestion>& Studies::suggestions_of(TaskId task) const {
  const auto [open, number] = trials_.at(task);
  return open->study.trials()[number].suggestions;
}

void Studies::began(TaskId task) {
  if (trials_.contains(task)) trials_.at(task).open->waiting.erase(task);
}

void Studies::started(TaskId task) {
  const auto [open, number] = trials_.at(task);
  if (!open->origin) open->origin = unix_time() - open->seconds;
  open->study.set_status(number, Status::running);
}

Study::Choosing Studies::consider(TaskId task, const AskValue& question) try {
  const auto [open, number] = trials_.at(task);
  question.domain.check();
  return open->study.consider(number, question.name, question.domain);
} catch (const UsageError&) {  // `decide` meets the same, and tells the trial.
  return {};
}

Reply Studies::decide(TaskId task, const AskValue& question,
                      const std::vector<Scalar>& candidates) try {
  const auto [open, number] = trials_.at(task);
  question.domain.check();
  return {.value = open->study.decide(number, question.name, question.domain, candidates)};
} catch (const UsageError& error) {
  return {.error = error.what()};
}

void Studies::record(TaskId task, const Metric& metric) {
  const auto [open, number] = trials_.at(task);
  open->study.record(number, metric);
}

bool Studies::should_prune(TaskId task) {
  const auto [open, number] = trials_.at(task);
  return open->study.should_prune(number);
}

const StudyProgress& Studies::settled(TaskRecord& task, const std::string& cause) {
  const auto [open, number] = trials_.extract(task.location.task).mapped();
  Study& study = open->study;
  StudyProgress& progress = open->progress;
  // A trial that did not get its chance keeps the study from closing.
  if (task.status == Status::cancelled || !task.caught) return progress;
  open->waiting.erase(task.location.task);
  --open->unsettled;
  if (!task.reused() && task.attempts > 0)
    open->seconds = task.trial->study_seconds = unix_time() - *open->origin;

  study.set_status(number, task.status);
  progress.is_over = open->unsettled == 0 && (open->is_ending || !study.has_room());
  if (task.reused()) ++progress.reused;
  if (task.status == Status::pruned) ++progress.pruned;
  if (task.status == Status::failed) note_failure(*open, task, cause);
  if (task.status != Status::succeeded) return progress;
  const Verdict verdict = judge(*open, task);
  ++progress.finished;
  if (verdict.violation() > 0 && open->mistake.empty()) ++progress.infeasible;
  study.succeed(number, verdict);
  if (const auto& objectives = study.settings().goals.objectives; objectives.size() > 1) {
    progress.front = study.front().size();
  } else if (study.front().size() > 0 && study.front().leader() == number) {
    progress.best = {number, objectives[0].oriented(verdict.losses[0]),
                     point_of(task.trial->suggestions)};
  }
  return progress;
}

// A misspelt name shows only at the end of a command, and so would cost every trial's whole time.
void Studies::note_failure(Open& open, const TaskRecord& trial, const std::string& cause) {
  ++open.progress.failed;
  if (!cause.starts_with(unprinted_number) || open.is_resumed || open.progress.finished > 0) return;
  if (++open.unprinted < 3) return;
  open.mistake = fmt::format("{}, the third that {}", trial.name, cause);
  open.is_ending = true;
}

// If the first trial to finish lacks a number, the goals are wrong. A later one has only itself to
// blame.
Verdict Studies::judge(Open& open, const TaskRecord& trial) try {
  return trial.trial->goals.judge(numbers_among(*store_, trial.artifacts));
} catch (const UsageError& error) {
  if (open.progress.finished == 0) {
    open.mistake = trial.name + ": " + error.what();
    open.is_ending = true;
  }
  return trial.trial->goals.worst();
}

}  // namespace flowrun
