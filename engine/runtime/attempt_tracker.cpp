#include "runtime/attempt_tracker.hpp"

#include <fmt/format.h>

#include <flowrun/support/overloaded.hpp>
#include <flowrun/support/units.hpp>

namespace flowrun {

using namespace std::chrono_literals;

AttemptTracker::AttemptTracker(const RunSpec& spec, RunContext context, OpenTasks& tasks,
                               PlannerThread& planner, Recorder& recorder, Inbox& inbox,
                               OnEnd on_end)
    : spec_(&spec),
      context_(std::move(context)),
      tasks_(&tasks),
      planner_(&planner),
      recorder_(&recorder),
      inbox_(&inbox),
      on_end_(std::move(on_end)),
      scratch_(context_.store->scratch()),
      edits_(spec),
      files_(inbox) {}

void AttemptTracker::start(OpenTask& task, const Grant& grant, int lease) {
  const Plan::Node& step = step_of(task);
  Executor::Attempt prepared =
      prepare_attempt(*spec_, task.record, grant, *context_.store, scratch_.path());
  prepared.lease = lease;
  if (const auto earlier = std::exchange(task.adopted, nullptr)) {
    prepared.job = earlier->job;
    prepared.adopted_on = earlier->host;
    context_.observer->notice("adopting the jobs that were left on " + earlier->executor);
  }

  task.record.status = Status::running;
  task.record.attempts = grant.attempt;
  const Redactor redactor(spec_->resources.secrets);
  task.attempt = std::make_unique<OpenTask::Attempt>(OpenTask::Attempt{
      .record = {.task = task.record.location,
                 .number = grant.attempt,
                 .executor = step.is_remote() ? step.options.executor : "local",
                 .devices = grant.gpus,
                 .started = unix_time(),
                 .job = prepared.job,
                 .host = prepared.adopted_on},
      .log = std::make_shared<AttemptLog>(context_.store->log(task.record.location, grant.attempt)),
      .redactors = {redactor, redactor}});
  if (spec_->pass_through && !spec_->is_detached)
    task.attempt->pipe_redactor.emplace(spec_->resources.secrets.only(step.options.secrets));
  recorder_->save(task.record, task.attempt->record);
  if (task.record.trial)
    planner_->with_studies([id = task.id()](Studies& studies) { studies.started(id); });
  if (!step.is_remote()) note_begun(task);

  diagnose(fmt::format("starting {} with seed {}", task.record.name, prepared.spec.facts.seed));
  executor_of(task).start(task.id(), prepared);
  context_.observer->started(task.record, task.attempt->record);
}

void AttemptTracker::note_begun(OpenTask& task) {
  if (!std::exchange(task.has_begun, true) && task.record.trial) planner_->began(task.id());
}

void AttemptTracker::wait(std::chrono::milliseconds limit) {
  const bool takes_output = unlogged_bytes_ < 1_MiB && !context_.observer->is_behind();
  // Neither remote events nor room for more output wake the local executor, so both are polled.
  if (context_.executors.size() > 1) limit = std::min(limit, 10ms);
  if (!takes_output) limit = std::min(limit, 1ms);
  for (const auto& [name, executor] : context_.executors) {
    for (const Executor::Event& event : executor->wait(
             {name.empty() ? limit : 0ms, inbox_->descriptor(), takes_output, unstored_ == 0})) {
      std::visit(
          Overloaded{[this](const Notice& notice) { context_.observer->notice(notice.text); },
                     [this](const auto& news) { this->handle(tasks_->at(news.task), news); }},
          event);
    }
  }
}

void AttemptTracker::handle(OpenTask& task, const Executor::Placed& event) {
  task.attempt->record.host = event.host;
  recorder_->save(task.record, task.attempt->record);
  ++unstored_;
  recorder_->commit_then([this] { --unstored_; });
}

void AttemptTracker::handle(OpenTask& task, const Executor::Began& event) {
  AttemptRecord& attempt = task.attempt->record;
  attempt.machine = event.machine;
  attempt.devices = event.devices;
  attempt.started = unix_time();
  task.record.code = Digest::from_bytes(event.code);
  recorder_->save(task.record, attempt);
  note_begun(task);
  context_.observer->started(task.record, attempt);
}

void AttemptTracker::print(OpenTask& task, Stream stream, std::string_view bytes, bool is_end) {
  const auto redacted = [&](Redactor& redactor) {
    return is_end ? redactor.finish(bytes) : redactor.feed(bytes);
  };
  OpenTask::Attempt& attempt = *task.attempt;
  std::string logged = redacted(attempt.redactors.at(static_cast<std::size_t>(stream)));
  const std::string shown =
      stream == Stream::output && attempt.pipe_redactor ? redacted(*attempt.pipe_redactor) : logged;
  if (!shown.empty()) context_.observer->printed(task.record, stream, shown);
  if (logged.empty()) return;
  attempt.has_printed = true;
  unlogged_bytes_ += logged.size();
  write_log(task, [this, logged = std::move(logged)](AttemptLog& log) {
    unlogged_bytes_ -= logged.size();
    log.append(logged);
  });
}

void AttemptTracker::write_log(const OpenTask& task, std::function<void(AttemptLog&)> write) {
  files_.post([this, name = task.record.name, log = task.attempt->log, write = std::move(write)] {
    try {
      write(*log);
    } catch (const std::exception& error) {  // A log is not worth the work that the task has done.
      inbox_->post([this, text = fmt::format("the log of {} is incomplete: {}", name,
                                             error.what())] { context_.observer->notice(text); });
    }
  });
}

void AttemptTracker::handle(OpenTask& task, const Executor::Sent& event) {
  TaskRecord& record = task.record;
  const TaskId id = task.id();
  std::visit(
      Overloaded{
          [&](const Metric& metric) {
            recorder_->save(MetricRecord{record.location, metric});
            if (record.trial)
              planner_->with_studies([=](Studies& studies) { studies.record(id, metric); });
          },
          [&](const Progress& progress) { context_.observer->progressed(record, progress); },
          [&](const Notice& notice) {
            context_.observer->notice(Redactor(spec_->resources.secrets).finish(notice.text));
          },
          [&](const Checkpoint& checkpoint) {
            take_checkpoint(checkpoint, record);
            recorder_->save(record);
            recorder_->commit_then(std::bind_front(&AttemptTracker::reply, this, id,
                                                   record.attempts, Reply{event.message.sequence}));
          },
          [&](const auto& /*question*/) { ask_study(task, event.message); }},
      event.message.content);
}

void AttemptTracker::ask_study(const OpenTask& task, const Message& question) {
  const TaskId id = task.id();
  const int attempt = task.record.attempts;
  if (!task.record.trial) {
    reply(id, attempt, {.sequence = question.sequence, .error = "only a trial can ask its study"});
    return;
  }
  planner_->with_studies([=, this](Studies& studies) {
    const auto* asked = std::get_if<AskValue>(&question.content);
    Reply answer = asked ? studies.answer(id, *asked) : Reply{.value = studies.should_prune(id)};
    answer.sequence = question.sequence;
    const Work send = [=, this] { reply(id, attempt, answer); };
    if (!asked) {
      inbox_->post(send);
      return;
    }
    // A trial gets a value only once it is durable, so that a resumed trial gets the same.
    inbox_->post([=, this, suggestions = studies.suggestions_of(id)] {
      if (!tasks_->contains(id)) return;
      tasks_->at(id).record.trial->suggestions = suggestions;
      recorder_->save(tasks_->at(id).record);
      recorder_->commit_then(send);
    });
  });
}

void AttemptTracker::reply(TaskId id, int attempt, const Reply& reply) {
  const auto task = tasks_->find(id);
  if (task != tasks_->end() && task->second.record.attempts == attempt)
    executor_of(task->second).reply(id, reply);
}

void AttemptTracker::handle(OpenTask& task, const Executor::Ended& event) {
  print(task, Stream::output, "", true);
  print(task, Stream::errors, "", true);
  if (step_of(task).is_remote()) ++unstored_;
  if (!task.attempt->has_printed && !task.code) {
    conclude(task, event, std::nullopt);
    return;
  }
  write_log(task, &AttemptLog::finish);
  files_.post([this, event, code = task.code, is_trial = task.record.trial.has_value()] {
    std::optional<EditWatch::After> after;
    if (code) after = edits_.check(*code, is_trial, !event.result.failure && !event.result.pruned);
    inbox_->post([=, this] { conclude(tasks_->at(event.task), event, after); });
  });
}

void AttemptTracker::conclude(OpenTask& task, const Executor::Ended& event,
                              const std::optional<EditWatch::After>& code) {
  const Plan::Node& step = step_of(task);
  Result result = event.result;
  const std::size_t outputs = result.failure || result.pruned ? 0 : step.outputs.size();
  if (result.outputs.size() != outputs || (result.pruned && (result.failure || !task.record.trial)))
    result = {.failure = Failure{.cause = "sent flowrun a result that does not fit its step"}};
  if (result.failure)
    result.failure->cause = Redactor(spec_->resources.secrets).finish(result.failure->cause);
  task.pruned = result.pruned;
  take_result(spec_->plan, result, task.record);

  if (code && code->edited) {
    task.record.fingerprint.reset();
    task.code.reset();
  } else if (code && code->code.fingerprint() != task.record.fingerprint) {
    task.record.fingerprint = code->code.fingerprint();
    task.code = std::make_shared<EditWatch::Before>(
        EditWatch::Before{code->code, task.code->guessed_files});
    recorder_->save(
        [run = spec_->run.id, now = code->code](Catalog& catalog) { catalog.save(run, now); });
  }

  AttemptRecord& attempt = task.attempt->record;
  attempt.finished = unix_time();
  if (event.seconds) attempt.started = *attempt.finished - *event.seconds;
  attempt.failure = result.failure;
  attempt.peak_memory = event.peak_memory;
  context_.observer->attempt_ended(task.record);
  on_end_(task, code ? code->edited : std::nullopt);
  if (step.is_remote()) recorder_->commit_then([this] { --unstored_; });
}

}  // namespace flowrun
