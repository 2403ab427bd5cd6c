#include "core/scheduler.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <flowrun/support/overloaded.hpp>

#include "common/property.hpp"

namespace flowrun {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Kind = Failure::Kind;

constexpr Capacity four_cores{.workers = 4, .cpus = 4, .memory = 1000};

/// A scheduler with a fake clock, whose commands come out as words.
class Script {
 public:
  using Said = std::vector<std::string>;

  explicit Script(std::vector<Scheduler::Step> steps, Capacity capacity = four_cores,
                  bool keep_going = false)
      : scheduler(std::move(steps), capacity, keep_going) {}

  /// One task for each step given, numbered from 0 over all calls.
  Said submit(std::initializer_list<NodeId> steps, bool caught = false) {
    for (const NodeId step : steps) scheduler.submit(next_task_++, step, caught);
    return then_admit({});
  }
  Said end(TaskId task, std::optional<Kind> failure = {}) {
    return then_admit(scheduler.attempt_ended(task, failure, now_));
  }
  Said grant(TaskId task) {
    scheduler.gpus_granted(task);
    return then_admit({});
  }
  Said pass(std::chrono::milliseconds time) {
    now_ += time;
    return then_admit({});
  }
  Said cancel() { return then_admit(scheduler.cancel()); }

  Scheduler scheduler;
  std::uint64_t last_memory = 0;

 private:
  Said then_admit(Scheduler::Commands commands) {
    std::ranges::copy(scheduler.admit(now_), std::back_inserter(commands));
    const Overloaded spell{
        [](const Scheduler::ClaimGpus& c) { return fmt::format("claim {}", c.task); },
        [&](const Scheduler::Start& c) {
          last_memory = c.memory;
          return fmt::format("start {}", c.task);
        },
        [](const Scheduler::Stop& c) { return fmt::format("stop {}", c.task); },
        [](const Scheduler::Retry& c) { return fmt::format("retry in {}ms", c.delay.count()); },
        [](const Scheduler::Settle& c) { return fmt::format("{} {}", c.task, name_of(c.status)); }};
    Said said;
    for (const auto& command : commands) said.push_back(std::visit(spell, command));
    return said;
  }

  TaskId next_task_ = 0;
  Scheduler::Time now_;
};

TEST(Scheduler, APreemptionUsesUpNoRetryAndLengthensNoWaitUntilThereHaveBeenTooMany) {
  Script script({{}});
  script.submit({0});
  for (int count = 0; count < Scheduler::most_free_preemptions; ++count) {
    ASSERT_THAT(script.end(0, Kind::preempted), ElementsAre("retry in 1000ms"));
    ASSERT_THAT(script.pass(1s), ElementsAre("start 0"));
  }
  EXPECT_THAT(script.end(0, Kind::preempted), ElementsAre("0 failed"));
}

TEST(Scheduler, RunsAsManyAsThereAreWorkers) {
  Script run({{}}, {.workers = 2, .cpus = 8});
  EXPECT_THAT(run.submit({0, 0, 0}), ElementsAre("start 0", "start 1"));
  EXPECT_THAT(run.end(1), ElementsAre("1 succeeded", "start 2"));
  run.end(0);
  EXPECT_FALSE(run.scheduler.idle());
  run.end(2);
  EXPECT_TRUE(run.scheduler.idle());
}

TEST(Scheduler, FinishesABranchBeforeItBeginsAnother) {
  Script run({{.depth = 0}, {.depth = 1}}, {});
  EXPECT_THAT(run.submit({0, 1}), ElementsAre("start 1"));
}

TEST(Scheduler, AdmitsByCoresAndByMemory) {
  EXPECT_THAT(Script({{{.cpus = 2}}}).submit({0, 0, 0}), ElementsAre("start 0", "start 1"));
  EXPECT_THAT(Script({{{.memory = 600}}}).submit({0, 0}), ElementsAre("start 0"));
}

TEST(Scheduler, SmallTasksDoNotPassALargeOne) {
  Script run({{{.cpus = 4}}, {}});
  EXPECT_THAT(run.submit({1}), ElementsAre("start 0"));
  EXPECT_THAT(run.submit({0, 1}), IsEmpty());
  EXPECT_THAT(run.end(0), ElementsAre("0 succeeded", "start 1"));
}

TEST(Scheduler, AStepAtItsCapHoldsNoOtherBack) {
  Script run({{{.max_parallel = 1}}, {}});
  EXPECT_THAT(run.submit({0, 0, 1}), ElementsAre("start 0", "start 2"));
}

TEST(Scheduler, ATaskThatWaitsForAGpuHoldsNoOtherStepBack) {
  Script run({{{.gpus = 1}}, {}});
  EXPECT_THAT(run.submit({0, 0, 1}), ElementsAre("claim 0", "start 2"));
  EXPECT_THAT(run.grant(0), ElementsAre("start 0", "claim 1"));
}

TEST(Scheduler, BackoffDoublesUntilTheRetriesAreUsedUp) {
  Script run({{{.retries = 2, .backoff = 100ms}}});
  run.submit({0});
  EXPECT_THAT(run.end(0, Kind::exception), ElementsAre("retry in 100ms"));
  EXPECT_THAT(run.pass(99ms), IsEmpty());
  EXPECT_THAT(run.pass(1ms), ElementsAre("start 0"));
  EXPECT_THAT(run.end(0, Kind::timeout), ElementsAre("retry in 200ms"));
  run.pass(200ms);
  EXPECT_THAT(run.end(0, Kind::signal), ElementsAre("0 failed"));
}

TEST(Scheduler, BackoffStopsGrowingAtTenMinutes) {
  Script run({{{.retries = 100}}});
  run.submit({0});
  for (int attempt = 1; attempt < 99; ++attempt) {
    run.end(0, Kind::exit);
    run.pass(10min);
  }
  EXPECT_THAT(run.end(0, Kind::exit), ElementsAre("retry in 600000ms"));
}

TEST(Scheduler, MemoryGrowsOnlyAfterRunningOutAndOnlyToWhatThereIs) {
  Script run({{{.memory = 300, .retries = 3, .backoff = 0s, .memory_growth = 2}}});
  run.submit({0});
  run.end(0, Kind::exception);
  EXPECT_EQ(run.last_memory, 300);
  run.end(0, Kind::out_of_memory);
  EXPECT_EQ(run.last_memory, 600);
  run.end(0, Kind::out_of_memory);
  EXPECT_EQ(run.last_memory, 1000);
}

TEST(Scheduler, AFailureLetsRunningTasksFinishAndStartsNoMore) {
  Script run({{}}, {.workers = 2, .cpus = 2});
  run.submit({0, 0, 0});
  EXPECT_THAT(run.end(0, Kind::exception), ElementsAre("0 failed", "2 pending"));
  EXPECT_THAT(run.end(1), ElementsAre("1 succeeded"));
  EXPECT_TRUE(run.scheduler.idle());
}

TEST(Scheduler, GoesOnAfterACaughtFailureOrWhenToldTo) {
  for (const bool caught : {true, false}) {
    Script run({{}}, {}, !caught);
    run.submit({0, 0}, caught);
    EXPECT_THAT(run.end(0, Kind::exception), ElementsAre("0 failed", "start 1"));
  }
}

TEST(Scheduler, CancellingKeepsAResultThatArrivesMeanwhile) {
  Script run({{{.retries = 1}}}, {.workers = 2, .cpus = 2});
  run.submit({0, 0, 0});
  EXPECT_THAT(run.cancel(), ElementsAre("2 pending", "stop 0", "stop 1"));
  EXPECT_THAT(run.end(0), ElementsAre("0 succeeded"));
  EXPECT_THAT(run.end(1, Kind::cancelled), ElementsAre("1 cancelled"));
}

auto below(auto limit) { return *rc::gen::resize(100, rc::gen::inRange({}, limit)); }

/// Plays the coordinator, two GPUs and an executor that takes two tasks, and checks each command.
class World {
 public:
  World()
      : steps_(random_steps()),
        scheduler_(steps_, four_cores, below(2) == 0),
        step_of_(below(30U)) {
    for (TaskId task = 0; NodeId& step : step_of_)
      scheduler_.submit(task++, step = below(4U), below(2) == 0);
  }

  void run() {
    for (int events_until_cancel = below(80); !scheduler_.idle();) {
      carry_out(scheduler_.admit({}));
      check_limits();
      if (--events_until_cancel == 0) {
        is_cancelled_ = true;
        carry_out(scheduler_.cancel());
        RC_ASSERT(stopped_ == running_);
      } else if (!claims_.empty() && holders_.size() < 2 && (running_.empty() || below(2) == 0)) {
        scheduler_.gpus_granted(*holders_.insert(claims_.extract(claims_.begin()).value()).first);
      } else {
        RC_ASSERT(!running_.empty());  // Or it would wait for ever.
        const TaskId task =
            running_.extract(std::next(running_.begin(), below(std::ssize(running_)))).value();
        const auto failure = *rc::gen::element<std::optional<Kind>>(
            std::nullopt, std::nullopt, Kind::exit, Kind::preempted, Kind::unreachable);
        carry_out(scheduler_.attempt_ended(task, failure, {}));
      }
    }
    RC_ASSERT(running_.empty() && claims_.empty() && holders_.empty());
    RC_ASSERT(settled_.size() == step_of_.size());
  }

 private:
  static std::vector<Scheduler::Step> random_steps() {
    std::vector<Scheduler::Step> steps(4);
    for (Scheduler::Step& step : steps) {
      step = {{.cpus = below(5),
               .memory = below(1001U),
               .gpus = below(3) == 0 ? 1.0 : 0.0,
               .retries = below(3),
               .backoff = 0s,
               .executor = below(3) == 0 ? "far" : "",
               .max_parallel = below(4)},
              below(3),
              2};
    }
    return steps;
  }

  const StepOptions& options_of(TaskId task) const {
    return steps_[step_of_[static_cast<std::size_t>(task)]].options;
  }

  void carry_out(const Scheduler::Commands& commands) {
    const auto release = [&](TaskId task) {
      RC_ASSERT(!running_.contains(task));
      claims_.erase(task);
      holders_.erase(task);
    };
    const Overloaded handle{
        [&](const Scheduler::ClaimGpus& c) {
          RC_ASSERT(options_of(c.task).executor.empty() && claims_.insert(c.task).second);
        },
        [&](const Scheduler::Start& c) {
          const StepOptions& options = options_of(c.task);
          RC_ASSERT(holders_.contains(c.task) == (options.gpus > 0 && options.executor.empty()));
          RC_ASSERT(!is_cancelled_ && !settled_.contains(c.task) && running_.insert(c.task).second);
        },
        [&](const Scheduler::Stop& c) { stopped_.insert(c.task); },
        [&](const Scheduler::Retry& c) { release(c.task); },
        [&](const Scheduler::Settle& c) {
          release(c.task);
          RC_ASSERT(settled_.insert(c.task).second);
        }};
    for (const auto& command : commands) std::visit(handle, command);
  }

  void check_limits() const {
    Capacity used{.cpus = 0};
    int elsewhere = 0;
    std::map<const StepOptions*, int> by_step;
    for (const TaskId task : running_) {
      const StepOptions& options = options_of(task);
      const int of_step = ++by_step[&options];
      RC_ASSERT(options.max_parallel == 0 || of_step <= options.max_parallel);
      if (!options.executor.empty()) {
        ++elsewhere;
        continue;
      }
      used.cpus += std::max(1, options.cpus);
      used.memory += options.memory;
    }
    RC_ASSERT(used.cpus <= 4 && used.memory <= 1000U && elsewhere <= 2);
  }

  std::vector<Scheduler::Step> steps_;
  Scheduler scheduler_;
  std::vector<NodeId> step_of_;
  std::set<TaskId> claims_, holders_, running_, stopped_, settled_;
  bool is_cancelled_ = false;
};

TEST(Scheduler, KeepsEveryLimitAndSettlesEveryTaskOnce) {
  testing::expect_property(1000, [] { World().run(); });
}

}  // namespace
}  // namespace flowrun
