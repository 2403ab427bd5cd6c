#include "runtime/attempt_tracker.hpp"

#include <fmt/format.h>

#include <flowrun/support/overloaded.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

namespace flowrun {

using namespace std::chrono_literals;

namespace {

/// Why so many tasks of the step can never run at the same time, if they cannot.
std::optional<std::string> obstacle_to_peers(const RunSpec& spec, const Plan::Node& step,
                                             int count) {
  const Resources& here = spec.resources;
  const StepOptions& options = step.options;
  if (count >
          (step.is_remote() ? here.executor_limits.at(options.executor) : here.capacity.workers) ||
      (options.max_parallel > 0 && count > options.max_parallel))
    return fmt::format("is one of {0} nodes, which needs --max-workers {0}", count);
  const double gpus = options.gpus * count;
  if (!step.is_remote() && !here.gpus.empty() && gpus > static_cast<double>(here.gpus.size()))
    return fmt::format("is one of {} nodes, which need {:g} GPUs together", count, gpus);
  if (step.is_remote() && count > spec.config.executors.at(options.executor)->most_nodes())
    return fmt::format("is one of {} nodes, which {} cannot give", count, options.executor);
  return std::nullopt;
}

}  // namespace

AttemptTracker::AttemptTracker(const RunSpec& spec, RunContext context, OpenTasks& tasks,
                               PlannerThread& planner, Recorder& recorder, Releases& releases,
                               Inbox& inbox, OnEnd on_end)
    : spec_(&spec),
      context_(std::move(context)),
      tasks_(&tasks),
      planner_(&planner),
      recorder_(&recorder),
      releases_(&releases),
      inbox_(&inbox),
      on_end_(std::move(on_end)),
      scratch_(context_.store->scratch()),
      edits_(spec),
      files_(inbox) {}

void AttemptTracker::start(OpenTask& task, const Grant& grant, int lease) {
  const Plan::Node& step = step_of(task);
  const auto adopted = std::exchange(task.adopted, nullptr);
  if (adopted)
    context_.observer->notice("adopting the jobs that were left on " + adopted->executor);
  const std::string new_job = step.is_remote() ? random_name() : "";

  task.record.status = Status::running;
  task.record.attempts = grant.attempt;
  const Redactor redactor(spec_->resources.secrets);
  task.attempt = std::make_unique<OpenTask::Attempt>(OpenTask::Attempt{
      .record = {.task = task.record.location,
                 .number = grant.attempt,
                 .executor = step.is_remote() ? step.options.executor : "local",
                 .devices = grant.gpus,
                 .started = unix_time(),
                 .job = adopted ? adopted->job : new_job,
                 .host = adopted ? adopted->host : std::nullopt},
      .log = std::make_shared<AttemptLog>(context_.store->log(task.record.location, grant.attempt)),
      .redactors = {redactor, redactor}});
  if (spec_->pass_through && !spec_->is_detached)
    task.attempt->pipe_redactor.emplace(spec_->resources.secrets.only(step.options.secrets));
  recorder_->save(task.record, task.attempt->record);
  if (task.record.trial)
    planner_->with_studies([id = task.id()](Studies& studies) { studies.started(id); });
  if (!step.is_remote()) note_begun(task);

  if (step.options.nodes == node_per_item) {
    start_among_peers(task, grant, lease);
  } else if (step.options.nodes > 0 || task.attempt->record.hosts().size() > 1) {
    start_ranks(task, grant, lease);
  } else {
    executor_of(task).start(task.id(), prepare(task, grant, lease));
  }
  context_.observer->started(task.record, task.attempt->record);
}

Executor::Attempt AttemptTracker::prepare(const OpenTask& task, const Grant& grant,
                                          int lease) const {
  Executor::Attempt attempt =
      prepare_attempt(*spec_, task.record, grant, *context_.store, scratch_.path());
  diagnose(fmt::format("starting {} with seed {}", task.record.name, attempt.spec.facts.seed));
  attempt.lease = lease;
  const AttemptRecord& record = task.attempt->record;
  const auto rank = static_cast<std::size_t>(attempt.spec.facts.is_helper ? grant.rank : 0);
  if (!record.job.empty()) attempt.job = job_of_rank(record.job, rank);
  if (record.host) attempt.adopted_on = record.hosts().at(rank);
  return attempt;
}

void AttemptTracker::start_ranks(OpenTask& task, const Grant& grant, int lease) {
  const AttemptRecord& record = task.attempt->record;
  const std::size_t count =
      record.host ? record.hosts().size() : static_cast<std::size_t>(step_of(task).options.nodes);
  task.attempt->ranks = std::make_shared<Ranks>(executor_of(task), count);
  for (std::size_t rank = 0; rank < count; ++rank) {
    Grant own = grant;
    own.rank = static_cast<int>(rank);
    own.nodes = static_cast<int>(count);
    if (!step_of(task).is_remote()) {  // The grant is for all ranks together.
      own.threads = std::max(1, grant.threads / own.nodes);
      own.memory /= count;
      const std::size_t gpus = grant.gpus.size();
      const auto mine = grant.gpus | std::views::drop(rank * gpus / count) |
                        std::views::take(std::max<std::size_t>(gpus / count, 1));
      own.gpus = {mine.begin(), mine.end()};
    }
    task.attempt->ranks->add(task.id(), prepare(task, own, lease));
  }
}

void AttemptTracker::start_among_peers(OpenTask& task, Grant grant, int lease) {
  std::shared_ptr<Ranks>& ranks = gathering_[task.record.family()];
  if (!ranks) ranks = std::make_shared<Ranks>(executor_of(task), task.peers);
  task.attempt->ranks = ranks;
  grant.rank = task.peers > 1 ? static_cast<int>(task.record.indices().back()) : 0;
  grant.nodes = static_cast<int>(task.peers);
  if (const auto obstacle = obstacle_to_peers(*spec_, step_of(task), grant.nodes)) {
    gathering_.erase(task.record.family());
    const Executor::Ended refusal{task.id(), {.failure = Failure{.cause = *obstacle}}};
    inbox_->post([=, this] { handle(refusal); });
    return;
  }
  ranks->add(task.id(), prepare(task, grant, lease));
  if (ranks->has_started()) gathering_.erase(task.record.family());
}

void AttemptTracker::give_up(const OpenTask& task) {
  const auto waiting = gathering_.extract(task.record.family());
  if (!waiting) return;
  for (const Executor::Event& event :
       waiting.mapped()->abandon({Failure::Kind::cancelled, "was cancelled"}))
    inbox_->post([=, this] { handle(event); });
}

void AttemptTracker::stop(const OpenTask& task) {
  const std::shared_ptr<Ranks>& ranks = task.attempt->ranks;
  if (!ranks) {
    executor_of(task).stop(task.id());
  } else if (ranks->has_started()) {
    ranks->stop(task.id());
  } else {
    give_up(task);
  }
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
      const std::optional<TaskId> id = task_of(event);
      const auto ranks = id ? tasks_->at(without_rank(*id)).attempt->ranks : nullptr;
      if (!ranks) handle(event);
      for (const Executor::Event& joint : ranks ? ranks->take(event) : Ranks::Events())
        handle(joint);
    }
  }
}

void AttemptTracker::handle(const Executor::Event& event) {
  std::visit(Overloaded{[this](const Notice& notice) { context_.observer->notice(notice.text); },
                        [this](const auto& news) { this->handle(tasks_->at(news.task), news); }},
             event);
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
            releases_->checkpoint_saved(id, checkpoint);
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
  const auto send = [=, this, sequence = question.sequence](Reply answer) {
    answer.sequence = sequence;
    reply(id, attempt, answer);
  };
  const auto* asked = std::get_if<AskValue>(&question.content);
  if (!asked) {
    planner_->with_studies([=, this](Studies& studies) {
      inbox_->post(std::bind_front(send, Reply{.value = studies.should_prune(id)}));
    });
    return;
  }
  planner_->choose_value(id, *asked, [=, this](const Reply& answer, std::vector<Suggestion> all) {
    if (!tasks_->contains(id)) return;
    // A trial gets a value only once it is durable, so that a resumed trial gets the same.
    tasks_->at(id).record.trial->suggestions = std::move(all);
    recorder_->save(tasks_->at(id).record);
    recorder_->commit_then(std::bind_front(send, answer));
    planner_->began(id);  // A grid has room for more trials once it knows its ranges.
  });
}

void AttemptTracker::reply(TaskId id, int attempt, const Reply& reply) {
  const auto task = tasks_->find(id);
  if (task == tasks_->end() || task->second.record.attempts != attempt) return;
  const std::shared_ptr<Ranks>& ranks = task->second.attempt->ranks;
  ranks ? ranks->reply(id, reply) : executor_of(task->second).reply(id, reply);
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
  releases_->attempt_ended(event.task, result);
  if (step.is_remote()) recorder_->commit_then([this] { --unstored_; });
}

}  // namespace flowrun
