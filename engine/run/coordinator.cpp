#include "run/coordinator.hpp"

#include <unordered_map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/support/overloaded.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "run/attempt_log.hpp"
#include "run/attempts.hpp"
#include "run/diagnostics.hpp"
#include "run/gpu_claims.hpp"
#include "run/recorder.hpp"
#include "run/reuse.hpp"

namespace flowrun {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How often to look for what sends no event: a free GPU, a request to cancel.
constexpr auto polling_period = 100ms;

/// A task that has not settled.
struct OpenTask {
  /// What only a task that has been admitted needs. Most of a wide foreach has not.
  struct Activity {
    /// The job of an earlier run that its first attempt takes over.
    std::optional<AttemptRecord> adopted;
    std::optional<AttemptRecord> attempt;
    std::optional<AttemptLog> log;
    std::array<Redactor, 2> redactors;
  };

  TaskRecord record;
  NodeId step = no_id;
  Ancestry ancestry{};
  bool pruned = false;
  std::unique_ptr<Activity> activity{};

  Activity& active() {
    if (!activity) activity = std::make_unique<Activity>();
    return *activity;
  }
};

/// Carries events and commands between the parts that decide (dataflow, reuse, studies, scheduler)
/// and the parts that act (executor, leases, recorder).
class Coordinator {
 public:
  Coordinator(const Job& job, const RunContext& context)
      : job_(&job),
        context_(context),
        scratch_(context.store->scratch()),
        artifacts_(BlobStore(context.store->blobs()), scratch_.path()),
        steps_(place_steps(job.plan, job.resources)),
        dataflow_(job.plan, artifacts_, job.inputs.parameter_values()),
        reuse_(job, *context.catalog),
        studies_(dataflow_, artifacts_, *context.catalog),
        scheduler_(steps_, job.resources.capacity, job.keep_going),
        recorder_(*context.catalog, job.run.id, *context.observer) {}

  void run(RunRecord& run) {
    if (const auto text = fallback_notice(job_->plan, job_->resources)) notify(*text);
    for (advance(); !scheduler_.idle(); advance()) {
      recorder_.commit_if_due();
      context_.observer->tick();
      for (Executor::Event& event : context_.executors->wait(time_to_wait())) {
        std::visit([&](auto& each) { handle(each); }, event);
      }
      if (std::exchange(has_placed_, false)) recorder_.commit();
    }
    recorder_.commit();
    context_.executors->finish();
    const Status unfinished = cancelled_ ? Status::cancelled : Status::failed;
    run.status = dataflow_.finished() ? Status::succeeded : unfinished;
    run.error = error_;
  }

 private:
  /// Does all that can be done without waiting.
  void advance() {
    const bool is_polling_time = Clock::now() >= next_poll_;
    if (is_polling_time) next_poll_ = Clock::now() + polling_period;
    unfold();
    check_for_cancel(is_polling_time);
    for (const TaskId task : gpus_.newly_granted(is_polling_time)) scheduler_.gpus_granted(task);
    while (carry_out(scheduler_.admit(Clock::now()))) unfold();
  }

  void unfold() {
    bool unblocked = false;
    do {
      while (auto event = dataflow_.next()) {
        unblocked |= std::holds_alternative<Dataflow::Ready>(*event);
        std::visit([&](auto& each) { handle(each); }, *event);
      }
    } while (studies_.advance([&](TaskId trial) { carry_out(scheduler_.withdraw(trial)); }));
    // Results are durable before a task that follows them starts.
    if (unblocked) recorder_.commit();
  }

  void check_for_cancel(bool ask_catalog) {
    const int interrupts = context_.interrupts();
    const bool asked =
        std::exchange(interrupts_, interrupts) < interrupts ||
        (ask_catalog && !cancelled_ && context_.catalog->cancel_requested(job_->run.id));
    if (!asked) return;
    cancelled_ = true;
    notify("stopping every task");
    carry_out(scheduler_.cancel());
  }

  std::chrono::milliseconds time_to_wait() const {
    const Clock::time_point wake =
        std::min(next_poll_, scheduler_.next_wakeup().value_or(next_poll_));
    return std::clamp(std::chrono::ceil<std::chrono::milliseconds>(wake - Clock::now()), 0ms,
                      recorder_.time_until_due());
  }

  bool carry_out(const Scheduler::Commands& commands) {
    for (const auto& command : commands)
      std::visit([this](const auto& each) { this->handle(each); }, command);
    return !commands.empty();
  }

  void notify(const std::string& text) {
    if (notices_.insert(text).second) context_.observer->notice(text);
  }

  const Plan::Node& step_of(const OpenTask& task) const { return job_->plan.nodes[task.step]; }

  Executor& executor_of(TaskId task) const {
    return context_.executors->named(step_of(tasks_.at(task)).options.executor);
  }

  void close(OpenTask& task, Status status) {
    const TaskId id = task.record.location.task;
    task.record.status = status;
    if (task.record.trial) context_.observer->studied(studies_.settled(task.record));
    recorder_.settle(task.record, task.activity ? task.activity->attempt : std::nullopt);
    if (status == Status::succeeded) {
      dataflow_.succeed(id, outputs_of(step_of(task), task.record), *task.record.key,
                        task.ancestry);
    } else if (task.record.trial && task.record.caught && status != Status::cancelled) {
      dataflow_.fail(id, "", status == Status::skipped ? Ancestry{} : task.ancestry);
    } else if (task.record.caught && status == Status::failed) {
      dataflow_.fail(id, task.record.name + " " + task.active().attempt->failure->cause,
                     task.ancestry);
    }
    tasks_.erase(id);
  }

  // From the dataflow

  void handle(Dataflow::Appeared& event) {
    const TaskLocation here{job_->run.id, event.task};
    OpenTask& task = tasks_[event.task];
    task.step = event.step;
    task.record = {.location = here,
                   .origin = here,
                   .name = std::move(event.name),
                   .code = job_->run.code,
                   .items = std::move(event.items)};
    recorder_.save(task.record);
    context_.observer->appeared(task.record);
  }

  void handle(Dataflow::Ready& event) {
    const Reuse::Decision decision = reuse_.decide(event);
    OpenTask& task = tasks_.at(event.task);
    TaskRecord& record = task.record;
    task.ancestry = decision.ancestry;
    record.key = decision.key;
    record.caught = event.caught;
    record.inputs = std::move(event.inputs);
    if (event.study) studies_.enrol(event, record, decision.earlier());
    if (const auto& earlier = decision.result) {
      take_over(job_->plan, step_of(task), *earlier, record);
      close(task, earlier->status);
      return;
    }
    if (const auto& earlier = decision.unfinished) {
      record.checkpoint = earlier->checkpoint;
      if (record.checkpoint) recorder_.copy_metrics(earlier->origin, record.location);
    }
    if (decision.job) task.active().adopted = decision.job;
    recorder_.save(record);
    scheduler_.submit(event.task, event.step, event.caught);
  }

  void handle(const Dataflow::StudyReady& event) { studies_.begin(event); }

  void handle(const Dataflow::Skipped& event) { close(tasks_.at(event.task), Status::skipped); }

  void handle(const Dataflow::Remark& remark) {
    if (!remark.fatal) {
      notify(remark.text);
    } else if (error_.empty()) {
      error_ = remark.text;
      carry_out(scheduler_.fail());
    }
  }

  // From the scheduler

  void handle(const Scheduler::ClaimGpus& command) {
    const OpenTask& task = tasks_.at(command.task);
    const Needs needs = Needs::of(steps_[task.step].options);
    const Claim claim =
        claim_for(needs, job_->resources.gpus, job_->run.name() + "/" + task.record.name);
    if (gpus_.add(command.task, claim)) {
      scheduler_.gpus_granted(command.task);
      return;
    }
    context_.observer->waiting(
        task.record,
        fmt::format("{:g} of {}, behind {}", needs.gpus, counted(claim.candidates.size(), "GPU"),
                    fmt::join(gpus_.find(command.task)->blockers(), ", ")));
  }

  void handle(const Scheduler::Start& command) {
    OpenTask& task = tasks_.at(command.task);
    auto& [adopted, attempt, log, redactors] = task.active();
    const Lease* lease = gpus_.find(command.task);
    Grant grant{.attempt = command.attempt,
                .threads = std::max(1, steps_[task.step].options.cpus),
                .memory = command.memory};
    if (lease) grant.gpus = tokens_of(lease->claim(), job_->resources.gpus);
    Executor::Attempt prepared =
        prepare_attempt(*job_, task.record, grant, *context_.store, scratch_.path());
    if (lease) prepared.lease = lease->descriptor();
    if (const auto earlier = std::exchange(adopted, std::nullopt)) {
      prepared.job = earlier->job;
      prepared.adopted_on = earlier->host;
      scheduler_.allow_extra_attempt(command.task);  // If it has failed, `resume` is to rerun it.
      notify("adopting the jobs that were left on " + earlier->executor);
    }

    Executor& executor = executor_of(command.task);
    task.record.status = Status::running;
    task.record.attempts = command.attempt;
    attempt = {.task = task.record.location,
               .number = command.attempt,
               .executor = executor.name(),
               .devices = grant.gpus,
               .started = unix_time(),
               .job = prepared.job,
               .host = prepared.adopted_on};
    log.emplace(context_.store->log(task.record.location, command.attempt));
    redactors.fill(Redactor(secret_values(step_of(task).options.secrets)));
    recorder_.save(task.record);
    recorder_.save(*attempt);
    if (task.record.trial) studies_.started(task.record);
    if (task.record.trial && !step_of(task).is_remote()) studies_.began(task.record);

    diagnose(fmt::format("starting {} with seed {}", task.record.name, prepared.spec.facts.seed));
    executor.start(command.task, prepared);
    context_.observer->started(task.record, *attempt);
  }

  void handle(const Scheduler::Stop& command) const {
    executor_of(command.task).stop(command.task);
  }

  void handle(const Scheduler::Retry& command) {
    OpenTask& task = tasks_.at(command.task);
    gpus_.release(command.task);
    task.record.status = Status::pending;
    recorder_.save(task.record);
    context_.observer->retrying(task.record, *task.active().attempt, command.delay);
  }

  void handle(const Scheduler::Settle& command) {
    OpenTask& task = tasks_.at(command.task);
    gpus_.release(command.task);
    if (command.status == Status::pending) return;
    // It is no failure of the step that its host is out of reach, so nothing catches that.
    if (command.status == Status::failed)
      task.record.caught &= task.active().attempt->failure->kind != Failure::Kind::unreachable;
    close(task, task.pruned ? Status::pruned : command.status);
  }

  // From the executors

  void handle(const Notice& notice) { notify(notice.text); }

  void handle(const Executor::Placed& event) {
    AttemptRecord& attempt = *tasks_.at(event.task).active().attempt;
    attempt.host = event.host;
    recorder_.save(attempt);
    has_placed_ = true;
  }

  void handle(const Executor::Waits& event) {
    context_.observer->waiting(tasks_.at(event.task).record, event.reason);
  }

  void handle(const Executor::Began& event) {
    OpenTask& task = tasks_.at(event.task);
    AttemptRecord& attempt = *task.active().attempt;
    attempt.machine = event.machine;
    attempt.devices = event.devices;
    attempt.started = unix_time();
    task.record.code = Digest::from_bytes(event.code);
    recorder_.save(task.record);
    recorder_.save(attempt);
    if (task.record.trial) studies_.began(task.record);
    context_.observer->started(task.record, attempt);
  }

  void handle(const Executor::Printed& event) {
    OpenTask& task = tasks_.at(event.task);
    Redactor& redactor = task.active().redactors.at(static_cast<std::size_t>(event.stream));
    print(task, event.stream, redactor.feed(event.bytes));
  }

  void print(OpenTask& task, Stream stream, std::string_view bytes) {
    if (bytes.empty()) return;
    context_.observer->printed(task.record, stream, bytes);
    try {
      task.active().log->append(bytes);
    } catch (const std::exception& error) {  // Not worth the work that the task has done.
      notify(fmt::format("the log of {} is incomplete: {}", task.record.name, error.what()));
    }
  }

  std::string redacted(const OpenTask& task, std::string_view text) const {
    return Redactor(secret_values(step_of(task).options.secrets)).finish(text);
  }

  void handle(const Executor::Sent& event) {
    OpenTask& task = tasks_.at(event.task);
    TaskRecord& record = task.record;
    const auto send = [&](Reply reply) {
      reply.sequence = event.message.sequence;
      executor_of(event.task).reply(event.task, reply);
    };
    const auto commit_and_send = [&](const Reply& reply) {
      recorder_.save(record);
      recorder_.commit();
      send(reply);
    };
    std::visit(
        Overloaded{
            [&](const Metric& metric) {
              recorder_.save(MetricRecord{record.location, metric});
              if (record.trial) studies_.record(record, metric);
            },
            [&](const Progress& progress) { context_.observer->progressed(record, progress); },
            [&](const Notice& notice) { notify(redacted(task, notice.text)); },
            [&](const Checkpoint& checkpoint) {
              record.checkpoint = checkpoint.state;
              commit_and_send({});
            },
            [&](const AskValue& question) { commit_and_send(studies_.answer(record, question)); },
            [&](AskToPrune) { send({.value = studies_.should_prune(record)}); },
            [](const Result&) {}},
        event.message.content);
  }

  void handle(Executor::Ended& event) {
    OpenTask& task = tasks_.at(event.task);
    auto& [adopted, attempt, log, redactors] = task.active();
    print(task, Stream::output, redactors[0].finish());
    print(task, Stream::errors, redactors[1].finish());
    log.reset();

    auto& [failure, outputs, kept, pruned] = event.result;
    task.pruned = pruned;
    if (failure) {
      failure->cause = redacted(task, failure->cause);
    } else {
      task.record.checkpoint.reset();
    }
    task.record.artifacts = name_artifacts(job_->plan, step_of(task), outputs, kept);
    attempt->finished = unix_time();
    if (event.seconds) attempt->started = *attempt->finished - *event.seconds;
    attempt->failure = failure;
    attempt->peak_memory = event.peak_memory;
    recorder_.save(*attempt);
    context_.observer->attempt_ended(task.record);
    carry_out(scheduler_.attempt_ended(
        event.task, failure ? std::optional(failure->kind) : std::nullopt, Clock::now()));
  }

  const Job* job_;
  RunContext context_;
  TemporaryFolder scratch_;
  ArtifactStore artifacts_;
  std::vector<Scheduler::Step> steps_;
  Dataflow dataflow_;
  Reuse reuse_;
  Studies studies_;
  Scheduler scheduler_;
  Recorder recorder_;

  std::unordered_map<TaskId, OpenTask> tasks_;
  GpuClaims gpus_;
  bool has_placed_ = false;
  Clock::time_point next_poll_;
  int interrupts_ = 0;
  bool cancelled_ = false;
  std::set<std::string> notices_;
  std::string error_;
};

}  // namespace

RunRecord coordinate(const Job& job, const RunContext& context) {
  RunRecord run = job.run;
  Coordinator(job, context).run(run);
  run.finished = unix_time();
  context.catalog->finish_run(run);
  return run;
}

}  // namespace flowrun
