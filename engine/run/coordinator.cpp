#include "run/coordinator.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/support/overloaded.hpp>
#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>

#include "run/attempt_tracker.hpp"
#include "run/gpu_claims.hpp"

namespace flowrun {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How often to look for what sends no event: a free GPU, a request to cancel.
constexpr auto polling_period = 100ms;

/// Carries events and commands between the parts that decide (dataflow, studies, scheduler) and
/// the parts that act (attempts, leases, recorder).
class Coordinator {
 public:
  Coordinator(const Job& job, const RunContext& context)
      : job_(&job),
        context_(context),
        scratch_(context.store->scratch()),
        artifacts_(BlobStore(context.store->blobs()), scratch_.path()),
        steps_(place_steps(job.plan, job.resources)),
        dataflow_(job.plan, artifacts_, job.inputs.parameter_values()),
        studies_(dataflow_, artifacts_, *context.catalog),
        scheduler_(steps_, job.resources.capacity, job.keep_going),
        recorder_(*context.catalog, job.run.id, *context.observer),
        notices_(*context.observer),
        tasks_(job, *context.catalog, artifacts_, dataflow_, studies_, recorder_, *context.observer,
               notices_),
        attempts_(job, context, studies_, recorder_, notices_, scratch_.path()) {
    // Splitting can take minutes, and the task that made the list must not have to run again.
    dataflow_.before_splitting = [this] { recorder_.commit_results(); };
  }

  void run(RunRecord& run) {
    if (const auto text = fallback_notice(job_->plan, job_->resources)) notices_.tell(*text);
    for (advance(); !scheduler_.idle(); advance()) {
      recorder_.commit_if_due();
      context_.observer->tick();
      for (Executor::Event& event : context_.executors->wait(time_to_wait())) receive(event);
      attempts_.commit_placements();
    }
    recorder_.commit();
    context_.executors->finish();
    const Status unfinished = cancelled_ ? Status::cancelled : Status::failed;
    run.status = dataflow_.finished() ? Status::succeeded : unfinished;
    run.error = error_.empty() && run.status == Status::cancelled ? stop_reason_ : error_;
  }

 private:
  /// Does all that can be done without waiting.
  void advance() {
    const bool is_polling_time = Clock::now() >= next_poll_;
    if (is_polling_time) next_poll_ = Clock::now() + polling_period;
    unfold();
    check_for_cancel(is_polling_time);
    check_budget();
    for (const TaskId task : gpus_.newly_granted(is_polling_time)) scheduler_.gpus_granted(task);
    while (carry_out(scheduler_.admit(Clock::now()))) unfold();
  }

  void unfold() {
    bool unblocked = false;
    do {
      while (auto event = dataflow_.next()) {
        unblocked |= std::holds_alternative<Dataflow::Ready>(*event);
        std::visit([&](auto& each) { handle(each); }, *event);
        recorder_.commit_if_full();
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
    if (asked) cancel();
  }

  void check_budget() {
    const std::optional<double> budget = job_->plan.cloud.max_cost;
    if (cancelled_ || !budget || context_.executors->cost_so_far().dollars < *budget) return;
    stop_reason_ = fmt::format("it has reached its --max-cost of {}", format_dollars(*budget));
    notices_.tell(fmt::format("{} stops, since {}; `resume` may spend as much again",
                              job_->run.name(), stop_reason_));
    cancel();
  }

  void stop_mixing_trials(const std::string& edited) {
    stop_reason_ = fmt::format(
        "{} was edited while the study ran. Undo the edit and resume to keep the trials so far, "
        "or resume as it is to start again with the new code",
        edited);
    cancel();
  }

  void cancel() {
    cancelled_ = true;
    notices_.tell("stopping every task, with time to save its work (Ctrl-C again does not wait)");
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

  // From the dataflow

  void handle(Dataflow::Appeared& event) { tasks_.open(event); }

  void handle(Dataflow::Ready& event) {
    if (tasks_.make_ready(event)) scheduler_.submit(event.task, event.step, event.caught);
  }

  void handle(const Dataflow::StudyReady& event) { studies_.begin(event); }

  void handle(const Dataflow::Skipped& event) { tasks_.close(event.task, Status::skipped); }

  void handle(const Dataflow::Remark& remark) {
    if (!remark.fatal) {
      notices_.tell(remark.text);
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
    const Lease* lease = gpus_.find(command.task);
    Grant grant{.attempt = command.attempt,
                .threads = std::max(1, steps_[task.step].options.cpus),
                .memory = command.memory};
    if (lease) grant.gpus = tokens_of(lease->claim(), job_->resources.gpus);
    // If an adopted job has failed, `resume` is to rerun it.
    if (task.active().adopted) scheduler_.allow_extra_attempt(command.task);
    attempts_.start(task, grant, lease ? lease->descriptor() : -1);
  }

  void handle(const Scheduler::Stop& command) { attempts_.stop(tasks_.at(command.task)); }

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
    tasks_.close(command.task, task.pruned ? Status::pruned : command.status);
  }

  // From the executors

  void receive(Executor::Event& event) {
    const auto end = [this](Executor::Ended& ended) {
      const auto failure = attempts_.end(tasks_.at(ended.task), ended);
      const auto edited = tasks_.check_code(ended.task);
      const bool is_trial = tasks_.at(ended.task).record.trial.has_value();
      carry_out(scheduler_.attempt_ended(ended.task, failure, Clock::now()));
      if (edited && is_trial && !cancelled_) stop_mixing_trials(*edited);
    };
    std::visit(Overloaded{end, [this](Notice& notice) { notices_.tell(notice.text); },
                          [this](auto& news) { attempts_.handle(tasks_.at(news.task), news); }},
               event);
  }

  const Job* job_;
  RunContext context_;
  TemporaryFolder scratch_;
  ArtifactStore artifacts_;
  std::vector<Scheduler::Step> steps_;
  Dataflow dataflow_;
  Studies studies_;
  Scheduler scheduler_;
  Recorder recorder_;
  Notices notices_;
  OpenTasks tasks_;
  AttemptTracker attempts_;
  GpuClaims gpus_;

  Clock::time_point next_poll_;
  int interrupts_ = 0;
  bool cancelled_ = false;
  /// Why it cancelled the run by itself, if it did.
  std::string stop_reason_;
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
