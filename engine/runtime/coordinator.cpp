#include "runtime/coordinator.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <flowrun/support/text.hpp>
#include <flowrun/support/units.hpp>
#include <flowrun/support/user.hpp>

#include "execution/gpus.hpp"
#include "runtime/attempt_tracker.hpp"

namespace flowrun {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// How often to look for what sends no event: a free GPU, a signal, a request to cancel.
constexpr auto polling_period = 100ms;
/// How long free workers are kept for the tasks that the planner may be about to add. Those are
/// deeper in the flow, and so go first.
constexpr auto planners_head_start = 250ms;

/// Whether only the end of a whole foreach follows the step, so that its tasks have no successor
/// that could go before one that is queued.
bool ends_outermost_branch(const Plan& plan, NodeId step) {
  const Plan::Scope& body = plan.scopes[plan.nodes[step].scope];
  return body.block != no_id && body.nodes.back() == step &&
         plan.nodes[body.block].kind == NodeKind::foreach &&
         plan.nodes[body.block].scope == Plan::root;
}

/// The loop of a run. It carries events and commands between the parts that decide (the planner and
/// the scheduler) and those that act (attempts, leases and the recorder), and waits for none.
class Coordinator {
 public:
  Coordinator(const RunSpec& spec, const RunContext& context)
      : spec_(&spec),
        context_(context),
        steps_(place_steps(spec.plan, spec.resources)),
        scheduler_(steps_, spec.resources.capacity, spec.keep_going),
        recorder_(*context.catalog, spec.run.id, inbox_),
        releases_(*context.store, recorder_, inbox_),
        planner_(spec, context.catalog->path(), *context.store, recorder_, inbox_,
                 *context.observer,
                 {std::bind_front(&Coordinator::submit, this),
                  std::bind_front(&Coordinator::withdraw, this),
                  std::bind_front(&Coordinator::fail, this),
                  std::bind_front(&Releases::used, &releases_)}),
        attempts_(spec, context, tasks_, planner_, recorder_, releases_, inbox_,
                  std::bind_front(&Coordinator::attempt_ended, this)) {}

  RunRecord run() && {
    if (const auto text = fallback_notice(spec_->plan, spec_->resources))
      context_.observer->notice(*text);
    loop_until([&] { return scheduler_.idle() && planner_.is_idle(); });
    if (context_.executors.size() > 1) commit();
    for (const auto& [name, executor] : context_.executors) executor->finish();

    RunRecord run = spec_->run;
    const Status unfinished = cancelled_ ? Status::cancelled : Status::failed;
    run.status = planner_.finished() ? Status::succeeded : unfinished;
    run.error = error_.empty() && run.status == Status::cancelled ? stop_reason_ : error_;
    run.finished = unix_time();
    is_over_ = true;
    record_charges();
    recorder_.save([run](Catalog& catalog) { catalog.finish_run(run); });
    commit();
    loop_until([&] { return releases_.is_idle(); });
    return run;
  }

 private:
  void loop_until(const std::function<bool()>& is_done) {
    for (advance(); !is_done(); advance()) {
      context_.observer->tick();
      attempts_.wait(time_to_wait());
    }
  }

  void commit() {
    bool is_committed = false;
    recorder_.commit_then([&] { is_committed = true; });
    loop_until([&] { return is_committed; });
  }

  void advance() {
    const bool is_polling_time = Clock::now() >= next_poll_;
    if (is_polling_time) next_poll_ = Clock::now() + polling_period;
    check_for_cancel();
    inbox_.run();
    record_charges();
    check_budget();
    for (const TaskId task : gpus_.newly_granted(is_polling_time)) scheduler_.gpus_granted(task);
    while (!admits_from() && carry_out(scheduler_.admit(Clock::now()))) {
    }
  }

  /// Nothing if tasks may start now.
  std::optional<Clock::time_point> admits_from() const {
    const auto since = planner_.adding_since();
    if (!since || Clock::now() >= *since + planners_head_start) return std::nullopt;
    return *since + planners_head_start;
  }

  std::chrono::milliseconds time_to_wait() const {
    const Clock::time_point wake =
        std::min(next_poll_, admits_from().value_or(scheduler_.next_wakeup().value_or(next_poll_)));
    return std::max(std::chrono::ceil<std::chrono::milliseconds>(wake - Clock::now()), 0ms);
  }

  void check_for_cancel() {
    const int interrupts = context_.observer->interrupts();
    if (std::exchange(interrupts_, interrupts) < interrupts ||
        (!cancelled_ && (recorder_.is_cancel_requested() || context_.observer->is_cut_off())))
      cancel();
    // Giving up on a locked catalog loses unrecorded work. Over a minute of it takes two Ctrl-Cs.
    recorder_.allow_giving_up(scheduler_.idle() && interrupts > (unrecorded_work_ > 1min ? 1 : 0));
  }

  void record_charges() {
    for (const Charge& charge : context_.spending->take_changes())
      recorder_.save(
          [run = spec_->run.id, charge](Catalog& catalog) { catalog.save(run, charge); });
  }

  void check_budget() {
    const std::optional<double> budget = spec_->plan.cloud.max_cost;
    if (cancelled_ || !budget || context_.spending->so_far().dollars < *budget) return;
    stop_reason_ = fmt::format("it has reached its --max-cost of {}", format_dollars(*budget));
    context_.observer->notice(fmt::format("{} stops, since {}; `resume` may spend as much again",
                                          spec_->run.name(), stop_reason_));
    cancel();
  }

  void cancel() {
    cancelled_ = true;
    if (scheduler_.idle() && unrecorded_work_ > 1min)
      context_.observer->notice("finished work is not recorded yet; Ctrl-C again gives it up");
    releases_.hurry();
    if (is_over_) return;
    context_.observer->notice(
        "stopping every task, with time to save its work (Ctrl-C again does not wait)");
    planner_.hurry();
    carry_out(scheduler_.cancel());
  }

  bool carry_out(const Scheduler::Commands& commands) {
    for (const auto& command : commands)
      std::visit([this](const auto& each) { this->handle(each); }, command);
    return !commands.empty();
  }

  // From the planner

  void submit(RunnableTask runnable) {
    const TaskId id = runnable.record.location.task;
    scheduler_.submit(id, runnable.step, runnable.record.caught);
    tasks_.emplace(id, OpenTask{std::move(runnable)});
  }

  void withdraw(TaskId trial) {
    if (tasks_.contains(trial) && !tasks_.at(trial).has_begun)
      carry_out(scheduler_.withdraw(trial));
  }

  void fail(const std::string& reason) {
    if (cancelled_ || !error_.empty()) return;  // Cancelling interrupts the planner.
    error_ = reason;
    carry_out(scheduler_.fail());
  }

  // From the scheduler

  void handle(const Scheduler::ClaimGpus& command) {
    const OpenTask& task = tasks_.at(command.task);
    const Needs needs = Needs::of(steps_[task.step].options);
    const Claim claim =
        claim_for(needs, spec_->resources.gpus, spec_->run.name() + "/" + task.record.name);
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
                .failures = command.failures,
                .threads = std::max(1, steps_[task.step].options.cpus),
                .memory = command.memory};
    if (lease) grant.gpus = tokens_of(lease->claim(), spec_->resources.gpus);
    // If an adopted job has failed, `resume` is to rerun it.
    if (task.adopted) scheduler_.allow_extra_attempt(command.task);
    attempts_.start(task, grant, lease ? lease->descriptor() : -1);
  }

  void handle(const Scheduler::Stop& command) { attempts_.stop(tasks_.at(command.task)); }

  void handle(const Scheduler::Retry& command) {
    OpenTask& task = tasks_.at(command.task);
    gpus_.release(command.task);
    task.record.status = Status::pending;
    recorder_.save(task.record, task.attempt->record);
    context_.observer->retrying(task.record, task.attempt->record, command.delay);
  }

  void handle(const Scheduler::Settle& command) {
    gpus_.release(command.task);
    if (tasks_.contains(command.task)) attempts_.give_up(tasks_.at(command.task));
    if (command.status == Status::pending) return;
    OpenTask task = std::move(tasks_.extract(command.task).mapped());
    TaskRecord& record = task.record;
    const auto last = task.attempt ? std::optional(task.attempt->record) : std::nullopt;
    record.status = task.pruned ? Status::pruned : command.status;
    // An unreachable host is no failure of the step, so the flow cannot catch it.
    if (record.status == Status::failed)
      record.caught &= last->failure->kind != Failure::Kind::unreachable;
    recorder_.save(record, last);

    const Seconds work(last ? *last->finished - last->started : 0);
    unrecorded_work_ += work;
    recorder_.then([=, this] {
      unrecorded_work_ -= work;
      context_.observer->settled(record, last);
    });
    planner_.settle(record, last && last->failure ? last->failure->cause : "",
                    scheduler_.idle() || !ends_outermost_branch(spec_->plan, task.step));
  }

  // From the attempts

  void attempt_ended(const OpenTask& task, const std::optional<std::string>& edited) {
    const std::optional<Failure>& failure = task.attempt->record.failure;
    const bool mixes_trials = edited && task.record.trial;
    carry_out(scheduler_.attempt_ended(
        task.id(), failure ? std::optional(failure->kind) : std::nullopt, Clock::now()));
    if (!mixes_trials || cancelled_) return;
    stop_reason_ = fmt::format(
        "{} was edited while the study ran. Undo the edit and resume to keep the trials so far, "
        "or resume as it is to start again with the new code",
        *edited);
    cancel();
  }

  const RunSpec* spec_;
  RunContext context_;
  std::vector<Scheduler::Step> steps_;
  Scheduler scheduler_;
  OpenTasks tasks_;
  GpuClaims gpus_;
  Clock::time_point next_poll_;
  int interrupts_ = 0;
  bool cancelled_ = false;
  bool is_over_ = false;
  /// Why it cancelled the run by itself, if it did.
  std::string stop_reason_;
  std::string error_;
  /// The running time of the tasks that have settled, and are not in the catalog yet.
  Seconds unrecorded_work_{};

  Inbox inbox_;
  // Each member below has a thread, which uses the members declared before it.
  Recorder recorder_;
  Releases releases_;
  PlannerThread planner_;
  AttemptTracker attempts_;
};

}  // namespace

RunRecord coordinate(const RunSpec& spec, const RunContext& context) try {
  const UserScope user(std::bind_front(&RunObserver::told, context.observer), [] { return false; });
  return Coordinator(spec, context).run();
} catch (const Interrupted& cause) {
  throw Interrupted(fmt::format("{}\nThe run counts as crashed. Resume it with: {}", cause.what(),
                                command_to_type("resume " + spec.run.name())));
}

}  // namespace flowrun
