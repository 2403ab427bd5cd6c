#include "run/attempt_tracker.hpp"

#include <fmt/format.h>

#include <flowrun/support/overloaded.hpp>
#include <flowrun/support/units.hpp>

#include "run/diagnostics.hpp"

namespace flowrun {
namespace {

/// A log is not worth the work that the task has done.
void try_logging(const OpenTask& task, Notices& notices, const auto& write) try {
  write();
} catch (const std::exception& error) {
  notices.tell(fmt::format("the log of {} is incomplete: {}", task.record.name, error.what()));
}

}  // namespace

AttemptTracker::AttemptTracker(const Job& job, RunContext context, Studies& studies,
                               Recorder& recorder, Notices& notices, fs::path scratch)
    : job_(&job),
      context_(std::move(context)),
      studies_(&studies),
      recorder_(&recorder),
      notices_(&notices),
      scratch_(std::move(scratch)) {}

Executor& AttemptTracker::executor_of(const OpenTask& task) const {
  return context_.executors->named(step_of(task).options.executor);
}

void AttemptTracker::start(OpenTask& task, const Grant& grant, int lease) {
  auto& [adopted, attempt, log, redactors, pipe_redactor] = task.active();
  Executor::Attempt prepared =
      prepare_attempt(*job_, task.record, grant, *context_.store, scratch_);
  prepared.lease = lease;
  if (const auto earlier = std::exchange(adopted, std::nullopt)) {
    prepared.job = earlier->job;
    prepared.adopted_on = earlier->host;
    notices_->tell("adopting the jobs that were left on " + earlier->executor);
  }

  Executor& executor = executor_of(task);
  task.record.status = Status::running;
  task.record.attempts = grant.attempt;
  attempt = {.task = task.record.location,
             .number = grant.attempt,
             .executor = executor.name(),
             .devices = grant.gpus,
             .started = unix_time(),
             .job = prepared.job,
             .host = prepared.adopted_on};
  log.emplace(context_.store->log(task.record.location, grant.attempt));
  redactors.fill(Redactor(job_->resources.secrets));
  if (job_->pass_through && !job_->is_detached)
    pipe_redactor.emplace(job_->resources.secrets.only(step_of(task).options.secrets));
  recorder_->save(task.record);
  recorder_->save(*attempt);
  if (task.record.trial) studies_->started(task.record);
  if (task.record.trial && !step_of(task).is_remote()) studies_->began(task.record);

  diagnose(fmt::format("starting {} with seed {}", task.record.name, prepared.spec.facts.seed));
  executor.start(task.id(), prepared);
  context_.observer->started(task.record, *attempt);
}

void AttemptTracker::stop(const OpenTask& task) const { executor_of(task).stop(task.id()); }

void AttemptTracker::handle(OpenTask& task, const Executor::Placed& event) {
  AttemptRecord& attempt = *task.active().attempt;
  attempt.host = event.host;
  recorder_->save(attempt);
  has_placed_ = true;
}

void AttemptTracker::commit_placements() {
  if (std::exchange(has_placed_, false)) recorder_->commit();
}

void AttemptTracker::handle(const OpenTask& task, const Executor::Waits& event) const {
  context_.observer->waiting(task.record, event.reason);
}

void AttemptTracker::handle(OpenTask& task, const Executor::Began& event) {
  AttemptRecord& attempt = *task.active().attempt;
  attempt.machine = event.machine;
  attempt.devices = event.devices;
  attempt.started = unix_time();
  task.record.code = Digest::from_bytes(event.code);
  recorder_->save(task.record);
  recorder_->save(attempt);
  if (task.record.trial) studies_->began(task.record);
  context_.observer->started(task.record, attempt);
}

void AttemptTracker::handle(OpenTask& task, const Executor::Printed& event) {
  print(task, event.stream, event.bytes, false);
}

void AttemptTracker::print(OpenTask& task, Stream stream, std::string_view bytes, bool is_end) {
  const auto redacted = [&](Redactor& redactor) {
    return is_end ? redactor.finish(bytes) : redactor.feed(bytes);
  };
  OpenTask::Activity& active = task.active();
  const std::string logged = redacted(active.redactors.at(static_cast<std::size_t>(stream)));
  const std::string shown =
      stream == Stream::output && active.pipe_redactor ? redacted(*active.pipe_redactor) : logged;
  if (!shown.empty()) context_.observer->printed(task.record, stream, shown);
  try_logging(task, *notices_, [&] { active.log->append(logged); });
}

void AttemptTracker::handle(OpenTask& task, const Executor::Sent& event) {
  TaskRecord& record = task.record;
  const auto send = [&](Reply reply) {
    reply.sequence = event.message.sequence;
    executor_of(task).reply(event.task, reply);
  };
  const auto commit_and_send = [&](const Reply& reply) {
    recorder_->save(record);
    recorder_->commit();
    send(reply);
  };
  std::visit(
      Overloaded{
          [&](const Metric& metric) {
            recorder_->save(MetricRecord{record.location, metric});
            if (record.trial) studies_->record(record, metric);
          },
          [&](const Progress& progress) { context_.observer->progressed(record, progress); },
          [&](const Notice& notice) {
            notices_->tell(Redactor(job_->resources.secrets).finish(notice.text));
          },
          [&](const Checkpoint& checkpoint) {
            take_checkpoint(checkpoint, record);
            commit_and_send({});
          },
          [&](const AskValue& question) { commit_and_send(studies_->answer(record, question)); },
          [&](AskToPrune) { send({.value = studies_->should_prune(record)}); },
          [](const Result&) {}},
      event.message.content);
}

std::optional<Failure::Kind> AttemptTracker::end(OpenTask& task, Executor::Ended& event) {
  auto& [adopted, attempt, log, redactors, pipe_redactor] = task.active();
  print(task, Stream::output, "", true);
  print(task, Stream::errors, "", true);
  try_logging(task, *notices_, [&] { task.active().log->finish(); });
  log.reset();

  std::optional<Failure>& failure = event.result.failure;
  if (failure) failure->cause = Redactor(job_->resources.secrets).finish(failure->cause);
  task.pruned = event.result.pruned;
  take_result(job_->plan, event.result, task.record);
  attempt->finished = unix_time();
  if (event.seconds) attempt->started = *attempt->finished - *event.seconds;
  attempt->failure = failure;
  attempt->peak_memory = event.peak_memory;
  recorder_->save(*attempt);
  context_.observer->attempt_ended(task.record);
  return failure ? std::optional(failure->kind) : std::nullopt;
}

}  // namespace flowrun
