#include "runtime/debug.hpp"

#include <poll.h>

#include <fmt/format.h>

#include <flowrun/support/user.hpp>

#include "core/validate.hpp"
#include "runtime/coordinator.hpp"
#include "runtime/preparation.hpp"
#include "runtime/programs.hpp"
#include "runtime/python.hpp"
#include "runtime/secrets.hpp"
#include "store/run_needs.hpp"

namespace flowrun {
namespace {

/// Runs one attempt as a plain child, which shares this terminal and may be started many times.
class ForegroundExecutor final : public Executor {
 public:
  ForegroundExecutor(std::vector<std::string> debugger, int attempt)
      : debugger_(std::move(debugger)), number_(attempt) {}

  void start(TaskId task, const Attempt& attempt) override {
    task_ = task;
    spec_ = attempt.spec;
    spec_.facts.attempt = number_;
    auto [ours, theirs] = Socket::pair();
    Command command{.arguments = debugger_,
                    .environment = attempt.launch.environment,
                    .descriptors = {{inherited_socket, theirs.get()}}};
    std::ranges::copy(attempt.program.command, std::back_inserter(command.arguments));
    command.environment[role_variable] = debugged_role;
    process_.emplace(command);
    channel_ = std::move(ours);
  }

  void reply(TaskId /*task*/, const Reply& reply) override { channel_.send(to_frame(reply)); }
  void stop(TaskId /*task*/) override {}

  std::vector<Event> wait(const Wait& wait) override {
    std::array<pollfd, 2> sources{{{channel_.get(), POLLIN, 0}, {wait.wake, POLLIN, 0}}};
    ::poll(sources.data(), sources.size(), static_cast<int>(wait.limit.count()));
    if (sources[0].revents == 0) return {};
    if (!channel_.fill()) {
      channel_.close();
      const Failure ending{debugger_.empty() ? Failure::Kind::exit : Failure::Kind::cancelled,
                           process_->wait().describe()};
      return {Ended{task_, result_.value_or(Result{.failure = ending})}};
    }
    std::vector<Event> events;
    while (const auto frame = channel_.pop()) {
      if (*frame == to_frame(Hello{})) {
        result_.reset();
        channel_.send(to_frame(spec_));
      } else if (auto message = from_frame<Message>(*frame);
                 auto* last = std::get_if<Result>(&message.content)) {
        result_ = *last;
      } else {
        events.emplace_back(Sent{task_, message});
      }
    }
    return events;
  }

 private:
  std::vector<std::string> debugger_;
  int number_;
  TaskId task_ = 0;
  TaskSpec spec_;
  std::optional<Process> process_;
  Socket channel_;
  std::optional<Result> result_;
};

/// Leaves only the task's own step with any needs, and those on this machine.
void reduce_to(Plan& plan, const TaskRecord& task, const RunRecord& run) {
  const Plan::Node* step = plan.find_step(task.step());
  if (!step || step->inputs.size() != task.inputs.size()) {
    throw UsageError(fmt::format(
        "step '{}' is gone, or takes other arguments now; --original runs the code that {} ran",
        task.step(), run.name()));
  }
  for (Plan::Node& other : plan.nodes) {
    if (&other != step) other.options = {};
    other.options.executor.clear();
    other.options.retries = 0;
    other.options.nodes = other.options.nodes == 0 ? 0 : 1;
  }
  plan.cloud = {};
}

void refuse_dropped_inputs(Finder& finder, const RunRecord& run, const TaskRecord& task) {
  for (const RunNeeds::Need& need : RunNeeds::of(finder.catalog(), run).artifacts) {
    if (std::ranges::count(task.inputs, need.artifact) == 0 ||
        !need.was_dropped(finder.artifacts()))
      continue;
    throw UsageError(fmt::format(
        "{} takes a temporary result, which has been dropped. To make it again and keep it: {}",
        task.name, command_to_type(fmt::format("resume {} --with temporary=false", run.name()))));
  }
}

}  // namespace

void debug_task(Finder& finder, const RunRecord& run, TaskRecord task, const DebugOptions& options,
                RunObserver& observer) {
  const StoreFolder& store = finder.store();
  refuse_dropped_inputs(finder, run, task);
  const fs::path original = store.program(task.code);
  if (options.original && !python::is_bundle(original)) FlowServer::check(original, true);
  Programs programs(options.original ? FlowSource{run.source, original} : find_flow_of(run, store),
                    store);
  validate(programs.server().plan());
  RunSpec spec{.plan = programs.server().plan(), .run = run, .code = programs.describe_code()};
  inherit_overrides(finder.catalog().inputs_of(run.id).overrides, spec.plan);
  reduce_to(spec.plan, task, run);
  record_environments(spec.plan, finder.plan(run).environments);
  programs.provide(spec);
  spec.resources = {machine_capacity({}),
                    wants_gpus(spec.plan) ? discover_gpus() : std::vector<Gpu>()};
  gather_secrets(spec, {});

  // The coordinator records into a catalog that is then thrown away.
  const TemporaryFolder scratch(store.scratch());
  Catalog catalog(scratch.path() / "catalog.sqlite");
  spec.run.resumed_from.reset();
  catalog.create_run(spec.run, {});
  spec.run.number = run.number;
  task.location = task.origin = {spec.run.id, 0};
  task.fingerprint.reset();
  spec.only_task = task;
  ForegroundExecutor executor(options.debugger, std::max(1, task.attempts));
  hosts::Spending spending;
  observer.prepared();
  coordinate(spec, {&store, &catalog, &observer, {{"", &executor}}, &spending});
}

}  // namespace flowrun
