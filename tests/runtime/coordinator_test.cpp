// The coordinator, with no process: its executors are fakes, and each test says what tasks do.

#include "runtime/coordinator.hpp"

#include <poll.h>

#include <gmock/gmock.h>

#include <flowrun/support/units.hpp>

#include "common/throws.hpp"
#include "flow/plan_builder.hpp"
#include "store/schema.hpp"

namespace flowrun {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class FakeExecutor final : public Executor {
 public:
  void start(TaskId task, const Attempt& attempt) override {
    started.push_back(attempt.spec.facts.name);
    on_start(task, attempt);
  }
  void reply(TaskId task, const Reply& reply) override { on_reply(task, reply); }
  void stop(TaskId task) override {
    end(task, {.failure = Failure{Failure::Kind::cancelled, "was cancelled"}});
  }
  std::vector<Event> wait(const Wait& wait) override {
    on_wait(wait);
    pollfd wake{wait.wake, POLLIN, 0};
    if (events.empty()) ::poll(&wake, 1, static_cast<int>(wait.limit.count()));
    return std::exchange(events, {});
  }

  void end(TaskId task, Result result) { events.emplace_back(Ended{task, std::move(result)}); }

  std::function<void(TaskId, const Attempt&)> on_start;
  std::function<void(TaskId, const Reply&)> on_reply;
  std::function<void(const Wait&)> on_wait = [](const Wait&) {};
  std::vector<Event> events;
  std::vector<std::string> started;
};

struct Bystander final : RunObserver {
  int interrupts() override { return interrupt_count; }
  void told(std::string_view text) override { heard += text; }

  int interrupt_count = 0;
  std::string heard;
};

int unchanged(int number) { return number; }

void two_in_a_row(Flow& flow) {
  flow.step("second", unchanged)(flow.step("first", unchanged)(1).as("x")).as("y");
}

class Coordination : public ::testing::Test {
 public:
  Coordination() {
    local.on_start = [this](TaskId task, const Executor::Attempt& attempt) { echo(task, attempt); };
  }

  void echo(TaskId task, const Executor::Attempt& attempt) {
    local.end(task, {.outputs = attempt.spec.inputs});
  }

  static RunSpec spec_of(const std::function<void(Flow&)>& wire,
                         std::optional<RunId> resumed = {}) {
    RunSpec spec{.plan = wire_flow("test", wire).plan,
                 .run = {.flow = "test", .resumed_from = resumed, .owner = Owner::this_process()},
                 .resources = {.capacity = {}, .executor_limits = {{"far", 10}}},
                 .code = {.codes = {{}}}};
    for (const std::string& step : spec.plan.step_names()) {
      spec.code.code_of_step[step] = 0;
      spec.programs[step] = {};
    }
    spec.inputs.plan = to_text(spec.plan);
    return spec;
  }

  RunRecord run(RunSpec spec) {
    Catalog own(store.catalog());
    own.create_run(spec.run, spec.inputs);
    return coordinate(spec, {&store, &own, &observer, {{"", &local}, {"far", &far}}, &spending});
  }

  RunRecord newest() { return catalog.runs().at(0); }
  TaskRecord stored(const std::string& name) { return catalog.find_task(newest(), name).value(); }

  TemporaryFolder folder;
  StoreFolder store{folder.path(), {}};
  Catalog catalog{store.catalog()};
  FakeExecutor local;
  FakeExecutor far;
  hosts::Spending spending;
  Bystander observer;
};

TEST_F(Coordination, AResultIsInTheCatalogBeforeATaskThatFollowsItStarts) {
  std::vector<Status> first_was;
  local.on_start = [&](TaskId task, const Executor::Attempt& attempt) {
    if (attempt.spec.step == "second") first_was.push_back(stored("first").status);
    echo(task, attempt);
  };
  EXPECT_EQ(run(spec_of(two_in_a_row)).status, Status::succeeded);
  EXPECT_THAT(first_was, ElementsAre(Status::succeeded));
  EXPECT_EQ(newest().status, Status::succeeded);
}

TEST_F(Coordination, ABranchIsFinishedBeforeAnotherBegins) {
  run(spec_of([](Flow& flow) {
    const auto list =
        flow.step("list", [](const std::vector<int>& same) { return same; })(std::vector{1, 2});
    flow.foreach(list.as("items"), [&](Value<int> item) {
      flow.step("test", unchanged)(flow.step("train", unchanged)(item).as("x"));
    });
  }));
  EXPECT_THAT(local.started, ElementsAre("list", "train.0", "test.0", "train.1", "test.1"));
}

TEST_F(Coordination, ACheckpointIsAnsweredOnceStoredAndGoesToTheRetry) {
  const Artifact state = Artifact::stored(Digest::of("state"));
  local.on_start = [&](TaskId task, const Executor::Attempt& attempt) {
    if (attempt.spec.facts.checkpoint == state)
      echo(task, attempt);
    else
      local.events.emplace_back(Executor::Sent{task, {0, Checkpoint{state}}});
  };
  local.on_reply = [&](TaskId task, const Reply&) {
    EXPECT_EQ(stored("only").checkpoint, state);
    local.end(task, {.failure = Failure{}});
  };
  const auto wire = [](Flow& flow) {
    flow.step("only", unchanged, {.retries = 1, .backoff = 0s})(1);
  };
  EXPECT_EQ(run(spec_of(wire)).status, Status::succeeded);
  EXPECT_EQ(stored("only").attempts, 2);
}

TEST_F(Coordination, AResultThatDoesNotFitFailsOnlyItsTask) {
  local.on_start = [&](TaskId task, const Executor::Attempt& attempt) {
    local.end(task, {.outputs = {attempt.spec.inputs[0], attempt.spec.inputs[0]}});
  };
  EXPECT_EQ(run(spec_of(two_in_a_row)).status, Status::failed);
  EXPECT_THAT(catalog.attempts(stored("first").origin).at(0).failure->cause,
              HasSubstr("does not fit"));
}

TEST_F(Coordination, AListThatCannotBeReadLetsRunningTasksFinish) {
  std::optional<std::pair<TaskId, Executor::Attempt>> held;
  local.on_start = [&](TaskId task, const Executor::Attempt& attempt) {
    if (attempt.spec.step == "list")
      local.end(task, {.outputs = {Artifact::stored(Digest::of("lost"))}});
    else
      held = {task, attempt};
  };
  int quiet_rounds = 0;
  local.on_wait = [&](const Executor::Wait&) {
    if (held && ++quiet_rounds == 30) echo(held->first, held->second);
  };
  RunSpec spec = spec_of([](Flow& flow) {
    flow.step("long", unchanged)(1);
    flow.foreach(flow.step("list", [] { return std::vector{1}; })().as("items"),
                 [&](Value<int> item) { flow.step("each", unchanged)(item); });
  });
  spec.resources.capacity = {2, 2};
  EXPECT_THAT(run(spec).error, HasSubstr("is missing"));
  EXPECT_EQ(newest().status, Status::failed);
  EXPECT_EQ(stored("long").status, Status::succeeded);
}

TEST_F(Coordination, AResumeFindsAResultThatTheRunsInBetweenNeverReached) {
  const RunId whole = run(spec_of(two_in_a_row)).id;
  const auto other = [](Flow& flow) { flow.step("other", unchanged)(1); };
  const RunId detour = run(spec_of(other, run(spec_of(other, whole)).id)).id;
  run(spec_of(two_in_a_row, detour));
  EXPECT_THAT(local.started, ElementsAre("first", "second", "other"));
  EXPECT_EQ(stored("second").origin.run, whole);
}

TEST_F(Coordination, AJobGoesToItsHostOnlyOnceTheCatalogSaysWhere) {
  std::optional<Executor::Attempt> placed;
  far.on_start = [&](TaskId task, const Executor::Attempt& attempt) {
    far.events.emplace_back(Executor::Placed{task, "gpu1"});
    placed = attempt;
  };
  far.on_wait = [&](const Executor::Wait& wait) {
    if (!placed || !far.events.empty() || !wait.is_all_stored) return;
    EXPECT_EQ(catalog.jobs_of(newest().id).at(0).host, "gpu1");
    far.end(0, {.outputs = std::exchange(placed, std::nullopt)->spec.inputs});
  };
  const auto wire = [](Flow& flow) { flow.step("only", unchanged, {.executor = "far"})(1); };
  EXPECT_EQ(run(spec_of(wire)).status, Status::succeeded);
}

TEST_F(Coordination, ARunStopsAtItsBudget) {
  local.on_start = [&](TaskId, const Executor::Attempt&) {
    spending.begin({.name = "machine", .hourly = 1e9});
  };
  RunSpec spec = spec_of(two_in_a_row);
  spec.plan.cloud.max_cost = 1;
  EXPECT_THAT(run(spec).error, HasSubstr("--max-cost"));
  EXPECT_EQ(stored("first").status, Status::cancelled);
  EXPECT_GE(catalog.bill(newest()).total->dollars, 1);
}

TEST_F(Coordination, AnInterruptStopsTasksAndEndsAWaitForTheCatalog) {
  Database blocker(store.catalog(), catalog_migrations);
  local.on_start = [&](TaskId, const Executor::Attempt&) { blocker.run("BEGIN IMMEDIATE", {}); };
  local.on_wait = [&](const Executor::Wait&) {
    if (observer.heard.find("waiting for the catalog") != std::string::npos)
      observer.interrupt_count = 1;
  };
  EXPECT_THROW(run(spec_of(two_in_a_row)), Interrupted);
  EXPECT_THAT(observer.heard, HasSubstr("stopping every task"));
}

TEST_F(Coordination, OneThatWasTakenForDeadCanWriteNoMore) {
  RunSpec stale = spec_of(two_in_a_row);
  stale.run.owner.boot = "another machine";
  local.on_start = [&](TaskId task, const Executor::Attempt& attempt) {
    Database database(store.catalog(), catalog_migrations);
    database.transaction([&] { database.run("UPDATE runs SET heartbeat = 0", {}); });
    RunSpec heir = spec_of(two_in_a_row, newest().id);
    catalog.create_run(heir.run, heir.inputs);
    echo(task, attempt);
  };
  EXPECT_ERROR(run(stale), "has taken over");
  const RunRecord first = catalog.runs().at(1);
  EXPECT_EQ(first.status, Status::crashed);
  EXPECT_NE(catalog.find_task(first, "first")->status, Status::succeeded);
}

TEST_F(Coordination, UnfinishedWorkHasOneOwnerButFinishedWorkIsForAll) {
  const auto resume = [&](RunId earlier) {
    RunSpec spec = spec_of(two_in_a_row, earlier);
    catalog.create_run(spec.run, spec.inputs);
    return spec.run;
  };
  const RunId succeeded = run(spec_of(two_in_a_row)).id;
  resume(succeeded);
  RunRecord failed = resume(succeeded);
  failed.status = Status::failed;
  catalog.finish_run(failed);
  RunRecord sibling = resume(failed.id);
  EXPECT_ERROR(resume(failed.id), "test/4 is already doing the work that test/3 left");

  sibling.status = Status::cancelled;
  catalog.finish_run(sibling);
  resume(failed.id);
  EXPECT_ERROR(resume(sibling.id), "test/5 is already doing the work that test/4 left");
}

}  // namespace
}  // namespace flowrun
